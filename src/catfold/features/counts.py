"""Features from how often a level occurs."""

import numpy as np

from catfold.features.naming import float_type, output_name
from catfold.features.output import Lookup, Output
from catfold.features.pooling import Pool
from catfold.features.smoothing.strength import rows_compete
from catfold.holdouts.past import Past
from catfold.model.plan import Field
from catfold.model.settings import Settings
from catfold.tallies.tallies import Tallies


def count_output(
    settings: Settings, tallies: Tallies, field: Field, feature: str, grouped: bool
) -> Output:
    """The "frequency" or "log_count" of a field."""
    # Under Past a training row has its level's own count so far, which a pool's would not continue.
    min_count = 1 if isinstance(settings.holdout, Past) else settings.min_count
    pool = Pool.of(tallies, field.key, min_count, nested=len(field.chain) > 1)
    counts, training = pool.add_up(tallies.counts[field.key]), None
    if feature == "frequency":
        values = pool.for_levels(
            counts.weight / counts.weight.sum() if settings.normalize else counts.weight
        )
        unseen = values.min(where=values > 0, initial=np.inf)
        training = None if values.all() else np.where(values > 0, values, unseen)[None]
    else:
        # A row counts itself. A new row does so too, or it would look rarer than in training.
        rows = pool.for_levels(counts.rows)
        values, training, unseen = np.log1p(rows), np.log(np.maximum(rows, 1))[None], 0.0
        tally = tallies.labelled.get(field.key)
        if tally and settings.has_default_features and rows_compete(tally.total):
            # New rows will be in new races, whose size the training rows cannot tell.
            values, training = np.zeros_like(values), None
        elif grouped and counts.by_fold is not None and (folds := len(counts.by_fold)) > 1:
            # A new group is not among the counted rows, so a training row's group is not either.
            training = np.log1p((rows - pool.for_levels(counts.by_fold)) * folds / (folds - 1))
    table = np.append(values, 0.0)
    table[table == 0] = unseen if settings.unseen_value is None else settings.unseen_value
    lookup = Lookup(field.key, table, training)
    return Output(
        output_name(settings, field, feature),
        feature,
        field.name,
        (lookup,),
        float_type(settings),
    )
