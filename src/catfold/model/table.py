"""What was learned about each level of a field, as a table to read."""

import numpy as np
import pyarrow as pa

from catfold.features.feature import Feature, Need
from catfold.features.field import Field
from catfold.features.pooling import by_frequency
from catfold.features.registry import KNOWN
from catfold.kernels.arrays import to_arrow
from catfold.model.model import Model
from catfold.model.name_parts import by_class, name_guess
from catfold.tallies.periods import counts_now, tally_now


def level_table(model: Model, field: Field) -> pa.Table:
    """A row for each level, commonest first."""
    model = model.in_pieces(field)
    tallies, key = model.tallies, field.key
    counts = tallies.counts[key]
    order = by_frequency(tallies, key, field.notations)
    order = order[counts.rows[order] > 0]
    weight = counts.weight[order]
    columns = {}
    for name, values in model.shown.decode(key).items():
        heading = "level" if name == key[-1] else f"parent_{name}"
        columns[f"level_{name}" if field.is_cross else heading] = values.take(to_arrow(order))
    is_count = np.array_equal(np.rint(counts.rows), counts.weight)
    columns["count"] = to_arrow(weight.astype(np.int64) if is_count else weight)
    columns["frequency"] = to_arrow(weight / tallies.rows_once.counts[key].weight.sum())
    if field.recency:
        columns["recent_count"] = to_arrow(counts_now(tallies, key, field.recency).weight[order])
    suffixes = [""]
    if tallies.target and key in tallies.labelled:
        if tallies.target.kind == "multiclass":
            suffixes = [f"_{label}" for label in tallies.target.classes]
        tally = tally_now(tallies, key, field.recency)
        labelled = tally.weight[0, order]
        for suffix, sums in zip(suffixes, tally.sums[:, 0, order], strict=True):
            mean = sums / np.where(labelled > 0, labelled, 1) + tallies.target.center
            columns[f"mean{suffix}"] = to_arrow(mean, labelled == 0)
    features = sorted(field.features_for(tallies), key=_precedence)
    shown = next(filter(None, (model.outputs_of(field, feature) for feature in features)), [])
    shown = [output for output in shown if not output.plus]  # which differs from row to row
    suffixes = suffixes if len(shown) > 1 else [""]
    if len(shown) > len(suffixes):  # several outputs that are not classes
        suffixes = [output.name.removeprefix(field.name) for output in shown]
    for suffix, output in zip(suffixes, shown, strict=False):
        columns[f"encoded{suffix}"] = to_arrow(output.lookups[0].values[order].astype(output.dtype))
    if named := name_guess(model, field):
        cells = tallies.vocabulary.decode(key)[key[-1]].take(to_arrow(order))
        priors = named.grams.weighed(cells, named.weights)
        columns |= by_class("name_effect", model, priors)
    return pa.table(columns)


def _precedence(feature: Feature) -> int:
    """Features of the labels come first, and the rest keep their order."""
    return list(KNOWN).index(feature.name) if Need.LABELS in feature.needs else len(KNOWN)
