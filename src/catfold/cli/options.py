"""The options that commands share."""

import csv
from collections.abc import Callable, Sequence
from typing import Any

import click

from catfold.features.registry import FEATURES
from catfold.keys.values import parse

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def _group(*options: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _listed(_context: Any, _option: Any, values: Sequence[str]) -> list[str] | None:
    """Comma-separated items, in which quotes keep a comma. The option may also be repeated."""
    rows = csv.reader(values, skipinitialspace=True)
    return [item.strip() for row in rows for item in row] if values else None


def _number_or_word(_context: Any, _option: Any, text: str) -> Any:
    if text.lower() == "none":
        return None
    number = parse(text, "number")
    return text if number is None else number


def option(usage: str, help: str, **more: Any) -> Decorator:
    """`usage` gives the names and then any placeholder, as in "-o --output FILE"."""
    names = usage.split()
    metavar = None if names[-1].startswith("-") else names.pop()
    return click.option(*names, metavar=metavar, help=help, **more)


def with_default(usage: str, default: Any, help: str, **more: Any) -> Decorator:
    """An option whose help shows its default."""
    return option(usage, help, default=default, show_default=True, **more)


def choice(usage: str, help: str, **more: Any) -> Decorator:
    name, choices = usage.split()
    return option(name, help, type=click.Choice(choices.split("|")), **more)


def list_option(usage: str, help: str) -> Decorator:
    return option(usage, help, multiple=True, callback=_listed)


def _word_option(usage: str, default: str, help: str) -> Decorator:
    return with_default(usage, default, help, callback=_number_or_word)


reading = _group(
    with_default("--encoding", "utf-8", "Text encoding, such as cp1252 or utf-16."),
    option("--separator CHAR", "Cell separator, if it cannot be told from the file."),
    choice("--decimal .|,", "Decimal mark, if it cannot be told from the file."),
    option("--sheet NAME", "Sheet of an Excel workbook."),
    option("--day-first/--month-first", "Order in dates such as 01/02/2024.", default=None),
    option("--time-format FORMAT", "Of times that are not ISO, such as %d%m%y, or 'number'."),
    option(
        "--backslash-quotes", 'A quote in a cell is \\", as Spark and R write it.', is_flag=True
    ),
)

inputs = click.argument("path", metavar="INPUT...", nargs=-1, required=True)
table_output = option("-o --output FILE", "Also write the table: .csv, .parquet or -.")
n_jobs = option("--n-jobs", "Most threads to use. By default one for each core.", type=int)

labels = _group(
    option("-t --target COLUMN", "Column that holds the label."),
    option("--weight --sample-weight COLUMN", "Column of sample weights."),
)

learning = _group(
    labels,
    list_option(
        "--columns A,B",
        "Columns to use, or 'all'. By default those that are not numbers. "
        "Here and in --crosses and --parents, a column may be read as in booked:date=weekday, "
        "age:bins=10, age:bins=18/30@-999, title:words= or tags:split=comma.",
    ),
    choice("--target-type auto|continuous|binary|multiclass", "Kind of target.", default="auto"),
    choice(
        "--weight-type relative|counts",
        "With counts, a row stands for as many rows as it weighs.",
        default="relative",
    ),
    option("--positive CLASS", "Class that counts as the event. By default the last."),
    _word_option("--cv auto|N|loo|ordered|none", "auto", "Which rows a training row may see."),
    option("--by --groups COLUMN", "Keep rows with the same value in one fold."),
    option("--time COLUMN", "Let a row see only labels known before its time."),
    option("--delay SPAN", "Time until a label is known: 90s, 30m, 8h, 2d, 1w or a number."),
    option("--known-at COLUMN", "When each row's label is known."),
    list_option("--half-life auto|SPAN,...", "With --time: a row counts half as much at this age."),
    list_option("--window SPAN,...", "With --time: only rows no older than this count."),
    option("--ignore-case", "Merge levels that differ only in letter case.", is_flag=True),
    n_jobs,
    with_default("--random-state --seed", 0, "Seed of folds and noise."),
)

encoding = _group(
    list_option(
        "--features A,B",
        f"From {', '.join(FEATURES)}. By default the best set, or frequency without a target.",
    ),
    list_option("--crosses auto|none|A:B,...", "Columns to encode together."),
    list_option("--text auto|none|A,B", "Columns in which new levels get values from their names."),
    option("--numeric", "Add joint_numeric, which also reads the numeric columns.", is_flag=True),
    list_option(
        "--aggregates COLUMN=mean/std/sum/delta,...", "Statistics of numeric columns in each level."
    ),
    list_option("--parents CHILD=PARENT,...", "Pull a column's levels toward another's."),
    _word_option(
        "--smooth auto|M|sigmoid:MID,WIDTH", "auto", "Learned, a pseudo-count, or a sigmoid."
    ),
    option("--noise", "Noise on training rows, in standard deviations of the target.", default=0.0),
    _word_option("--statistic mean|std|median|Q", "mean", "What the target feature reports."),
    option("--normalize/--no-normalize", "Frequencies as shares, or as counts.", default=True),
    option("--scorecard", "Reverse the sign of weight of evidence.", is_flag=True),
    list_option("--order sorted|frequency|A,B,...", "Order of ordinal codes."),
    option("--max-levels", "Most ordinal codes or indicators for a column.", type=int),
    choice("--drop first|if_binary", "Leave out a column's first indicator."),
    option("--min-count", "Pool levels with fewer rows than this.", default=1),
    _word_option("--unseen auto|NUMBER|nan|error", "auto", "What `apply` gives a new level."),
    option("--keep", "Keep the encoded columns beside their outputs.", is_flag=True),
    option(
        "--keep-holdout/--no-keep-holdout",
        "Whether the columns of --time, --known-at and --by stay in the output.",
        default=True,
    ),
    choice("--dtype float64|float32", "Type of the outputs.", default="float64"),
)
