"""The options that commands share, and their way from text to encoder parameters."""

import codecs
import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from datetime import timedelta
from typing import Any

import click

from catfold.errors import CatfoldError
from catfold.features.smoothing.rules import Sigmoid
from catfold.files.reading.source import ReadOptions
from catfold.holdouts.folds import Folds
from catfold.holdouts.past import Past
from catfold.keys.values import parse
from catfold.model.settings import FEATURES

Command = Callable[..., Any]


def _group(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _listed(_context: Any, _option: Any, values: Sequence[str]) -> list[str] | None:
    """Comma-separated items, in which quotes keep a comma. The option may also be repeated."""
    return (
        [item.strip() for row in csv.reader(values, skipinitialspace=True) for item in row]
        if values
        else None
    )


def _number_or_word(_context: Any, _option: Any, text: str) -> Any:
    if text.lower() == "none":
        return None
    number = parse(text, "number")
    return text if number is None else number


def list_option(name: str, metavar: str, help: str) -> Callable[[Command], Command]:
    return click.option(name, multiple=True, callback=_listed, metavar=metavar, help=help)


def _word_option(name: str, default: str, metavar: str, help: str) -> Callable[[Command], Command]:
    return click.option(
        name,
        default=default,
        show_default=True,
        callback=_number_or_word,
        metavar=metavar,
        help=help,
    )


reading = _group(
    click.option(
        "--encoding",
        default="utf-8",
        show_default=True,
        help="Text encoding, such as cp1252 or utf-16.",
    ),
    click.option(
        "--separator", metavar="CHAR", help="Cell separator, if it cannot be told from the file."
    ),
    click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="Decimal mark, if it cannot be told from the file.",
    ),
    click.option("--sheet", metavar="NAME", help="Sheet of an Excel workbook."),
    click.option(
        "--day-first/--month-first", default=None, help="Order in dates such as 01/02/2024."
    ),
)

table_output = click.option(
    "-o", "--output", metavar="FILE", help="Also write the table: .csv, .parquet or -."
)

labels = _group(
    click.option("-t", "--target", metavar="COLUMN", help="Column that holds the label."),
    click.option("--weight", "--sample-weight", metavar="COLUMN", help="Column of sample weights."),
)

learning = _group(
    labels,
    list_option(
        "--columns", "A,B", "Columns to use, or 'all'. By default those that are not numbers."
    ),
    click.option(
        "--target-type",
        type=click.Choice(["auto", "continuous", "binary", "multiclass"]),
        default="auto",
        help="Kind of target.",
    ),
    click.option(
        "--weight-type",
        type=click.Choice(["relative", "counts"]),
        default="relative",
        help="With counts, a row stands for as many rows as it weighs.",
    ),
    click.option(
        "--positive", metavar="CLASS", help="Class that counts as the event. By default the last."
    ),
    _word_option("--cv", "auto", "auto|N|loo|ordered|none", "Which rows a training row may see."),
    click.option(
        "--by", "--groups", metavar="COLUMN", help="Keep rows with the same value in one fold."
    ),
    click.option(
        "--time", metavar="COLUMN", help="Let a row see only labels known before its time."
    ),
    click.option(
        "--delay",
        metavar="SPAN",
        help="Time until a label is known: 90s, 30m, 8h, 2d, 1w or a number.",
    ),
    click.option("--known-at", metavar="COLUMN", help="When each row's label is known."),
    click.option(
        "--ignore-case", is_flag=True, help="Merge levels that differ only in letter case."
    ),
    click.option("--n-jobs", type=int, help="Most threads to use. By default one for each core."),
    click.option(
        "--random-state",
        "--seed",
        type=int,
        default=0,
        show_default=True,
        help="Seed of folds and noise.",
    ),
)

encoding = _group(
    list_option(
        "--features",
        "A,B",
        f"From {', '.join(FEATURES)}. By default the best set, or frequency without a target.",
    ),
    list_option("--crosses", "auto|none|A:B,...", "Columns to encode together."),
    list_option("--parents", "CHILD=PARENT,...", "Pull a column's levels toward another's."),
    _word_option(
        "--smooth", "auto", "auto|M|sigmoid:MID,WIDTH", "Learned, a pseudo-count, or a sigmoid."
    ),
    click.option(
        "--noise",
        type=float,
        default=0.0,
        help="Noise on training rows, in standard deviations of the target.",
    ),
    _word_option("--statistic", "mean", "mean|std|median|Q", "What the target feature reports."),
    click.option(
        "--normalize/--no-normalize", default=True, help="Frequencies as shares, or as counts."
    ),
    click.option("--scorecard", is_flag=True, help="Reverse the sign of weight of evidence."),
    list_option("--order", "sorted|frequency|A,B,...", "Order of ordinal codes."),
    click.option("--max-levels", type=int, help="Most ordinal codes or indicators for a column."),
    click.option(
        "--drop",
        type=click.Choice(["first", "if_binary"]),
        help="Leave out a column's first indicator.",
    ),
    click.option("--min-count", type=int, default=1, help="Pool levels with fewer rows than this."),
    _word_option("--unseen", "auto", "auto|NUMBER|nan|error", "What `apply` gives a new level."),
    click.option("--keep", is_flag=True, help="Keep the encoded columns beside their outputs."),
    click.option(
        "--dtype",
        type=click.Choice(["float64", "float32"]),
        default="float64",
        help="Type of the outputs.",
    ),
)


def take_read_options(flags: dict[str, Any]) -> ReadOptions:
    given = {field.name: flags.pop(field.name) for field in fields(ReadOptions)}
    try:
        "".encode(given["encoding"])
        given["encoding"] = codecs.lookup(given["encoding"]).name.replace("utf-8-sig", "utf-8")
    except LookupError:
        raise CatfoldError(
            f"--encoding {given['encoding']} is not known. Try cp1252 or utf-16."
        ) from None
    separator = given["separator"] = (
        "\t" if given["separator"] in ("tab", "\\t") else given["separator"]
    )
    if separator is not None and not re.fullmatch(r"[\t !#-/:-@^-`{-~]", separator):
        raise CatfoldError(
            f"--separator {separator!r} is not valid. Give one punctuation mark, or 'tab'."
        )
    return ReadOptions(**given)


def parameters(flags: dict[str, Any]) -> dict[str, Any]:
    """The keyword arguments of `Settings` for the flags of `learning` and `encoding`."""
    given = dict(flags)
    given["cv"] = _holdout(*(given.pop(name) for name in ("cv", "by", "time", "delay", "known_at")))
    for name in ("columns", "features", "crosses", "order"):
        if given.get(name) in (["all"], ["auto"], ["sorted"], ["frequency"]) and (
            name,
            given[name],
        ) != ("features", ["frequency"]):
            given[name] = given[name][0]
    if given.get("crosses") == ["none"]:
        given["crosses"] = []
    elif isinstance(given.get("crosses"), list):
        given["crosses"] = [tuple(cross.split(":")) for cross in given["crosses"]]
    if links := given.get("parents"):
        if not all(link.count("=") == 1 for link in links):
            raise CatfoldError("--parents takes pairs, as in --parents city=state,state=country.")
        given["parents"] = dict(link.split("=") for link in links)
    if str(given.get("smooth")).startswith("sigmoid"):
        shape = [parse(part, "number") for part in re.split("[:,]", given["smooth"])[1:]]
        if None in shape or len(shape) > 2:
            raise CatfoldError(
                "--smooth takes a midpoint and a width, as in --smooth sigmoid:20,10."
            )
        given["smooth"] = Sigmoid(*shape)
    if given.get("unseen") in ("prior", "rarest"):
        given["unseen"] = "auto"
    return {
        name: value
        for name, value in given.items()
        if value is not None or name in ("cv", "smooth")
    }


def _holdout(
    cv: Any, by: str | None, time: str | None, delay: str | None, known_at: str | None
) -> Any:
    if time is None and (delay or known_at):
        raise CatfoldError("--delay and --known-at need --time. Name the column of times.")
    if time is not None:
        if by is not None or cv != "auto":
            raise CatfoldError("--time is a holdout of its own. Remove --by and --cv.")
        return Past(time, None if delay is None else _span(delay), known_at)
    cv = 10 if by is not None and cv == "auto" else cv
    if by is not None and not isinstance(cv, int):
        raise CatfoldError("--by needs folds. Give --cv a number.")
    return cv if by is None else Folds(cv, by)


def _span(text: str) -> Any:
    found = re.fullmatch(r"([0-9]{1,8}(?:\.[0-9]*)?|[0-9]+$)\s*([a-z]*)", text.strip().lower())
    if found and not found[2]:
        return parse(found[1], "number")
    for unit in ("seconds", "minutes", "hours", "days", "weeks"):
        if found and unit.startswith(found[2]):
            return timedelta(**{unit: float(found[1])})
    raise CatfoldError(
        f"--delay {text} is not a span of time. Write it like 90s, 30m, 8h, 2d or 1w."
    )
