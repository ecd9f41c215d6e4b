"""Target (mean) encoding."""

from typing import Any

from catfold.estimators.base import Encoder


class TargetEncoder(Encoder):
    """Replace each level with the smoothed mean of the target.

    `fit_transform` encodes each training row without its own label. `transform` is for new rows.

    Args:
        columns: None for the text and categorical columns, "all", a name, or a list in which a
            tuple of names is a cross.
        smooth: "auto" to learn it, a pseudo-count (0 for none), or a `Sigmoid`.
        cv: The holdout of `fit_transform`: a number of folds, `Folds`, `Past`, a scikit-learn
            splitter, "loo", "ordered" or None.
        noise: Gaussian noise on training rows, in standard deviations of the target.
        statistic: "mean", "std", "median" or a quantile such as 0.9.
        parents: A dict from a column to the column that its levels are pulled toward.
        target_type: "auto", "continuous", "binary" or "multiclass".
        positive: The class of a binary target that counts as the event. By default the last.
        weight_type: "relative" if a row is one observation, whose weight says how much evidence it
            is; "counts" if it stands for that many rows, and a rate for that many 0/1 trials.
        min_count: Levels with fewer rows are pooled into one.
        unseen: "prior", a number, "nan" or "error".
        keep: Keep the encoded columns beside their outputs.
        ignore_case: Treat text that differs only in letter case as one level.
        trim: Ignore spaces around text, and treat empty text as missing.
        dtype: "float64" or "float32".
        n_jobs: The most threads to use. By default one for each core.
        random_state: Seeds the folds, the shuffle and the noise.

    >>> encoder = TargetEncoder(smooth=0).fit([["a"], ["a"], ["b"]], [1, 0, 1])
    >>> encoder.transform([["a"], ["b"]]).tolist()
    [[0.5], [1.0]]
    """

    def __init__(
        self,
        columns: Any = None,
        *,
        smooth: Any = "auto",
        cv: Any = 10,
        noise: float = 0.0,
        statistic: str | float = "mean",
        parents: dict[Any, Any] | None = None,
        target_type: str = "auto",
        positive: Any = None,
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
        self.noise = noise
        self.statistic = statistic
        self.parents = parents
        self.target_type = target_type
        self.positive = positive
        self.weight_type = weight_type
        self.min_count = min_count
        self.unseen = unseen
        self.keep = keep
        self.ignore_case = ignore_case
        self.trim = trim
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.random_state = random_state
