"""`catfold encode`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click
import pyarrow as pa

from catfold.backends.frames.apply import assemble_table
from catfold.backends.frames.frames import ArrowFrame
from catfold.cli import options
from catfold.cli.changing import with_file_mark
from catfold.cli.flags import open_training
from catfold.cli.summary import case_variants, columns_used, half_lives, print_summary, skipped
from catfold.files.inputs import PassedThrough
from catfold.files.reading.paths import Paths
from catfold.files.training import TrainingFile
from catfold.files.writing import check_outputs, is_stream, output_kind, table_writer
from catfold.fit import fit
from catfold.kernels import threads
from catfold.kernels.arrays import Numbers
from catfold.model.model import Model
from catfold.saving import file as saved
from catfold.sources.memory import Memory

_VALUES_IN_MEMORY = 20_000_000  # beyond these, a second pass over the keys takes less memory
EXAMPLES = """\b
Examples:
  catfold encode train.csv --target late -o train.parquet --save model.catfold
  catfold encode train.csv -t late --time departure --delay 8h -o train.parquet
  catfold encode train.csv -t late --features target --columns zip -o out.csv
  catfold encode visits.csv -o frequencies.csv
"""


@click.command(epilog=EXAMPLES)
@options.inputs
@options.option(
    "-o --output FILE", "Where to write: .csv, .tsv, .csv.gz, .parquet or -.", required=True
)
@options.option("--save FILE", "Also save the encoder, for `catfold apply`.")
@options.learning
@options.encoding
@options.reading
def encode(
    path: Paths, output: str, save: str | None, target: str | None, weight: str | None, **flags: Any
) -> None:
    """Encode a training table, each row without its own label.

    Without --target, each level becomes its frequency.
    """
    typed = output_kind(output) == "parquet"
    check_outputs([output, save], [path])
    with threads.limit(flags["n_jobs"] or None):
        data, settings = open_training(path, target, weight, flags)
        model, encode_batch = _train(data)
        model = with_file_mark(model, data) if save and model.plan.fields else model
        rows, passed = 0, PassedThrough(model, data.table, data.numbers)
        # A pipe's reader may leave early. A file and its encoder are replaced together.
        saves_first = is_stream(output)
        if save and saves_first:
            saved.save(passed.saved_in(model), settings, save)
        with table_writer(output) as write:
            for batch in data.table.batches("Encoding"):
                frame = ArrowFrame(passed.of(batch, typed))
                write(assemble_table(model, frame, encode_batch(batch, rows)))
                rows += len(batch)
            if save and not saves_first:
                saved.save(passed.saved_in(model), settings, save)
    lines = columns_used(model, data.table) | skipped(model) | case_variants(model)
    lines |= half_lives(model)
    print_summary(f"Encoded {rows:,} rows to {output}", lines | {"Encoder": save or ""}, output)


def _train(data: TrainingFile) -> tuple[Model, Callable[[pa.Table, int], dict[str, Numbers]]]:
    """The model, and a function from a batch and its first row to its training values."""
    plan, data.size = data.plan, data.table.rows_if_kept()
    if not plan.fields:
        return fit(plan, data), lambda batch, start: {}
    each = sum(len(field.features) for field in plan.fields)
    if (data.size is None or data.size * each > _VALUES_IN_MEMORY) and data.streams():
        model = fit(plan, data, training=True)
        return model, partial(data.encode, model)
    source = Memory(data.whole())
    model, values = fit(plan, source, training=True), source.values
    return model, lambda batch, start: {
        name: column[start : start + len(batch)] for name, column in values.items()
    }
