"""Writing a file so that its name never holds anything but a whole one."""

import glob
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends without an error."""
    final = os.path.realpath(path)
    draft = f"{_draft_prefix(final)}{secrets.token_hex(6)}.part"
    try:
        if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
            with open(path, "wb") as device:  # a pipe or a device must not be renamed over
                yield device
            return
        with open(draft, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        # Windows has only a read-only flag, with which the draft could not be removed.
        if os.path.isfile(final) and sys.platform != "win32":
            shutil.copymode(final, draft)
        os.replace(draft, final)
    except OSError as error:
        if error.errno and error.filename in (None, draft):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):  # which would hide the first error
            os.unlink(draft)


def remove_drafts(final: str) -> None:
    """Those that a killed writer left, which may hold levels that have been erased since."""
    for draft in glob.glob(f"{glob.escape(_draft_prefix(final))}*.part"):
        with suppress(OSError):
            os.unlink(draft)


def _draft_prefix(final: str) -> str:
    folder, name = os.path.split(final)
    return os.path.join(folder, f".catfold-{zlib.crc32(os.fsencode(name)):08x}-")
