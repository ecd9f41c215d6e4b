"""Ordinal encoding."""

from typing import Any

from catfold.estimators.invertible import InvertibleEncoder


class OrdinalEncoder(InvertibleEncoder):
    """Replace each level with its place in an order, from 0. Missing and pooled levels come last.

    Args:
        order: "auto" (declared if the column is an ordered categorical, else sorted), "sorted",
            "frequency", a list of levels, or a dict from column to list.
        unseen: A number, "nan" or "error".

    The other parameters are those of `TargetEncoder`.

    >>> OrdinalEncoder(order=["low", "high"]).fit_transform([["high"], ["low"]]).tolist()
    [[1], [0]]
    """

    def __init__(
        self,
        columns: Any = None,
        *,
        order: Any = "auto",
        min_count: int = 1,
        unseen: str | float = -1,
        keep: bool = False,
        ignore_case: bool = False,
        trim: bool = False,
        dtype: Any = "float64",
        n_jobs: int | None = None,
    ) -> None:
        self.columns = columns
        self.order = order
        self.min_count = min_count
        self.unseen = unseen
        self.keep = keep
        self.ignore_case = ignore_case
        self.trim = trim
        self.dtype = dtype
        self.n_jobs = n_jobs
