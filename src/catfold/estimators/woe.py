"""Weight-of-evidence encoding."""

from typing import Any

from catfold.estimators.base import Encoder


class WoEEncoder(Encoder):
    """Replace each level with its smoothed log-odds of the event, minus the overall log-odds.

    After a fit, `information_value_` maps each column to its information value, for which each
    row is left out of its own level.

    Args:
        scorecard: Reverse the sign, so that a positive value means fewer events.
        unseen: "prior", which is 0, a number, "nan" or "error".

    The other parameters are those of `TargetEncoder`.

    >>> encoder = WoEEncoder(smooth=0).fit([["a"]] * 3 + [["b"]] * 3, [1, 1, 0, 1, 0, 0])
    >>> encoder.transform([["a"], ["new"]]).round(3).tolist()
    [[0.693], [0.0]]
    """

    def __init__(
        self,
        columns: Any = None,
        *,
        smooth: Any = "auto",
        cv: Any = 10,
        parents: dict[Any, Any] | None = None,
        positive: Any = None,
        scorecard: bool = False,
        weight_type: str = "relative",
        min_count: int = 1,
        unseen: str | float = "prior",
        keep: bool = False,
        ignore_case: bool = False,
        trim: bool = False,
        dtype: Any = "float64",
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.columns = columns
        self.smooth = smooth
        self.cv = cv
        self.parents = parents
        self.positive = positive
        self.scorecard = scorecard
        self.weight_type = weight_type
        self.min_count = min_count
        self.unseen = unseen
        self.keep = keep
        self.ignore_case = ignore_case
        self.trim = trim
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def information_value_(self) -> dict[str, float]:
        return self._fitted.model.information_values()
