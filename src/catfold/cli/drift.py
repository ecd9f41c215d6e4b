"""`catfold drift`."""

from typing import Any

import click

from catfold.backends.frames.frames import ArrowFrame
from catfold.cli import options
from catfold.cli.summary import print_table
from catfold.files.inputs import NewRows
from catfold.files.writing import check_outputs
from catfold.insight.drift import counting, drift_table
from catfold.model.rows import Rows
from catfold.saving import file as saved
from catfold.sources.batches import add_up

EXAMPLES = """\b
Examples:
  catfold drift model.catfold today.csv
  catfold drift model.catfold today.csv -o drift.csv --no-fail
"""


@click.command(epilog=EXAMPLES)
@click.argument("encoder", metavar="ENCODER")
@click.argument("path", metavar="INPUT")
@options.table_output
@click.option(
    "--fail/--no-fail",
    default=True,
    show_default=True,
    help="Exit with status 1 if a column has drifted.",
)
@options.reading
def drift(encoder: str, path: str, output: str | None, fail: bool, **flags: Any) -> None:
    """Compare new rows with those that an encoder learned from.

    The exit status is 0 if no column has drifted, 1 if one has, and 2 on an error.
    """
    check_outputs([output], [path, encoder])
    model = counting(saved.load(encoder))
    data = NewRows(path, options.take_read_options(flags), model)
    batches = (
        Rows(data.keys(batch), len(batch), ArrowFrame(batch).take)
        for batch in data.table.batches("Counting", model.plan.columns_read)
    )
    table = drift_table(model, add_up(model.settings, model.plan, batches))
    print_table(table, output)
    if fail and any(table["drifted"].to_pylist()):
        raise SystemExit(1)
