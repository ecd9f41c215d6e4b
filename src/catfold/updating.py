"""A model of more rows: the same fit, from the sum of two sets of tallies."""

from dataclasses import replace

import numpy as np

from catfold.errors import CatfoldError, quote, warn
from catfold.features.output import Lookup, Output
from catfold.fit import fit_fields
from catfold.model import checks
from catfold.model.model import Model
from catfold.tallies.tallies import Tallies


def merge(ours: Model, theirs: Model) -> Model:
    for name, part in ours.plan.parts.items():
        if theirs.plan.parts.get(name, part) != part:
            raise CatfoldError(
                f"the encoders differ in {name!r}: {part!r} and {theirs.plan.parts[name]!r}. "
                "Give both the same, with every option spelt out."
            )
    first, second = ({(x.columns, x.key): x for x in one.plan.fields} for one in (ours, theirs))
    if odd := [x for key, x in (first | second).items() if (key in first) != (key in second)]:
        parameter = "crosses" if any(field.is_cross for field in odd) else "columns"
        raise CatfoldError(
            f"only one of the encoders encodes {quote(field.name for field in odd)}. "
            f"Give both the same `{parameter}`."
        )
    if odd := [x for key, x in first.items() if x.recencies != second[key].recencies]:
        raise CatfoldError(
            f"the encoders differ in the half_life or window of {quote(x.name for x in odd)}. "
            "Give both the same spans, written alike, and not 'auto'."
        )
    targets = ours.plan.target, theirs.plan.target
    if ours.tallies.target and None not in targets and targets[0] != targets[1]:
        raise CatfoldError(
            f"the encoders were fitted on different targets: {quote(targets)}. Fit both on one."
        )
    return update(ours, theirs.tallies)


def update(model: Model, added: Tallies) -> Model:
    """Only the outputs of the joint fit, which come from no field's tallies, stay as they were."""
    if not model.plan.fields:
        return model
    checks.require_possible(model.plan, in_one_piece=False)
    tallies = model.tallies.merge(added, model.plan.measure, later=True)
    checks.require_tallied(model.plan, tallies)
    kept = [_padded(output, tallies) for output in model.outputs if output.field is None]
    if kept and tallies.target and model.tallies.target:
        name = repr(kept[0].feature)
        if tallies.target.reported != model.tallies.target.reported:
            raise CatfoldError(
                f"the new rows bring a new class, which the {name} feature cannot learn in an "
                f"update. Fit again on all rows, or leave {name} out of `features`."
            )
        warn(
            f"the {name} feature keeps the effects of the first fit, in which new levels count as "
            "unseen. All other features are updated. Fit again on all rows to renew it."
        )
    tallies, outputs, watches = fit_fields(model.plan, tallies)
    updated = Model(model.plan, tallies, (*outputs, *kept), watches)
    checks.require_free_unseen_code(updated, before=model)
    return updated


def _padded(output: Output, tallies: Tallies) -> Output:
    def pad(lookup: Lookup) -> Lookup:
        more = tallies.vocabulary.size(lookup.key) + 1 - len(lookup.values)
        return Lookup(lookup.key, np.pad(lookup.values, (0, more), mode="edge"))

    return replace(output, lookups=tuple(map(pad, output.lookups)))
