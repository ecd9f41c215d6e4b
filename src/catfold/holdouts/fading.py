"""Sums over the earlier rows of each row's level, in which a row fades by its age.

A level's sum is kept as of its newest row so far, and fades from there. No weight ever grows, so
the length of the history costs no precision.
"""

import numpy as np

from catfold.holdouts.earlier import NO_FLOATS, EarlierRows, ascending
from catfold.holdouts.lineup import Adder, Lineup
from catfold.kernels.arrays import Codes, Floats, Numbers, empty, gather
from catfold.kernels.compiled import switch
from catfold.kernels.running import Recurrence, laid_out, laid_out_at
from catfold.tallies.recency import OLDEST, unaged


class Fading:
    """One half-life, over the rows that have `weight`. Arrays are in the order of `earlier`."""

    def __init__(self, earlier: EarlierRows, span: int | float, weight: Floats | None) -> None:
        assert earlier.moments
        moments, asked, horizon = earlier.moments, earlier.moments.asked, earlier.horizon
        self.earlier, self.weight = earlier, None if weight is None or weight.all() else weight
        self.times = (asked - asked[len(asked) // 2]) / float(span * moments.scale.ticks)
        self.in_step = moments.in_step and self.weight is None  # the last row is then the newest
        newest = self.times
        if not self.in_step:
            counted = True if self.weight is None else self.weight > 0
            newest = np.maximum.accumulate(np.where(counted, newest, newest.min()))
        self.now = self.times - unaged(self.times - gather(newest, horizon - 1)) * (horizon > 0)

    def adder(self, lineup: Lineup, power: int) -> Adder:
        """For terms whose weights are raised to that power."""
        if switch.is_on():
            weight = NO_FLOATS if self.weight is None else self.weight
            return self.earlier.sweep("fading", lineup, self.times, self.now, weight, OLDEST, power)
        rows, size = lineup.line[0], len(self.times)
        times = gather(self.times, rows)
        newest = times if self.in_step else self._newest(lineup)
        late = None if self.in_step else laid_out(_halved(newest - times, power, 1_100))
        kept = _halved(np.diff(newest, prepend=0), power, 1_100)
        kept[lineup.firsts] = 0
        last, sees = lineup.stop - 1, lineup.stop > lineup.start
        fades = _halved(gather(self.now, rows) - gather(newest, last), power, OLDEST) * sees
        rows, last = laid_out(rows), laid_out_at(last * sees, size)
        recurrence = Recurrence(laid_out(kept))

        def add(term: Numbers | None) -> Floats:
            terms = empty(rows.shape)
            terms.ravel()[:] = 1 if term is None else gather(term, rows.ravel())
            if late is not None:
                terms *= late
            seen = gather(recurrence.solve(terms).ravel(), last)
            seen *= fades
            return gather(seen, lineup.places)[None]

        return add

    def _newest(self, lineup: Lineup) -> Floats:
        """The time of the level's newest row that has weight, up to each place."""
        (rows, codes), order = lineup.line, ascending(self.times)
        ranks: Codes = np.arange(len(rows))
        if order is not None:
            ranks[order] = ranks.copy()
        ranks *= self.weight is None or self.weight > 0
        highest = np.maximum.accumulate(codes << 32 | gather(ranks, rows)) & 0xFFFFFFFF
        return gather(self.times if order is None else self.times[order], highest)


def _halved(ages: Floats, power: int, oldest: float) -> Floats:
    """In place."""
    np.clip(ages, 0, oldest, out=ages)
    ages *= -power
    return np.exp2(ages, out=ages)
