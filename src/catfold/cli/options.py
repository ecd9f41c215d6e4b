"""The options that commands share."""

import csv
from collections.abc import Callable, Sequence
from typing import Any

import click

from catfold.features.registry import FEATURES
from catfold.keys.values import parse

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
