"""`catfold forget`."""

from typing import Any

import click

from catfold import routes
from catfold.cli import options
from catfold.cli.changing import change
from catfold.files.reading.paths import Paths

EXAMPLES = """\b
Examples:
  catfold forget model.catfold bad.csv
  catfold forget model.catfold customer.csv --save erased.catfold
"""


@click.command(epilog=EXAMPLES)
@click.argument("encoder")
@options.inputs
@options.option("-o --save FILE", "Write here, and leave ENCODER as it is.")
@options.labels
@options.reading
def forget(encoder: str, path: Paths, save: str | None, **flags: Any) -> None:
    """Take rows back out of a saved encoder.

    Give them as they were learned. A level with no rows left leaves the file.
    """
    change(encoder, path, save, flags, routes.without, "Took {} rows out of {}")
