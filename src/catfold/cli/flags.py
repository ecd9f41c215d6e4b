"""From the text of flags to read options and settings."""

import codecs
import re
from dataclasses import fields
from typing import Any

from catfold.errors import CatfoldError
from catfold.features.counts import Frequency
from catfold.features.feature import Need
from catfold.features.smoothing.rules import Sigmoid
from catfold.files.reading.paths import Paths
from catfold.files.reading.source import ReadOptions
from catfold.files.training import TrainingFile
from catfold.holdouts.folds import Folds
from catfold.holdouts.past import Past
from catfold.keys.parts import Plain
from catfold.keys.registry import PARTS
from catfold.keys.values import parse
from catfold.model.settings import Settings
from catfold.tallies.recency import RECENCIES

_KINDS = "|".join(name for name, kind in PARTS.items() if kind is not Plain)
_BETWEEN_PARTS = rf"(?<!@[+-]\d\d):(?!(?:{_KINDS})=)"  # not in an offset, nor before a kind


def open_training(
    path: Paths,
    target: str | None,
    weight: str | None,
    flags: dict[str, Any],
    encoder: str = "TableEncoder",
) -> tuple[TrainingFile, Settings]:
    flags = dict(flags)
    read_options = take_read_options(flags)
    crosses = "auto" if encoder == "TableEncoder" else None
    defaults: dict[str, Any] = {"trim": True, "crosses": crosses}
    if target is None:
        defaults["features"] = [Frequency.name]
    settings = Settings(encoder, **defaults | _parameters(flags)).checked()
    if Need.LABELS in settings.needs and target is None:
        raise CatfoldError("labels are needed. Name their column with --target.")
    return TrainingFile.first(path, read_options, target, weight, settings)


def take_read_options(flags: dict[str, Any]) -> ReadOptions:
    given = {field.name: flags.pop(field.name) for field in fields(ReadOptions)}
    try:
        "".encode(given["encoding"])
        given["encoding"] = codecs.lookup(given["encoding"]).name.replace("utf-8-sig", "utf-8")
    except LookupError:
        raise CatfoldError(
            f"--encoding {given['encoding']} is not known. Try cp1252 or utf-16."
        ) from None
    if (separator := given["separator"]) in ("tab", "\\t"):
        separator = given["separator"] = "\t"
    if separator is not None and not re.fullmatch(r"[\t !#-/:-@^-`{-~]", separator):
        raise CatfoldError(
            f"--separator {separator!r} is not valid. Give one punctuation mark, or 'tab'."
        )
    return ReadOptions(**given)


def _parameters(flags: dict[str, Any]) -> dict[str, Any]:
    """The keyword arguments of `Settings` for the flags of `learning` and `encoding`."""
    given = dict(flags)
    given["cv"] = _holdout(given)
    for name in ("columns", "features", "crosses", "text", "order"):
        words = ("auto", "sorted", "frequency") if name == "order" else ("auto", "all")
        if len(items := given.get(name) or []) == 1 and items[0] in words:
            given[name] = items[0]
    if isinstance(columns := given.get("columns"), list):
        given["columns"] = list(map(_key, columns))
    if isinstance(named := given.get("text"), list):
        given["text"] = named != ["none"] and list(map(_key, named))
    if isinstance(crosses := given.get("crosses"), list):
        split = (re.split(_BETWEEN_PARTS, cross) for cross in crosses if crosses != ["none"])
        given["crosses"] = [tuple(map(_key, cross)) for cross in split]
    if given.get("features") == ["none"]:
        given["features"] = []
    if wanted := given.get("aggregates"):
        given["aggregates"] = _aggregates(wanted)
    if links := given.get("parents"):
        side = f"([^=]*?(?::(?:{_KINDS})=[^=]*)?)"
        pairs = [re.fullmatch(f"{side}={side}", link) for link in links]
        if not all(pairs):
            raise CatfoldError("--parents takes pairs, as in --parents city=state,state=country.")
        given["parents"] = {_key(pair[1]): _key(pair[2]) for pair in pairs if pair}
    if str(given.get("smooth")).startswith("sigmoid"):
        shape = [parse(part, "number") for part in re.split("[:,]", given["smooth"])[1:]]
        if None in shape or len(shape) > 2:
            raise CatfoldError(
                "--smooth takes a midpoint and a width, as in --smooth sigmoid:20,10."
            )
        given["smooth"] = Sigmoid(*shape)
    if given.get("unseen") in ("prior", "rarest"):
        given["unseen"] = "auto"
    return {name: x for name, x in given.items() if x is not None or name in ("cv", "smooth")}


def _aggregates(items: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for column, _, statistics in (item.rpartition("=") for item in items):
        if not column:
            raise CatfoldError("--aggregates takes pairs, as in --aggregates amount=mean/delta.")
        found.setdefault(column, []).extend(statistics.split("/"))
    return found


def _key(text: str) -> Any:
    """A column's name or, as in `booked:date=weekday`, a part of it."""
    if not (found := re.fullmatch(f"(.+):({_KINDS})=(.*)", text)):
        return text
    kind = PARTS[found[2]]
    try:
        return kind.from_text(found[1], found[3])
    except TypeError:
        usage = f"COLUMN:{kind.kind}={'@'.join(kind.options).upper()}"
        raise CatfoldError(f"{text!r} is not a part of a column. Write {usage}.") from None


def _holdout(flags: dict[str, Any]) -> Any:
    """Takes its own out of `flags`."""
    cv, by, time = (flags.pop(name) for name in ("cv", "by", "time"))
    keep = flags.pop("keep_holdout", True)
    timing = {
        x: given for x in ("delay", "known_at", *RECENCIES) if (given := flags.pop(x)) is not None
    }
    if time is None and timing:
        flag = next(iter(timing)).replace("_", "-")
        raise CatfoldError(f"--{flag} needs --time. Name the column of times.")
    if not keep and time is None and by is None:
        raise CatfoldError("--no-keep-holdout has no column to drop. Give --time or --by too.")
    if time is not None:
        if by is not None or cv != "auto":
            raise CatfoldError("--time is a holdout of its own. Remove --by and --cv.")
        alone = {x: timing[x][0] for x in RECENCIES if len(timing.get(x, ())) == 1}
        return Past(time, **timing | alone, keep=keep)
    cv = 10 if by is not None and cv == "auto" else cv
    if by is not None and not isinstance(cv, int):
        raise CatfoldError("--by needs folds. Give --cv a number.")
    return cv if by is None else Folds(cv, by, keep=keep)
