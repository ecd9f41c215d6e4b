"""The saved file: an uncompressed ZIP of `encoder.json` and Arrow files.

The ZIP's checksums reveal damage, and nothing in the file is code.
"""

import io
import json
import os
import zipfile
from dataclasses import replace
from typing import IO, Any, NamedTuple

from catfold.atomic import replacing
from catfold.errors import CatfoldError
from catfold.holdouts.folds import SavedSplitter
from catfold.kernels.limits import require_memory
from catfold.locking import locked
from catfold.model.model import Model
from catfold.model.settings import Settings
from catfold.saving import format1, format2
from catfold.saving.arrays import Arrays, expect
from catfold.saving.parameters import each_from_json, each_to_json

FORMAT_VERSION = 2
HEADER = "encoder.json"
MAX_HEADER_BYTES = 1 << 28


class Saved(NamedTuple):
    model: Model
    settings: Settings
    version: int  # of the format that the file was written in


def save(model: Model, settings: Settings, path: str | os.PathLike[str]) -> None:
    splits = {"cv": SavedSplitter("list of splits")} if isinstance(settings.cv, list) else {}
    with locked(path, required=False), replacing(path) as file:
        # The fingerprint tells of cells that are no levels, so it stays out of a file.
        _write(replace(model, fingerprint=None), settings.arguments | splits, file)


def load(path: str | os.PathLike[str]) -> tuple[Model, Settings]:
    return read(path)[:2]


def read(path: str | os.PathLike[str]) -> Saved:
    name = repr(os.fspath(path))
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        require_memory(size, f"loading {name}", "Load it on a larger machine.")
        return _read(file, size, name)


def to_bytes(model: Model) -> bytes:
    """For a pickle, which holds the arguments beside these, as they are."""
    _write(model, {}, file := io.BytesIO())
    return file.getvalue()


def from_bytes(content: bytes) -> Model:
    return _read(io.BytesIO(content), len(content), "the pickled encoder").model


def _write(model: Model, arguments: dict[str, Any], file: IO[bytes]) -> None:
    encoder = {"class": model.plan.encoder, "arguments": each_to_json(arguments)}
    header = {"format": "catfold", "version": FORMAT_VERSION, "encoder": encoder}
    with zipfile.ZipFile(file, "w") as archive:
        header |= format2.describe(model, Arrays(archive))
        if len(text := json.dumps(header, allow_nan=False)) > MAX_HEADER_BYTES:
            raise CatfoldError(
                "the names of the outputs and the parameters are too long for a file that could be "
                "loaded. Shorten the levels, or set `max_levels`."
            )
        archive.writestr(zipfile.ZipInfo(HEADER), text)


def _read(file: IO[bytes], size: int, name: str) -> Saved:
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            expect(all(member.compress_type == zipfile.ZIP_STORED for member in members))
            expect(sum(member.file_size for member in members) <= size)
            expect(archive.getinfo(HEADER).file_size <= MAX_HEADER_BYTES)
            header = json.loads(archive.read(HEADER))
            expect(header["format"] == "catfold" and header["version"] >= 1)
            if header["version"] > FORMAT_VERSION:
                raise format2.Newer(f"has format version {header['version']}")
            if header["version"] == 1:
                model, encoder = format1.read(header, Arrays(archive))
            else:
                model, encoder = format2.rebuild(header, Arrays(archive)), header["encoder"]
            settings = Settings(encoder["class"], **each_from_json(encoder["arguments"]))
            return Saved(model, settings, header["version"])
    except format2.Newer as error:
        raise CatfoldError(
            f"{name} {error}, which is newer than this catfold. Upgrade it."
        ) from None
    except Exception as error:  # damage can surface as almost any error, and all mean the same
        raise CatfoldError(
            f"{name} is not a catfold encoder, or is cut off or damaged. "
            "Give a whole file that `save` wrote."
        ) from error
