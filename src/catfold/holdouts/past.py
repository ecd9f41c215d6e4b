"""The holdout for rows in time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from catfold import hints
from catfold.errors import CatfoldError, real_column, true_or_false
from catfold.holdouts import spans
from catfold.publishing import public, without_defaults
from catfold.tallies.recency import RECENCIES, Recency

MOST_SPANS = 20


@public
@dataclass(frozen=True, init=False)
class Past:
    """A holdout for `cv`: encode each row from the labels known strictly before its `time`.

    Rows may come in any order, and keep it. A row that sees no label starts from the overall mean.
    A span is text such as "8h" or "28d", a timedelta or, for times that are numbers, a number.

    Parameters
    ----------
    time : column name
        When each row is to be encoded: datetimes, dates, ISO text or numbers, with none missing.
    delay : span, optional
        How long after its row's time a label is known.
    known_at : column name, optional
        When each row's label is known, in place of `delay`. A row that lacks both that and its
        label is pending: it is encoded, and teaches nothing.
    half_life : span, list of spans or "auto", optional
        A row counts half as much for each half-life of its age, and `transform` gives the values
        as of the newest row learned. A list gives outputs for each span, as `city_target_28d`.
        "auto" takes for each column the one, or none, with which earlier rows best predict later.
    window : span or list of spans, optional
        In place of `half_life`: only rows no older than this count.
    keep : bool, default True
        Whether the columns of `time` and `known_at` stay in the result.

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"shop": list("aaaa"), "day": [1, 2, 2, 3]})
    >>> encoder = cf.TargetEncoder(smooth=0, cv=cf.Past("day"))
    >>> encoder.fit_transform(X, [10.0, 20.0, 30.0, 70.0])["shop"].tolist()
    [32.5, 10.0, 10.0, 20.0]
    >>> encoder = cf.TargetEncoder(smooth=0, cv=cf.Past("day", half_life=1))
    >>> encoder.fit_transform(X, [10.0, 20.0, 30.0, 70.0])["shop"].round(9).tolist()
    [32.5, 10.0, 10.0, 22.0]
    """

    time: str
    delay: Any = None
    known_at: str | None = None
    half_life: Any = None
    window: Any = None
    keep: bool = True

    def __init__(
        self,
        time: str | int,
        delay: hints.Span | None = None,
        known_at: str | int | None = None,
        *,
        half_life: hints.Span | Sequence[hints.Span] | None = None,
        window: hints.Span | Sequence[hints.Span] | None = None,
        keep: bool = True,
    ) -> None:
        if delay is not None and known_at is not None:
            raise CatfoldError("Past takes `delay` or `known_at`, not both. Remove one.")
        if half_life is not None and window is not None:
            raise CatfoldError(
                "Past takes `half_life` or `window`, not both. Remove one, or use two encoders."
            )
        time, is_auto = (
            real_column(time, "time"),
            isinstance(half_life, str) and half_life == "auto",
        )
        vars(self).update(
            time=time,
            delay=None if delay is None else spans.checked(delay, "delay", time, zero=True),
            known_at=None if known_at is None else real_column(known_at, "known_at"),
            half_life=half_life if is_auto else _checked(half_life, "half_life", time),
            window=_checked(window, "window", time),
            keep=true_or_false(keep, "keep"),
        )

    __repr__ = without_defaults


def columns_of(past: Past) -> list[str]:
    return list(dict.fromkeys(name for name in (past.time, past.known_at) if name is not None))


def given_spans(past: Past) -> list[tuple[str, Any]]:
    """Each half-life or window, after the name of its parameter."""
    given = ((name, getattr(past, name)) for name in RECENCIES)
    listed = ((name, x if isinstance(x, tuple) else [x]) for name, x in given)
    return [(name, span) for name, own in listed for span in own if span not in (None, "auto")]


def has_durations(past: Past) -> bool:
    """Which call for dates or datetimes."""
    given = (past.delay, *(span for _, span in given_spans(past)))
    return any(isinstance(spans.length(span), timedelta) for span in given)


def recencies_of(past: Past) -> tuple[Recency, ...]:
    listed = isinstance(past.half_life or past.window, tuple)
    return tuple(
        RECENCIES[name](
            spans.in_ticks(span),
            isinstance(spans.length(span), timedelta),
            spans.label(span) if listed else "",
        )
        for name, span in given_spans(past)
    )


def _checked(given: Any, parameter: str, time: str) -> Any:
    if isinstance(given, str | bytes | Mapping) or not hasattr(given, "__len__"):
        return None if given is None else spans.checked(given, parameter, time)
    listed = tuple(spans.checked(span, parameter, time) for span in given)
    if not 0 < len(listed) == len(set(map(spans.length, listed))) <= MOST_SPANS:
        raise CatfoldError(
            f"the {parameter} for column {time!r} is {given!r}. "
            f"List 1 to {MOST_SPANS} spans, each once."
        )
    return listed
