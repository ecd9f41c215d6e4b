"""One writer at a time for a saved encoder. The system frees the lock if its process dies."""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from catfold.atomic import remove_drafts

_HELD = ContextVar[frozenset[str]]("held", default=frozenset())


@contextmanager
def locked(path: str | os.PathLike[str], required: bool = True) -> Iterator[None]:
    """Waits its turn. Unless the lock is `required`, a file system without locks does without."""
    real = os.path.realpath(path)
    with ExitStack() as stack:
        if real not in _HELD.get() and os.path.isfile(real):
            try:
                stack.callback(os.close, _acquire(real))
            except OSError as error:
                if required:
                    cause = f"{error.strerror}, so it cannot be locked"
                    raise OSError(error.errno, cause, os.fspath(path)) from None
            else:
                stack.enter_context(_HELD.set(_HELD.get() | {real}))
                remove_drafts(real)
        yield


def _acquire(path: str) -> int:
    if sys.platform == "win32":
        # An open file cannot be replaced there, so we hold a second, which goes with its handle.
        refusals = 0
        while True:
            try:
                return os.open(f"{path}.lock", os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
            except OSError as error:  # access is also denied while that file is being removed
                refusals = 0 if error.errno == errno.EEXIST else refusals + 1
                if refusals > 100:
                    raise
                time.sleep(0.05)
    import fcntl

    while True:
        with ExitStack() as stack:
            # NFS locks only a file that is open for writing.
            handle = os.open(path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
            if os.path.samestat(os.fstat(handle), os.stat(path)):  # else it was replaced meanwhile
                stack.pop_all()
                return handle
