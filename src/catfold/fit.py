"""Models from tallies_list: for rows that come in batches, from an engine, or later."""

from dataclasses import fields, replace

import numpy as np

from catfold.errors import CatfoldError, quote, warn
from catfold.features.build import build_outputs
from catfold.features.output import Lookup, Output
from catfold.holdouts.hazards import warn_of_small_folds
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Key
from catfold.kernels.limits import require_width
from catfold.keys.vocabulary import Vocabulary
from catfold.model.model import Model
from catfold.model.orders import with_orders
from catfold.model.plan import Plan
from catfold.model.rows import Rows, Split
from catfold.model.settings import Settings
from catfold.sources.job import tally_key
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Terms

# These shape the training values or the choice of fields, and no lookup table.
_FREE_TO_DIFFER = ("columns", "crosses", "cv", "noise", "n_jobs", "random_state")


def tallies_of(settings: Settings, plan: Plan, rows: Rows, split: Split) -> Tallies:
    """The tallies of one batch, which may be empty or have no labels."""
    keys, codes = plan.keys, dict[Key, Codes]()
    vocabulary = Vocabulary({}, settings.spelling).learn(keys, rows.columns, codes, rows.size)
    labels = rows.labels(settings)
    if labels and rows.y is not None and rows.y.null_count == rows.size:
        labels = None
    require_width(len(keys) * (len(labels.values) if labels else 1))
    terms = Terms.of(labels) if labels else None
    sums = threads.spread(
        lambda key: tally_key(settings, key, codes[key], vocabulary.size(key), rows, terms, split),
        keys,
        rows.size,
    )
    counts = {key: counted for key, (counted, _) in zip(keys, sums, strict=True)}
    labelled = {key: tally for key, (_, tally) in zip(keys, sums, strict=True) if tally}
    tallies = Tallies(vocabulary, counts, labelled, labels.target if labels else None)
    return with_orders(settings, plan, tallies, rows.columns)


def model_of(settings: Settings, plan: Plan, tallies: Tallies, joint: list[Output]) -> Model:
    """If the tallies has folds, the outputs have training tables."""
    if tally := next(iter(tallies.labelled.values()), None):
        levels = max(map(tallies.vocabulary.size, plan.keys))
        rows = tallies.counts[plan.keys[0]].rows.sum()
        warn_of_small_folds(len(tally.weight), settings.masking_noise, levels / rows)
    built = threads.spread(
        lambda field: build_outputs(settings, tallies, field, plan)[0],
        plan.fields,
        max(map(tallies.vocabulary.size, plan.keys)),
    )
    return Model(
        settings,
        plan,
        tallies.only(plan.keys),
        (*(output for part in built for output in part), *joint),
    )


def require_updatable(settings: Settings) -> None:
    if settings.quantile is not None:
        raise CatfoldError(
            f"statistic={settings.statistic!r} needs all rows in memory at once, since quantiles "
            "do "
            "not add up. Fit on a table in memory, or use 'mean' or 'std'."
        )


def require_same_settings(ours: Settings, theirs: Settings) -> None:
    for name in (field.name for field in fields(Settings) if field.name not in _FREE_TO_DIFFER):
        first, second = getattr(ours, name), getattr(theirs, name)
        if name == "dtype":
            first, second = np.dtype(first).name, np.dtype(second).name
        if first != second and (first == first or second == second):
            raise CatfoldError(
                f"the encoders differ in {name}: {first!r} and {second!r}. Fit both with the same."
            )


def merge(ours: Model, theirs: Model) -> Model:
    require_same_settings(ours.settings, theirs.settings)
    first, second = ({(s.columns, s.key): s for s in model.plan.fields} for model in (ours, theirs))
    if odd := [
        field for key, field in (first | second).items() if (key in first) != (key in second)
    ]:
        remedy = (
            "Give both the same `crosses`"
            if any(s.is_cross for s in odd)
            else "Give both the same `columns`"
        )
        raise CatfoldError(
            f"only one of the encoders encodes {quote(s.name for s in odd)}. {remedy}."
        )
    targets = ours.plan.target, theirs.plan.target
    if ours.settings.needs_target and None not in targets and targets[0] != targets[1]:
        raise CatfoldError(
            f"the encoders were fitted on different targets: {quote(targets)}. Fit both on one."
        )
    return update(ours, theirs.tallies)


def update(model: Model, added: Tallies) -> Model:
    """The model of its own rows and those of `added`. Only joint effects stay as they were."""
    require_updatable(model.settings)
    if not model.plan.fields:
        return model
    tallies = model.tallies.merge(added, model.settings)
    tallies.check(model.settings)
    joint = [_padded(output, tallies) for output in model.outputs if output.feature == "joint"]
    if joint and tallies.target and model.tallies.target:
        if tallies.target.reported != model.tallies.target.reported:
            raise CatfoldError(
                "the new rows bring a new class, which the 'joint' feature cannot learn in an "
                "update. "
                "Fit again on all rows, or leave 'joint' out of `features`."
            )
        warn(
            "the 'joint' feature keeps the effects of the first fit, in which new levels count as "
            "unseen. All other features are updated. Fit again on all rows to renew it."
        )
    updated = model_of(model.settings, model.plan, tallies, joint).for_new_rows()
    updated.require_free_unseen_code(before=model)
    return updated


def _padded(output: Output, tallies: Tallies) -> Output:
    lookups = (
        Lookup(
            x.key,
            np.pad(x.values, (0, tallies.vocabulary.size(x.key) + 1 - len(x.values)), mode="edge"),
        )
        for x in output.lookups
    )
    return replace(output, lookups=tuple(lookups))
