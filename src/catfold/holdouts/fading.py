"""Sums over the earlier rows of each row's level, in which a row fades by its age.

A level's sum is kept as of its newest row so far, and fades from there. No weight ever grows, so
the length of the history costs no precision.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from catfold.holdouts.earlier import EarlierRows, Lineup, ascending
from catfold.kernels.arrays import Codes, Floats, Numbers, empty, gather
from catfold.kernels.cells import read_cells
from catfold.kernels.running import Recurrence, laid_out, laid_out_at
from catfold.tallies.recency import OLDEST, held_age


class Fading:
    """One half-life, over the rows that have `weight`. Arrays are in the order of `earlier`."""

    def __init__(self, earlier: EarlierRows, span: int | float, weight: Floats | None) -> None:
        assert earlier.moments
        moments, asked = earlier.moments, earlier.moments.asked
        self.times = (asked - asked[len(asked) // 2]) / float(span * moments.scale.ticks)
        # Each row's place in order of time, unless the last to be known is always the newest.
        self.places: Codes | None = None
        self.ascending = self.times
        if not (moments.in_step and (weight is None or weight.all())):
            self.places = np.arange(len(asked))
            if (order := ascending(asked)) is not None:
                self.places[order], self.ascending = self.places.copy(), self.times[order]
            self.places *= weight is None or earlier.ordered(weight) > 0
        whole = earlier.lineup(None)
        ages = (self.times - self._newest(whole, self.times)[whole.stop - 1]) * (whole.stop > 0)
        self.least_ages = ages if ages.max() > OLDEST else None

    def _newest(self, lineup: Lineup, times: Floats) -> Floats:
        """The time of the newest row of the level, up to each place."""
        if self.places is None:
            return times
        keys = lineup.codes << 32 | gather(self.places, lineup.ranks)
        return gather(self.ascending, np.maximum.accumulate(keys) & 0xFFFFFFFF)

    def adders(self, lineup: Lineup) -> Callable[[int], Callable[[Numbers | None], Floats]]:
        """For terms whose weights are raised to a power: 1, or 2 for the uneven ones."""
        size, times = len(self.times), read_cells(self.times, None, lineup.ranks)
        newest = self._newest(lineup, times)
        lags = None if newest is times else laid_out(np.minimum(times - newest, 0))
        kept = empty(size)
        np.subtract(newest[:-1], newest[1:], out=kept[1:])
        kept[lineup.firsts] = 0
        np.exp2(np.maximum(kept, -1_000, out=kept), out=kept)[lineup.firsts] = 0
        last = lineup.stop - 1
        ages = np.subtract(times, read_cells(newest, None, last), out=empty(size))
        if self.least_ages is not None or ages.max() > OLDEST:
            least = 0.0 if self.least_ages is None else gather(self.least_ages, lineup.ranks)
            ages = held_age(ages, least)
        blind = lineup.stop == lineup.start
        ages[blind] = last[blind] = 0
        fades = np.exp2(np.negative(ages, out=ages), out=ages)
        fades[blind] = 0
        rows, last, kept = laid_out(lineup.rows), laid_out_at(last, size), laid_out(kept)

        @cache
        def adder(power: int) -> Callable[[Numbers | None], Floats]:
            recurrence = Recurrence(kept if power == 1 else kept**power)
            late = None if lags is None else np.exp2(lags * power)

            def add(term: Numbers | None) -> Floats:
                terms = empty(rows.shape)
                terms.ravel()[:] = 1 if term is None else gather(term, rows.ravel())
                if late is not None:
                    terms *= late
                seen = read_cells(recurrence.solve(terms).ravel(), None, last)
                seen *= fades if power == 1 else fades**power
                return read_cells(seen, None, lineup.places)[None]

            return add

        return adder
