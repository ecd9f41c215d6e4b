"""Showing, with a fitted encoder, the columns that it skipped."""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

from sklearn.base import BaseEstimator

from catfold.errors import quote


def _note(encoder: Any) -> str:
    names = quote(getattr(encoder, "skipped_", ()), 10)
    return names and f"skipped {names}: if any holds categories, name it in `columns`"


def _noted_repr(encoder: Any, *limit: int, **named_limit: int) -> str:
    text, note = BaseEstimator.__repr__(encoder, *limit, **named_limit), _note(encoder)
    return f"{text}  # {note}" if note else str(text)


class _Repr:
    """scikit-learn wraps long lines only for classes with its `__repr__`, so ours shows that."""

    def __get__(self, encoder: Any, owner: type) -> Callable[..., str]:
        return BaseEstimator.__repr__ if encoder is None else partial(_noted_repr, encoder)


class NotesSkipped:
    __repr__ = _Repr()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = BaseEstimator._repr_mimebundle_(self, **options)
        if "text/html" in bundle and (note := _note(self)):
            bundle["text/html"] += f"<p>{escape(note)}</p>"
        return bundle
