"""The errors and warnings that catfold raises, and the phrases that they share."""

import difflib
import os
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass

from catfold.publishing import public


@public
class CatfoldError(ValueError):
    """Bad input. The message names the cause and the remedy.

    Examples
    --------
    >>> import catfold as cf
    >>> cf.TargetEncoder(min_count=0).fit([["a"], ["b"]], [0, 1])
    Traceback (most recent call last):
    catfold.CatfoldError: min_count=0 is not valid. Give a whole number of 1 or more.
    """


class CatfoldTypeError(CatfoldError, TypeError):
    """Bad input of a kind that callers, scikit-learn among them, expect as a TypeError."""


@public
class CatfoldWarning(UserWarning):
    """The result is usable, but may not be what was meant.

    Examples
    --------
    >>> import warnings
    >>> import catfold as cf
    >>> encoder = cf.OneHotEncoder(drop="first").fit([["a"], ["b"]])
    >>> with warnings.catch_warnings(action="ignore", category=cf.CatfoldWarning):
    ...     encoder.transform([["unseen"]]).tolist()
    [[0]]
    """


@public
class LeakageWarning(CatfoldWarning):
    """A row's own label can be read back from its encoded value.

    Examples
    --------
    Training rows need `fit_transform`. To make this mistake an error:

    >>> import warnings
    >>> import catfold as cf
    >>> X, y = [["a"], ["a"], ["a"], ["b"], ["b"], ["b"]], [1, 1, 0, 0, 0, 0]
    >>> with warnings.catch_warnings(action="error", category=cf.LeakageWarning):
    ...     cf.TargetEncoder().fit(X, y).transform(X)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    catfold.LeakageWarning: ...
    """


def warn(message: str, category: type[Warning] = CatfoldWarning) -> None:
    """Warn at the line that called into catfold."""
    package = os.path.dirname(__file__) + os.sep
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)


def quote(values: Iterable[object], most: int = 5) -> str:
    """The first few values, for a message."""
    values = list(values)
    shown = [repr(value) for value in values[:most]]
    text = ", ".join(item if len(item) <= 60 else item[:57] + "..." for item in shown)
    return f"{text} and {len(values) - most:,} more" if len(values) > most else text


def require_columns(wanted: Iterable[str], present: Sequence[str]) -> None:
    """Refuse a table that lacks a column, and suggest the nearest name."""
    available = set(present)
    absent = [name for name in dict.fromkeys(wanted) if name not in available]
    if not absent:
        return
    folded = {name.casefold(): name for name in present}
    near = difflib.get_close_matches(absent[0].casefold(), folded, n=1)
    remedy = f"Did you mean {folded[near[0]]!r}?" if near else "Add or rename the column."
    raise CatfoldError(
        f"the table has no column {quote(absent, 20)}. It has {quote(present, 20)}. {remedy}"
    )


def require_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise CatfoldError(
            f"the table has more than one column named {quote(repeated)}. Rename them."
        )


def real_column(name: object, parameter: str) -> str:
    """A name as text. A record that stands for a derived column would turn into its repr."""
    if is_dataclass(name):
        raise CatfoldError(
            f"`{parameter}` takes the name of a column of the table, not {name!r}. "
            "Add those values as a column, and give its name."
        )
    return str(name)


def true_or_false(value: object, parameter: str) -> bool:
    if type(value).__name__ != "bool":  # Python's or NumPy's
        raise CatfoldError(f"{parameter}={value!r} is not valid. Give True or False.")
    return bool(value)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into its install command."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{error.name} is not installed. Run: pip install 'catfold[{extra}]'", name=error.name
        ) from error
