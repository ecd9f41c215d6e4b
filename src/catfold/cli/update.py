"""`catfold update`."""

from typing import Any

import click

from catfold import fit as updating
from catfold.cli import options
from catfold.cli.summary import listing, print_summary
from catfold.errors import CatfoldError
from catfold.files.inputs import NewRows, TrainingRows
from catfold.files.writing import check_outputs
from catfold.saving import file as saved
from catfold.sources.batches import add_up

EXAMPLES = """\b
Examples:
  catfold update model.catfold new.csv
  catfold update model.catfold 'march/*.parquet' --save march.catfold
"""


@click.command(epilog=EXAMPLES)
@click.argument("encoder", metavar="ENCODER")
@click.argument("path", metavar="INPUT")
@click.option("-o", "--save", metavar="FILE", help="Write here, and leave ENCODER as it is.")
@options.labels
@options.reading
def update(
    encoder: str, path: str, save: str | None, target: str | None, weight: str | None, **flags: Any
) -> None:
    """Teach a saved encoder more rows.

    The target and the weight are the columns of the first fit, unless they are named.
    """
    model, save = saved.load(encoder), save or encoder
    check_outputs([None, save], [path])
    model.plan.require_fields("update")
    updating.require_updatable(model.settings)
    target = target or model.plan.target if model.settings.needs_target else None
    weight = weight or model.plan.weight
    if model.settings.needs_target and target is None:
        raise CatfoldError("the encoder does not know its target's column. Name it with --target.")
    new = NewRows(
        path, options.take_read_options(flags), model, [name for name in (target, weight) if name]
    )
    data = TrainingRows(new.table, model.settings, target, weight, new)
    added = add_up(model.settings, model.plan, map(data.rows, data.tables("Learning", [])))
    updated = updating.update(model, added)
    saved.save(updated, save)
    before, after = model.tallies.vocabulary.size, updated.tallies.vocabulary.size
    gained = listing(f"{s.name} {after(s.key) - before(s.key):,}" for s in model.plan.fields)
    old_names = set(model.names(model.plan.columns_read))
    added_names = [name for name in updated.names(model.plan.columns_read) if name not in old_names]
    rows = added.counts[model.plan.keys[0]].rows.sum()
    print_summary(
        f"Added {rows:,.0f} rows to {save}",
        {"New levels": gained, "New outputs": listing(added_names)},
    )
