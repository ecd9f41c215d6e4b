"""The errors and warnings that catfold raises, and the phrases that they share."""

import difflib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class CatfoldError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class CatfoldTypeError(CatfoldError, TypeError):
    """Bad input of a kind that callers, scikit-learn among them, expect as a TypeError."""


class CatfoldWarning(UserWarning):
    """The result is usable, but may not be what was meant."""


class LeakageWarning(CatfoldWarning):
    """A row's own label can be read back from its encoded value."""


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


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into its install command."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{error.name} is not installed. Run: pip install 'catfold[{extra}]'", name=error.name
        ) from error
