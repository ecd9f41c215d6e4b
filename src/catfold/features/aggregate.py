"""The mean, spread or sum of another column in each level. No label is read."""

from dataclasses import replace
from typing import Any

from catfold.features.chain import Chain
from catfold.features.counts import Count
from catfold.features.feature import Feature, Need
from catfold.features.field import Field
from catfold.features.output import Lookup, Output
from catfold.features.smoothed import Smoothed
from catfold.features.smoothing.statistic import Mean, Spread
from catfold.holdouts.row_sums import RowSums
from catfold.tallies.periods import tally_now
from catfold.tallies.tallies import Tallies
from catfold.tallies.target import Target

STATISTICS = ("mean", "std", "sum", "delta")


class Aggregate(Feature):
    name, follows_time = "aggregate", True
    options = (*Feature.options, "amount", "statistic")

    amount: str
    statistic: str = "mean"

    def __str__(self) -> str:
        return f"the {self.statistic} of {self.amount!r} in `aggregates`"

    @property
    def needs(self) -> set[Need]:
        return {Need.ROW_SQUARES, Need.ROW_WEIGHTS} if self.statistic == "std" else set()

    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        """Only `Past` holds rows out, since only time can hide an amount."""
        field = replace(field, holdout="past" if field.holdout == "past" else None)
        own = tallies.of(self.amount)
        options = {**self.saved()[1], "center": own.target and own.target.center}
        if self.reads_amount and not isinstance(self.unseen, str):
            options["unseen"] = "auto"  # a marker is no mean to take off
        kind = {"sum": _Sum, "std": _Std}.get(self.statistic, _Mean)
        (made,) = kind(**options).outputs(field, own)
        sign = -1.0 if self.statistic == "delta" else 1.0

        def by_row(seen: RowSums) -> Any:
            assert made.by_row
            return made.by_row(seen.of(self.amount)) * sign

        def signed(lookup: Lookup) -> Lookup:
            training = None if lookup.training is None else sign * lookup.training
            return Lookup(lookup.key, sign * lookup.values, training)

        name = field.named([self.amount, self.statistic])
        output = Output(name, self.name, field.name, tuple(map(signed, made.lookups)), self.dtype)
        plus = self.amount if self.statistic == "delta" else None
        return [replace(output, plus=plus, by_row=by_row if made.by_row else None)]

    @property
    def reads_amount(self) -> bool:
        return self.statistic == "delta"


class _Mean(Smoothed):
    name, smooth = "mean", 0.0

    def estimator(self, target: Target) -> Mean:
        return Mean(target.center)

    def learn(self, field: Field, tallies: Tallies) -> Chain:
        return replace(super().learn(field, tallies), starts_alone=True)


class _Std(_Mean):
    def estimator(self, target: Target) -> Mean:
        return Spread()


class _Sum(Count):
    name, center = "sum", 0.0

    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        pool = self._pool(field, tallies)
        tally = pool.add_up(tally_now(tallies, field.key, field.recency))
        sums = pool.for_levels(tally.sums[0, 0] + self.center * tally.weight[0])
        return self._output(field, tallies, sums, sums[None], 0.0)

    def so_far(self, field: Field, seen: RowSums) -> Any:
        tally = seen.tally(field.key, field.recency)
        return tally.sums[0] + self.center * tally.weight
