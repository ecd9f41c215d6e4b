"""Features from how often a level occurs."""

from abc import abstractmethod
from typing import Any

import numpy as np

from catfold.features.feature import Feature
from catfold.features.field import Field
from catfold.features.output import Lookup, Output
from catfold.features.pooling import Pool
from catfold.features.smoothing.strength import rows_compete
from catfold.holdouts.row_sums import RowSums
from catfold.kernels.arrays import TINY, Floats
from catfold.tallies.periods import counts_now
from catfold.tallies.tallies import Tallies


class Count(Feature):
    follows_time = True

    @abstractmethod
    def so_far(self, field: Field, seen: RowSums) -> Any:
        """Under `Past`, from the rows that each row sees."""

    def _pool(self, field: Field, tallies: Tallies) -> Pool:
        # Under Past a row has its level's own count so far, which a pool's would not continue.
        min_count = 1 if field.holdout == "past" else self.min_count
        return Pool.of(tallies, field.key, min_count, nested=len(field.chain) > 1)

    def _output(
        self, field: Field, tallies: Tallies, values: Floats, training: Floats | None, unseen: float
    ) -> list[Output]:
        table = np.append(values, 0.0)
        table[np.append(tallies.counts[field.key].rows == 0, True)] = self.unseen_or(unseen)
        by_row = (lambda seen: self.so_far(field, seen)) if field.holdout == "past" else None
        name, lookups = field.output_name(self), (Lookup(field.key, table, training),)
        return [Output(name, self.name, field.name, lookups, self.dtype, by_row=by_row)]


class Frequency(Count):
    name, encoder, unseen_words = "frequency", "FrequencyEncoder", ("rarest", "error", "nan")
    options = (*Feature.options, "normalize")

    normalize: bool = True

    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        pool = self._pool(field, tallies)
        weight = pool.add_up(counts_now(tallies, field.key, field.recency)).weight
        once = tallies.of_mixes and counts_now(tallies.of_mixes, field.key, field.recency)
        total = (once.weight if once else weight).sum()
        values = pool.for_levels(weight / total if self.normalize else weight)
        if field.holdout == "past":  # where a training row of a new level has 0
            return self._output(field, tallies, values, None, 0.0)
        rarest = values.min(where=values > 0, initial=np.inf)
        training = None if values.all() else np.where(values > 0, values, rarest)[None]
        return self._output(field, tallies, values, training, rarest)

    def so_far(self, field: Field, seen: RowSums) -> Any:
        weight = seen.weight(field.key, field.recency)
        return weight / (seen.weight(None, field.recency) + TINY if self.normalize else 1.0)


class LogCount(Count):
    name = "log_count"

    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        pool, tally = self._pool(field, tallies), tallies.labelled.get(field.key)
        counts = pool.add_up(counts_now(tallies, field.key, field.recency))
        rows = pool.for_levels(counts.rows)
        if tally and field.defaults and rows_compete(tally.total):
            # New rows will be in new races, whose size the training rows cannot tell.
            return self._output(field, tallies, np.zeros_like(rows), None, 0.0)
        # A row counts itself. A new row does so too, or it would look rarer than in training.
        training = np.log(np.maximum(rows, 1))[None]
        if counts.by_fold is not None and (folds := len(counts.by_fold)) > 1:
            # A new group is not among the counted rows, so a training row's group is not either.
            training = np.log1p((rows - pool.for_levels(counts.by_fold)) * folds / (folds - 1))
        return self._output(field, tallies, np.log1p(rows), training, 0.0)

    def so_far(self, field: Field, seen: RowSums) -> Any:
        return seen.xp.log(seen.rows(field.key, field.recency) + 1)
