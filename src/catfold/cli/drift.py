"""`catfold drift`."""

from dataclasses import replace
from typing import Any

import click
import pyarrow as pa

from catfold.cli import options
from catfold.cli.flags import take_read_options
from catfold.cli.summary import print_table
from catfold.files.reading.paths import Paths
from catfold.files.training import TrainingFile
from catfold.files.writing import check_outputs, write_for_people
from catfold.insight.drift import comparing, drift_table
from catfold.insight.gate import LEVELS, MEANS, Gate
from catfold.model.model import Model
from catfold.saving import file as saved

EXAMPLES = """\b
Examples:
  catfold drift model.catfold today.csv
  catfold drift model.catfold today.csv --columns city,shop --fail-above 0.1
  catfold drift model.catfold yesterday.csv --target late -o drift.csv --no-fail
"""


@click.command(epilog=EXAMPLES)
@click.argument("encoder")
@options.inputs
@options.table_output
@options.list_option("--columns A,B", "Encoded columns to compare. INPUT needs no others.")
@options.option(
    "--fail-above SHARE",
    f"Size above which a real shift fails. By default {LEVELS}, and {MEANS} for means.",
    type=float,
)
@options.with_default("--fail/--no-fail", True, "Exit with status 1 if a column has drifted.")
@options.labels
@options.reading
def drift(
    encoder: str,
    path: Paths,
    output: str | None,
    columns: list[str] | None,
    fail_above: float | None,
    fail: bool,
    target: str | None,
    weight: str | None,
    **flags: Any,
) -> None:
    """Compare new rows with those that an encoder learned from.

    A column has drifted if its shift is both real and large. With --target, the levels' means are
    compared too. The exit status is 0 if no column has drifted, 1 if one has, and 2 on an error.
    """
    check_outputs([output], [path, encoder])
    gate, model = Gate.above(fail_above, "--fail-above"), saved.load(encoder)[0]
    plan = replace(comparing(model, columns, target is not None), target=target, weight=weight)
    # The file is held to the columns of the model that it is read for.
    data = TrainingFile.later(path, take_read_options(flags), Model(plan, model.tallies), plan)
    table = drift_table(plan, model, data.add_up(plan, training=False), gate)
    if output is not None:
        write_for_people(table, output)
    if output != "-":
        _show(table)
    if fail and any(table["drifted"].to_pylist()):
        raise SystemExit(1)


def _show(table: pa.Table) -> None:
    """The means get a table of their own, since one would be too wide."""
    first = ["column", "drifted", "shift", "psi"]
    means = [name for name in table.column_names if name.startswith("means_")]
    print_table(
        table.select(first + [x for x in table.column_names if x not in first + means]), None
    )
    if means:
        click.echo(f"\nMeans: {table['means_overall'][0].as_py() or 'no labels'}")
        shown = table.select(["column", *means]).drop_columns("means_overall")
        print_table(
            shown.rename_columns({x: x.removeprefix("means_") for x in shown.column_names}), None
        )
