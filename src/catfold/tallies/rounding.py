"""Adding and subtracting tallies without losing the small beside the huge.

A sum is two floats: the one that features read, and what rounding took off it. So a batch that is
taken away again leaves exactly what was there. Rows that were added up in another order, or among
others, leave a doubt, which is kept too.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from catfold.kernels.arrays import Codes, Floats, Key
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import UNEVEN, Counts, Named, Tally, from_named, named
from catfold.tallies.target import Target

LOW, DOUBT = "low_", "doubt_"
_EPSILON = float(np.finfo(float).eps)
_WHOLE = 2.0**44  # below which a fraction would show, so a whole sum is one of whole numbers


@dataclass(frozen=True)
class Form:
    """What two sets of sums must share to be added."""

    target: Target | None
    unit: float | None  # None if all rows count alike
    size: int

    @classmethod
    def of(cls, key: Key, both: Tallies) -> Form:
        tally = both.labelled.get(key)
        unit = tally.unit if tally and tally.uneven else None
        return cls(both.target, unit, both.vocabulary.size(key))

    def arrays(self, counts: Counts, tally: Tally | None, target: Target | None) -> Named:
        """From sums that were taken under `target`."""
        if self.target is None:
            return named(counts, None)
        if tally is None or target is None:
            zeros = np.zeros((len(self.target.reported), 1, self.size))
            tally, target = Tally(zeros[0], zeros, zeros), self.target
        tally = tally.retarget(target, self.target)
        uneven = None if self.unit is None else tally.uneven_in(self.unit)
        arrays = named(counts, replace(tally, uneven=uneven))
        are_own = self.target.kind == "continuous"
        return {name: x for name, x in arrays.items() if are_own or "squares" not in name}


@dataclass(frozen=True)
class Sums:
    """One key's arrays, under the names of `named`."""

    form: Form
    high: Named
    low: Named
    doubt: Named  # about how far `high + low` may be off

    @classmethod
    def of(cls, tallies: Tallies, key: Key, form: Form, codes: Codes | None = None) -> Sums:
        """`codes` are those of its levels in `form`, unless they come first there."""
        counts = tallies.counts.get(key) or Counts(np.zeros(0), np.zeros(0))
        tally, carried = tallies.labelled.get(key), tallies.rounding.get(key, {})
        own = named(counts, tally)

        def moved[Part: (Counts, Tally)](part: Part) -> Part:
            return part.padded(form.size) if codes is None else part.regroup(codes, form.size)

        def in_form(arrays: Named) -> Named:
            counts, sums = from_named(arrays, tally.unit if tally else 1.0)
            return form.arrays(moved(counts), sums and moved(sums), tallies.target)

        def beside(prefix: str) -> Named:
            if not any(name.startswith(prefix) for name in carried):
                return {name: np.broadcast_to(0.0, x.shape) for name, x in high.items()}
            shared = tallies.target and tallies.target.kind != "continuous"
            names = (name for name in own if not (shared and "squares" in name))
            return in_form({x: carried.get(prefix + x, np.zeros_like(own[x])) for x in names})

        high = in_form(own)
        doubt = {name: abs(x) for name, x in beside(DOUBT).items()}
        if tally and tallies.target and form.target and tallies.target.center != form.target.center:
            # Squares keep only the digits that they had around their own centre.
            unmoved = form.arrays(moved(counts), moved(tally), form.target)
            doubt |= {x: doubt[x] + 4 * _EPSILON * unmoved[x] for x in doubt if "squares" in x}
        return cls(form, high, beside(LOW), doubt)

    def plus(self, other: Sums, sign: int = 1) -> Sums:
        """Of `other`, the rounding is not carried."""
        high, low, doubt = {}, {}, {}
        for name, ours in self.high.items():
            total, error = _two_sum(ours, sign * other.high[name])
            error, lost = _two_sum(error, self.low[name])
            high[name], low[name] = _two_sum(total, error)
            doubt[name] = abs(self.doubt[name] + other.doubt[name]) + abs(lost)
        return Sums(self.form, high, low, doubt)

    def doubted(self, held: Sums, rows: int) -> Sums:
        """These sums of so many `rows`, which came into `held` with some other rounding."""
        share = _EPSILON * (2 + np.sqrt(np.minimum(held.high["rows"], rows)))

        def doubt(name: str) -> Floats:
            unit = self.form.unit if self.form.unit and name.startswith(UNEVEN) else 1.0
            with np.errstate(over="ignore"):
                both = np.array([self.high[name], held.high[name]]) * unit
            whole = ((both == np.trunc(both)) & (abs(both) < _WHOLE)).all(axis=0)
            return np.where(whole, 0.0, share * abs(self.high[name]))

        return replace(self, doubt={name: x + doubt(name) for name, x in self.doubt.items()})

    def as_added(self) -> Sums:
        """These very sums came in before, so their doubt goes out with them."""
        return replace(self, doubt={name: -x for name, x in self.doubt.items()})


def with_sums(tallies: Tallies, sums: Mapping[Key, Sums]) -> Tallies:
    counts, labelled, rounding = {}, dict[Key, Tally](), {}
    for key, own in sums.items():
        counts[key], tally = from_named(own.high, own.form.unit or 1.0)
        labelled |= {key: tally} if tally else {}
        parts = {LOW: own.low, DOUBT: own.doubt}.items()
        rounding[key] = {at + name: x for at, part in parts for name, x in part.items() if x.any()}
    return replace(tallies, counts=counts, labelled=labelled, rounding=rounding)


def _two_sum(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The rounded sum, and exactly what it lacks."""
    total = left + right
    part = total - left
    return total, (left - (total - part)) + (right - part)
