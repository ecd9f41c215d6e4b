"""Frequency encoding."""

from typing import Any

from catfold.estimators.base import Encoder


class FrequencyEncoder(Encoder):
    """Replace each level with how often it occurred in training.

    Args:
        normalize: Give shares of the rows. False gives counts.
        unseen: "rarest" for the lowest frequency in training, a number, "nan" or "error".

    The other parameters are those of `TargetEncoder`.

    >>> FrequencyEncoder(normalize=False).fit_transform([["a"], ["a"], ["b"]]).tolist()
    [[2.0], [2.0], [1.0]]
    """

    def __init__(
        self,
        columns: Any = None,
        *,
        normalize: bool = True,
        min_count: int = 1,
        unseen: str | float = "rarest",
        keep: bool = False,
        ignore_case: bool = False,
        trim: bool = False,
        dtype: Any = "float64",
        n_jobs: int | None = None,
    ) -> None:
        self.columns = columns
        self.normalize = normalize
        self.min_count = min_count
        self.unseen = unseen
        self.keep = keep
        self.ignore_case = ignore_case
        self.trim = trim
        self.dtype = dtype
        self.n_jobs = n_jobs
