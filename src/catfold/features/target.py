"""The mean, spread or a quantile of the target in each level."""

from catfold.features.feature import Need
from catfold.features.smoothed import Smoothed
from catfold.features.smoothing.statistic import Mean, Spread
from catfold.tallies.target import Target


class TargetStatistic(Smoothed):
    name, encoder = "target", "TargetEncoder"
    options = (*Smoothed.options, "statistic", "noise")

    statistic: str | float = "mean"

    def __str__(self) -> str:
        return f"statistic={self.statistic!r}"

    @property
    def needs(self) -> set[Need]:
        if self.statistic == "std":
            return {Need.LABELS, Need.NUMBERS, Need.ROW_SQUARES, Need.ROW_WEIGHTS}
        return {Need.LABELS} if self.is_mean else {Need.LABELS, Need.NUMBERS, Need.ALL_ROWS}

    @property
    def is_mean(self) -> bool:
        return self.statistic == "mean"

    @property
    def quantile(self) -> float | None:
        if self.statistic in ("mean", "std"):
            return None
        return 0.5 if self.statistic == "median" else float(self.statistic)

    def estimator(self, target: Target) -> Mean:
        if self.statistic == "std":
            return Spread(0.0, target.rates, repeats=self.rule is not None)
        return Mean(target.center, target.rates)
