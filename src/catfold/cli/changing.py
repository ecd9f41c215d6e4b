"""What `update` and `forget` share: load, change and save, with no other writer in between."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import pyarrow as pa

from catfold.backends.frames.frames import ArrowFrame
from catfold.cli.flags import take_read_options
from catfold.cli.summary import listing, print_summary
from catfold.errors import CatfoldError
from catfold.features.feature import Need
from catfold.files.reading.paths import Paths
from catfold.files.training import TrainingFile
from catfold.files.writing import check_outputs
from catfold.kernels.arrays import take_rows
from catfold.locking import locked
from catfold.model.checks import require_possible
from catfold.model.model import Model
from catfold.routes.batch import check_given, reader
from catfold.saving import file as saved
from catfold.updating.batch import Batch, Cells, Seen, fitted_on, positions_to_hash
from catfold.updating.refitting import staleness


def change(
    encoder: str,
    path: Paths,
    save: str | None,
    flags: dict[str, Any],
    how: Callable[[Model, Batch], Model],
    headline: str,
) -> None:
    save = save or encoder
    with locked(save):
        model, settings = saved.load(encoder)
        check_outputs([None, save], [path])
        batch = _batch(model, path, flags)
        if (changed := how(model, batch)) is not model or save != encoder:
            saved.save(changed, settings, save)
    print_summary(headline.format(f"{batch.rows:,.0f}", save), _changes(model, changed, batch))


def with_file_mark(model: Model, data: TrainingFile) -> Model:
    """The model of a fit, with some of its rows to know them by. Of a streamed file, the first."""
    kept, table = data.table.kept, data.table
    rows = pa.concat_tables(kept) if kept else next(table.batches("Checking"))
    some = take_rows(rows, positions_to_hash(len(rows)))
    read = replace(data.file, plan=model.plan)
    own = TrainingFile(read, data.numbers, data.labels).rows(some)
    cells = Cells(len(some), ArrowFrame(some), own.y, own.weight)
    return fitted_on(model, reader(model, cells, (), bool(kept) and len(some) == len(rows)))


def _batch(model: Model, path: Paths, flags: dict[str, Any]) -> Batch:
    model.plan.require_fields("update")
    require_possible(model.plan, in_one_piece=False)
    target, weight = flags.pop("target"), flags.pop("weight")
    target = target or model.plan.target if Need.LABELS in model.plan.needs else None
    if Need.LABELS in model.plan.needs and target is None:
        raise CatfoldError("the encoder does not know its target's column. Name it with --target.")
    plan = replace(model.plan, target=target, weight=weight or model.plan.weight)
    data = TrainingFile.later(path, take_read_options(flags), model, plan)
    check_given(model, data.table.names, plan.target, plan.weight, strict=True)

    def read(wanted: Collection[int]) -> Seen:
        tables = ((x, data.rows(x)) for x in data.tables("Checking", data.table.names))
        pieces = (Cells(len(x), ArrowFrame(x), rows.y, rows.weight) for x, rows in tables)
        return Seen.of(model.plan, pieces, [plan.target, plan.weight], wanted)

    return Batch(data.add_up(plan, training=False), read, plan.weight is not None)


def _changes(old: Model, new: Model, batch: Batch) -> dict[str, str]:
    sizes, fields = (old.tallies.vocabulary.size, new.tallies.vocabulary.size), old.plan.fields
    gained = {old.plan.label(x): sizes[1](x.key) - sizes[0](x.key) for x in fields}
    levels = listing(f"{name} {abs(count):,}" for name, count in gained.items())
    levels = levels if any(gained.values()) else ""
    before, after = (dict.fromkeys(x.names(old.plan.columns_read)) for x in (old, new))
    key, tallies = old.plan.keys[0], batch.tallies
    labelled = tallies.labelled[key].weight.sum() if tallies.labelled else 0.0
    share = 1 - labelled / tallies.counts[key].weight.sum() if batch.rows else 0.0
    return {
        "Levels gone" if min(gained.values()) < 0 else "New levels": levels,
        "New outputs": listing(name for name in after if name not in before),
        "Outputs gone": listing(name for name in before if name not in after),
        "No label": f"{share:.1%} of them" if old.tallies.target and share > 1e-9 else "",
        "Joint effects": staleness(new),
    }
