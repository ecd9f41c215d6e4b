"""`catfold encode`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click
import pyarrow as pa

from catfold.backends.frames.frames import ArrowFrame
from catfold.cli import options
from catfold.cli.summary import case_variants, columns_used, print_summary, skipped
from catfold.files.copies import Together, copies_of
from catfold.files.inputs import TrainingRows, passed_through
from catfold.files.writing import check_outputs, output_kind, table_writer
from catfold.holdouts.copies import GROUP
from catfold.holdouts.folds import Folds
from catfold.kernels import threads
from catfold.kernels.arrays import Numbers
from catfold.model.checks import require_sound
from catfold.model.model import Model
from catfold.saving import file as saved
from catfold.sources import batches, fitting
from catfold.sources.memory import assemble_table

_VALUES_IN_MEMORY = 20_000_000  # beyond these, a second pass over the keys takes less memory
EXAMPLES = """\b
Examples:
  catfold encode train.csv --target late -o train.parquet --save model.catfold
  catfold encode train.csv -t late --time departure --delay 8h -o train.parquet
  catfold encode train.csv -t late --features target --columns zip -o out.csv
  catfold encode visits.csv -o frequencies.csv
"""


@click.command(epilog=EXAMPLES)
@click.argument("path", metavar="INPUT")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    help="Where to write: .csv, .tsv, .csv.gz, .parquet or -.",
)
@click.option("--save", metavar="FILE", help="Also save the encoder, for `catfold apply`.")
@options.learning
@options.encoding
@options.reading
def encode(
    path: str, output: str, save: str | None, target: str | None, weight: str | None, **flags: Any
) -> None:
    """Encode a training table, each row without its own label.

    Without --target, each level becomes its frequency.
    """
    typed = output_kind(output) == "parquet"
    check_outputs([output, save], [path])
    read_options = options.take_read_options(flags)
    with threads.limit(flags["n_jobs"] or None):
        data = TrainingRows.open(path, read_options, target, weight, **options.parameters(flags))
        model, encode_batch = _train(data)
        require_sound(model)
        rows = 0
        with table_writer(output) as write:
            kept = [item for item in model.layout(data.table.names) if isinstance(item, str)]
            for batch in data.table.batches("Encoding"):
                frame = ArrowFrame(passed_through(batch, kept, data.numbers, typed))
                write(assemble_table(model, frame, encode_batch(batch, rows)))
                rows += len(batch)
            if save:
                saved.save(model.for_new_rows(), save)
    lines = {
        **columns_used(model, data.table),
        **skipped(model),
        **case_variants(model),
        "Encoder": save or "",
    }
    print_summary(f"Encoded {rows:,} rows to {output}", lines, output)


def _train(data: TrainingRows) -> tuple[Model, Callable[[pa.Table, int], dict[str, Numbers]]]:
    """The model, and a function from a batch and its first row to its training values."""
    settings, rows = data.settings, data.table.rows_if_kept()
    if not data.plan.fields and rows != 0:
        return Model.passing_through(settings, data.plan), lambda batch, start: {}
    small = (
        rows is not None
        and rows * len(data.plan.fields) * len(settings.feature_names) <= _VALUES_IN_MEMORY
    )
    if not (small or settings.row_by_row or settings.quantile is not None):
        data.table.release()
        if (copies := copies_of(data)) is None:
            trained = batches.fit(settings, data.plan, data, training=True)
            encode_rows = trained.encoder()
            return trained.model, lambda batch, _: encode_rows(data.keys_and_groups(batch))
        # With --by, a copy's group is the lowest id, which only the whole table gives.
        if not settings.holdout_columns and (marker := Together(data, copies)).suffices:
            copies.warn(shared=True)
            by_group = replace(settings, cv=Folds(settings.holdout.n, GROUP))
            trained = batches.fit(by_group, data.plan.with_together(copies.by_class), marker, True)
            encode_rows = trained.encoder()
            return replace(trained.model, settings=settings), lambda batch, start: encode_rows(
                marker.rows(marker.marked(batch, start))
            )
    model, values = fitting.fit(settings, data.plan, data.whole(), training=True)
    return model, lambda batch, start: {
        name: column[start : start + len(batch)] for name, column in values.items()
    }
