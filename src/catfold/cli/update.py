"""`catfold update`."""

from functools import partial
from typing import Any

import click

from catfold.cli import options
from catfold.cli.changing import change
from catfold.files.reading.paths import Paths
from catfold.updating import adding

EXAMPLES = """\b
Examples:
  catfold update model.catfold new.csv
  catfold update model.catfold 'march/*.parquet' --save march.catfold
"""


@click.command(epilog=EXAMPLES)
@click.argument("encoder")
@options.inputs
@options.option("-o --save FILE", "Write here, and leave ENCODER as it is.")
@options.option("--allow-repeat", "Count rows again that were learned before.", is_flag=True)
@options.labels
@options.reading
def update(encoder: str, path: Paths, save: str | None, allow_repeat: bool, **flags: Any) -> None:
    """Teach a saved encoder more rows.

    The target and the weight are the columns of the first fit, unless they are named. Updates of
    one file wait for each other.
    """
    learn = partial(adding.update, allow_repeat=allow_repeat)
    change(encoder, path, save, flags, learn, "Added {} rows to {}")
