"""Running sums in a lazy engine, over the rows of a level that are known strictly before a time.

Sums are asked for first, as expressions. Then a table for each scope, which is the column of a
key's codes, gives the columns that those read.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import narwhals.stable.v2 as nw

from catfold.backends.lazy.engine import Lazy
from catfold.backends.lazy.expressions import Functions
from catfold.errors import CatfoldError
from catfold.kernels.running import exact_parts
from catfold.sources.lazy.labels import LabelColumns
from catfold.sources.lazy.times import ASKED, KNOWN, LazyTimes
from catfold.tallies.recency import OLDEST, Decay, Recency, unaged

# Engines have no recurrence, so weights grow from the middle of the history, and must not overflow.
MOST_HALF_LIVES = 1_500
_NEVER = -1e300


@dataclass
class _Wanted:
    """For one scope: what each row brings, by the name of the result."""

    sums: dict[str, nw.Expr] = field(default_factory=dict)
    latest: dict[str, nw.Expr] = field(default_factory=dict)
    leaving: dict[Recency, set[str]] = field(default_factory=lambda: defaultdict(set))


class RunningSums:
    def __init__(self, times: LazyTimes, frame: Lazy, labels: LabelColumns) -> None:
        """`frame` has the times and the terms."""
        self.times, self.frame, self.labels = times, frame, labels
        self.wanted: dict[str, _Wanted] = defaultdict(_Wanted)
        self.steps: dict[str, nw.Expr] = {}  # columns that each may read those before it
        self.parts: dict[str, list[str]] = {}

    def sum(
        self, term: str, scope: str, whole: str, recency: Recency | None, weight: str, power: int
    ) -> nw.Expr:
        """The `term` holds the row's `weight` to this `power`. `whole` is the scope of all rows."""
        if recency is None:
            return self._running(scope, term, nw.col(term))
        tag = list(self.times.plan.recent_keys).index(recency)
        if not isinstance(recency, Decay):
            names = {f"{part}_window{tag}": part for part in self._parts(term)}
            self.wanted[scope].leaving[recency] |= {f"{scope}_{name}" for name in names}
            first, *others = (self._running(scope, x, nw.col(part)) for x, part in names.items())
            return sum(others, first)
        time, rate = self._in_half_lives(recency, power), power * math.log(2)
        total = self._running(
            scope, f"{term}_{power}_fading{tag}", nw.col(term) * (time * rate).exp()
        )
        own = Functions.where(nw.col(weight) > 0, time, _NEVER)
        newest, of_all = (self._latest(x, f"{weight}_newest{tag}", own) for x in (scope, whole))
        newest, of_all = (
            x.clip(lower_bound=-MOST_HALF_LIVES / power / 2) for x in (newest, of_all)
        )
        age: nw.Expr = time - newest - unaged(time - of_all, Functions)
        return total * (newest * -rate).exp() * (age.clip(upper_bound=OLDEST) * -rate).exp()

    def tables(self, rows: Lazy) -> dict[str, Lazy]:
        """For each scope, a row for each level and time. `rows` is `frame` with the scopes."""
        for name, step in self.steps.items():
            rows = rows.with_columns(step.alias(name))
        return {scope: self._table(rows, scope, own) for scope, own in self.wanted.items()}

    def _running(self, scope: str, name: str, term: nw.Expr) -> nw.Expr:
        self.wanted[scope].sums[f"{scope}_{name}"] = term
        return nw.col(f"{scope}_{name}")

    def _latest(self, scope: str, name: str, time: nw.Expr) -> nw.Expr:
        self.wanted[scope].latest[f"{scope}_{name}"] = time
        return nw.col(f"{scope}_{name}")

    def _in_half_lives(self, decay: Decay, power: int) -> nw.Expr:
        times, span = self.times, float(decay.span * self.times.scale.ticks)
        most = (MOST_HALF_LIVES - 2 * abs(math.frexp(self.labels.heaviest)[1] - 1)) // power
        if (length := (times.last - times.first) / span) > most:
            raise CatfoldError(
                f"the rows span {length:,.0f} half-lives, but the training rows of a lazy table "
                f"may span {max(most, 0):,}. Give a longer half_life, or collect the table first."
            )
        middle = times.first + type(times.first)((times.last - times.first) / 2)
        offset: nw.Expr = nw.col(ASKED) - middle
        return offset.cast(nw.Float64) / span

    def _parts(self, term: str) -> list[str]:
        """Rows leave a window by subtraction, which must not lose light rows beside heavy ones."""
        if term not in self.parts:
            size = nw.col(term).abs()
            facts = nw.when(size > 0).then(size).min(), size.max(), (size % 1).max()
            found = self.frame.select(**dict(zip("abc", facts, strict=True)))
            smallest, largest, fraction = self.times.engine.collect(found).to_pylist()[0].values()
            rows = 2 * self.labels.size
            self.parts[term] = [term]
            if fraction or largest * rows > 2**52:
                parts = exact_parts(nw.col(term), smallest, largest, rows, Functions, self._step)
                self.parts[term] = [self._name(part) for part in parts]
        return self.parts[term]

    def _name(self, value: nw.Expr) -> str:
        self.steps[name := f"step{len(self.steps)}"] = value
        return name

    def _step(self, value: nw.Expr) -> nw.Expr:
        return nw.col(self._name(value))

    def _table(self, rows: Lazy, scope: str, wanted: _Wanted) -> Lazy:
        """Ties share a row, and each row gets what came before it."""
        sums, latest = wanted.sums, wanted.latest
        nothing = dict.fromkeys(sums, 0.0) | dict.fromkeys(latest, _NEVER)

        def events(time: nw.Expr, brought: dict[str, nw.Expr]) -> Lazy:
            own = {x: brought.get(x, nw.lit(zero, nw.Float64)) for x, zero in nothing.items()}
            return rows.select(scope, time.alias(ASKED), **own)

        steps = [events(nw.col(KNOWN), sums | latest), events(nw.col(ASKED), {})]
        for window, names in wanted.leaving.items():
            steps.append(events(self._end(window), {name: sums[name] * -1.0 for name in names}))
        totals = [nw.col(x).sum() if x in sums else nw.col(x).max() for x in nothing]
        table = nw.concat(steps).group_by(scope, ASKED).agg(totals)
        table = table.with_columns(nw.col(*nothing).shift(1).over(scope, order_by=ASKED))
        table = table.with_columns(nw.col(x).fill_null(zero) for x, zero in nothing.items())
        running = [nw.col(x).cum_sum() if x in sums else nw.col(x).cum_max() for x in nothing]
        return table.select(scope, ASKED, *(x.over(scope, order_by=ASKED) for x in running))

    def _end(self, window: Recency) -> nw.Expr:
        """When a row leaves, in the type of the times. It must have come first."""
        span = window.span * self.times.scale.ticks
        span = min(span, self.times.last - self.times.first + 1)
        span = int(span) if isinstance(self.times.first, int) else float(span)
        return nw.max_horizontal(nw.col(ASKED) + span, KNOWN)
