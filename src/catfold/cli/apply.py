"""`catfold apply`."""

from functools import partial
from typing import Any

import click

from catfold.backends.frames.apply import assemble_table
from catfold.backends.frames.frames import ArrowFrame
from catfold.cli import options
from catfold.cli.flags import take_read_options
from catfold.cli.summary import columns_used, print_summary, unseen_shares
from catfold.files.inputs import InputFile, PassedThrough
from catfold.files.reading.numbers import NumberReader
from catfold.files.reading.paths import Paths
from catfold.files.writing import check_outputs, output_kind, table_writer
from catfold.kernels import threads
from catfold.kernels.arrays import UNSEEN
from catfold.model.overlap import LevelCounts
from catfold.saving import file as saved

EXAMPLES = """\b
Examples:
  catfold apply model.catfold test.csv -o test.parquet
  cat test.csv | catfold apply model.catfold - -o - > encoded.csv
"""


@click.command(epilog=EXAMPLES)
@click.argument("encoder")
@click.argument("path", metavar="[INPUT]...", nargs=-1)
@options.option(
    "-o --output FILE",
    "Where to write: .csv, .tsv, .csv.gz or .parquet. By default standard output.",
    default="-",
)
@options.n_jobs
@options.reading
def apply(encoder: str, path: Paths, output: str, n_jobs: int | None, **flags: Any) -> None:
    """Encode new rows with a saved encoder.

    INPUT is one or more files, a folder, a pattern, or - for CSV on standard input.
    """
    path, typed = path or "-", output_kind(output) == "parquet"
    check_outputs([output], [path, encoder])
    model = saved.load(encoder)[0]
    data = InputFile.for_model(path, take_read_options(flags), model)
    table, rows = data.table, 0
    singles = [field for field in model.plan.fields if not field.is_cross] or model.plan.fields
    unseen = dict.fromkeys(map(model.plan.label, singles), 0)
    overlap = LevelCounts(model.tallies.counts) if model.plan.holds_out else None
    with threads.limit(n_jobs or None), table_writer(output) as write:
        passed, later, too_early = PassedThrough(model, table), model.hindsight, False
        timed = [later.column] if later and later.column in table.names else []
        clock = NumberReader(table, (name for name in timed if name in table.untyped))
        for batch in table.batches("Encoding"):
            codes = model.codes(read := partial(data.read, batch), len(batch))
            frame = ArrowFrame(passed.of(batch, typed))
            write(assemble_table(model, frame, model.values(codes, read, len(batch))))
            rows += len(batch)
            if later and timed and not too_early:
                too_early = later.sees(partial(data.times, batch, numbers=clock))
            if overlap:
                overlap.add(codes)
            for field in singles:
                unseen[model.plan.label(field)] += int((codes[field.key] == UNSEEN).sum())
    if overlap and overlap.are_training_rows():
        click.echo(
            "Warning: these look like the training rows, so each value includes its row's own "
            "label. Train a model on the output of `catfold encode`, not on this.",
            err=True,
        )
    elif later and too_early:
        later.warn()
    lines = columns_used(model, table) | unseen_shares(unseen, rows)
    print_summary(f"Encoded {rows:,} rows to {output}", lines, output)
