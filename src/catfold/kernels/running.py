"""Running sums that keep their precision, however the terms differ in size."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from catfold.kernels.arrays import Codes, Floats, Numbers, empty

_KEPT_BITS = 44  # of the smallest term, at least
_STEPS = 32


def exact_parts(
    terms: Any,
    smallest: float,
    largest: float,
    rows: int,
    xp: Any = np,
    hold: Callable[[Any], Any] = lambda rest: rest,
) -> list[Any]:
    """Parts that add up to the terms, and whose own sums and differences are never rounded.

    Each holds multiples of one power of two. The bounds are on the terms' sizes, zeros aside.
    An engine must `hold` each step in a column, or its expressions would double at each.
    """
    bits, top = 52 - rows.bit_length(), math.frexp(largest)[1]
    bottom, parts = math.frexp(smallest)[1] - _KEPT_BITS, list[Any]()
    for power in range(top - bits, bottom - bits, -bits):
        terms = hold(terms - parts[-1]) if parts else terms
        grain = math.ldexp(1.0, max(power, -1074))
        parts.append(xp.floor(terms / grain + 0.5) * grain)
    return parts


def split_exactly(terms: Floats) -> list[Numbers]:
    """`exact_parts`. Small whole numbers are exact as they are, and quicker to read as bytes."""
    with np.errstate(invalid="ignore"):
        small = terms.astype(np.int8)
    if np.array_equal(small, terms):
        return [small]
    sizes = np.abs(terms)
    smallest = float(sizes.min(where=sizes > 0, initial=np.inf))
    first, *others = exact_parts(terms, smallest, float(sizes.max()), len(terms))
    return [first, *(part for part in others if part.any())]


class Recurrence:
    """Solves `total[i] = kept[i] * total[i - 1] + term[i]`, which never subtracts.

    The sequence is cut into short runs, laid side by side, so that one array step serves them all.
    What each run takes over from those before it is the same problem again, but shorter.
    """

    def __init__(self, kept: Floats) -> None:
        """`kept` is `laid_out`, as the terms and the totals are."""
        self.kept, self.carried = kept, empty(kept.shape)
        self.carried[0] = kept[0]
        for step in range(1, _STEPS):
            np.multiply(self.carried[step - 1], kept[step], out=self.carried[step])
        self.between = Recurrence(laid_out(self.carried[-1])) if kept.shape[1] > 1 else None

    def solve(self, terms: Floats) -> Floats:
        """In place."""
        spare = np.empty(terms.shape[1])
        for step in range(1, _STEPS):
            terms[step] += np.multiply(terms[step - 1], self.kept[step], out=spare)
        if self.between:
            ends = self.between.solve(laid_out(terms[-1])).T.ravel()[: len(spare) - 1]
            for step in range(_STEPS):
                terms[step, 1:] += np.multiply(ends, self.carried[step, 1:], out=spare[1:])
        return terms


def laid_out(values: Numbers) -> Numbers:
    """A sequence as (steps, runs), with zeros after its end."""
    full, rest = divmod(len(values), _STEPS)
    result = empty((_STEPS, full + bool(rest)), values.dtype)
    runs = values[: full * _STEPS].reshape(full, _STEPS)
    for start in range(0, full, 1_024):  # in pieces that stay in the cache
        result[:, start : min(start + 1_024, full)] = runs[start : start + 1_024].T
    result[:, full:] = 0
    result[:rest, full:] = values[full * _STEPS :, None]
    return result


def laid_out_at(places: Codes, size: int) -> Codes:
    """Where `laid_out` puts these places of a sequence of that size, once flattened."""
    flat: Codes = (places & (_STEPS - 1)) * -(-size // _STEPS) + places // _STEPS
    return flat
