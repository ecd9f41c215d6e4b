"""Several features for each column, from one pass over it."""

from typing import Any

from catfold.estimators.base import Encoder


class TableEncoder(Encoder):
    """Give each categorical column several features, named `<column>_<feature>`.

    The defaults are the most accurate features that we know of, and need no tuning.

    Args:
        features: "auto", or a list from "target", "frequency", "log_count", "joint", "woe",
            "ordinal" and "onehot". "auto" is "target", "log_count" and "joint".
        crosses: "auto" to search for them, None, or a list of tuples of column names.
        cv: As in `TargetEncoder`. "auto" is 5 folds with the default features, and else 10.
        unseen: "auto" for each feature's own default, a number, "nan" or "error".

    The other parameters are those of `TargetEncoder` and of each feature's own encoder.

    >>> encoder = TableEncoder(features=["target", "frequency"], crosses=None)
    >>> encoder.fit([["a"], ["a"], ["b"]], [1, 0, 1]).get_feature_names_out().tolist()
    ['x0_target', 'x0_frequency']
    """

    def __init__(
        self,
        columns: Any = None,
        *,
        features: Any = "auto",
        crosses: Any = "auto",
        smooth: Any = "auto",
        cv: Any = "auto",
        noise: float = 0.0,
        statistic: str | float = "mean",
        parents: dict[Any, Any] | None = None,
        target_type: str = "auto",
        positive: Any = None,
        scorecard: bool = False,
        normalize: bool = True,
        order: Any = "auto",
        max_levels: int | None = None,
        drop: str | None = None,
        weight_type: str = "relative",
        min_count: int = 1,
        unseen: str | float = "auto",
        keep: bool = False,
        ignore_case: bool = False,
        trim: bool = False,
        dtype: Any = "float64",
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.columns = columns
        self.features = features
        self.crosses = crosses
        self.smooth = smooth
        self.cv = cv
        self.noise = noise
        self.statistic = statistic
        self.parents = parents
        self.target_type = target_type
        self.positive = positive
        self.scorecard = scorecard
        self.normalize = normalize
        self.order = order
        self.max_levels = max_levels
        self.drop = drop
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
    def crosses_(self) -> dict[tuple[str, ...], float | None]:
        """Each cross, with the share of the residual that it explained; None if it was given."""
        return {s.columns: s.gain for s in self._fitted.model.plan.fields if s.is_cross}
