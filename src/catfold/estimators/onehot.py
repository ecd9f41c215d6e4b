"""One-hot encoding."""

from typing import Any

from catfold.estimators.invertible import InvertibleEncoder


class OneHotEncoder(InvertibleEncoder):
    """Replace each column with a 0/1 column for each of its levels.

    Args:
        max_levels: The most indicators a column may give. The rarest levels share the last.
        drop: None, "first" or "if_binary": leave out the first indicator.
        sparse: Return a SciPy CSR matrix instead of one byte a cell.
        unseen: "zeros" or "error".

    The other parameters are those of `TargetEncoder`.

    >>> OneHotEncoder().fit_transform([["a"], ["b"]]).tolist()
    [[1, 0], [0, 1]]
    """

    def __init__(
        self,
        columns: Any = None,
        *,
        max_levels: int | None = None,
        drop: str | None = None,
        sparse: bool = False,
        min_count: int = 1,
        unseen: str | float = "zeros",
        keep: bool = False,
        ignore_case: bool = False,
        trim: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.columns = columns
        self.max_levels = max_levels
        self.drop = drop
        self.sparse = sparse
        self.min_count = min_count
        self.unseen = unseen
        self.keep = keep
        self.ignore_case = ignore_case
        self.trim = trim
        self.n_jobs = n_jobs
