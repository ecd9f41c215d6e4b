"""One key's sums less those of some rows, if they can have been learned and enough digits stay."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from catfold.errors import CatfoldError
from catfold.kernels.arrays import TINY, Floats, Mask
from catfold.tallies.rounding import Sums
from catfold.tallies.tally import UNEVEN, Named, unit_for

PRECISION = 1e-6  # that every sum must keep
_SURELY = 100  # times the doubt, which is only typical

type Refuse = Callable[[Mask, str], None]  # the levels, if any, and what is wrong with them


def subtracted(held: Sums, removed: Sums, refuse: Refuse, column: str) -> Sums:
    left = held.plus(removed, -1)
    sums, doubt = left.high, left.doubt
    slack = {name: _SURELY * doubt[name] + 1e-12 * abs(x) for name, x in sums.items()}
    refuse(sums["rows"] < -slack["rows"], "more rows")
    empty = sums["rows"] <= slack["rows"]
    weight = sums["row_weight"]
    odd = (weight < -slack["row_weight"]) | (empty & (weight > slack["row_weight"]))
    refuse(odd, "other weights")
    needed = {"rows": np.maximum(sums["rows"], 1e3), "row_weight": np.where(empty, np.inf, weight)}
    unlabelled = empty
    if target := left.form.target:
        unlabelled = empty | (sums["weight"][0] <= slack["weight"][0])
        _check_labels(left, removed, slack, unlabelled, refuse)
        needed["weight"] = needed["row_weight"]
        for at in ("", UNEVEN) if left.form.unit else ("",):
            own = np.where(unlabelled, 0.0, sums[f"{at}weight"])
            needed.setdefault(f"{at}weight", np.where(unlabelled, np.inf, own))
            if target.kind == "continuous":  # a level's labels may all be near 0
                squares = np.where(unlabelled, 0.0, sums[f"{at}squares"])
                typical = own * (squares.sum() / (own.sum() + TINY))
                needed[f"{at}squares"] = np.where(unlabelled, np.inf, np.maximum(squares, typical))
    if any((doubt[name] > PRECISION * size).any() for name, size in needed.items()):
        raise lost_in_rounding(column)

    def cleared(arrays: Named) -> Named:
        masks = {"rows": empty, "row_weight": empty}
        return {x: np.where(masks.get(x, unlabelled), 0.0, array) for x, array in arrays.items()}

    left = Sums(left.form, cleared(sums), cleared(left.low), cleared(doubt))
    return _in_own_unit(_snapped(left) if target and target.kind != "continuous" else left)


def lost_in_rounding(column: str) -> CatfoldError:
    return CatfoldError(
        f"in column {column!r}, these rows' labels or weights are so much larger than the others' "
        "that what is left was lost in rounding. If they came in an update, give that whole batch, "
        "in the same order. Else fit again without them."
    )


def _check_labels(
    left: Sums, removed: Sums, slack: Named, unlabelled: Mask, refuse: Refuse
) -> None:
    assert left.form.target
    weight, sums, spare = left.high["weight"], left.high["sums"], slack["weight"]
    refuse(weight[0] < -spare[0], "more labelled rows")
    most = left.high["row_weight"] * (1 + 1e-9) + slack["row_weight"] + spare[0]
    refuse(weight[0] > most, "more rows without a label")
    if left.form.target.kind != "continuous":
        room = slack["sums"] + spare + 1e-9 * weight
        refuse(((sums < -room) | (sums > weight + room)).any(axis=(0, 1)), "more rows of a class")
        return
    squares = left.high["squares"]
    # Another centre or order of rows leaves its own rounding in the sums of labels.
    inexact = removed.doubt["squares"] + removed.doubt["weight"] + removed.doubt["sums"] > 0
    room = slack["squares"] + 1e-9 * (abs(squares) + inexact * removed.high["squares"])
    explained = sums * (sums / np.where(unlabelled, np.inf, weight))
    odd = (squares - explained < -room) | (unlabelled & (squares > room))
    refuse(odd[0, 0], "other labels")


def _snapped(left: Sums) -> Sums:
    """So that a class with no rows has exactly none."""
    high, low, doubt = dict(left.high), dict(left.low), left.doubt
    others = (high["weight"] - high["sums"]) + (low["weight"] - low["sums"])
    none = high["sums"] <= _SURELY * doubt["sums"]
    every = others <= _SURELY * (doubt["sums"] + doubt["weight"])
    for part, at in product((high, low), ("", UNEVEN) if left.form.unit else ("",)):
        part[f"{at}sums"] = np.select([none, every], [0.0, part[f"{at}weight"]], part[f"{at}sums"])
    return replace(left, high=high, low=low)


def _in_own_unit(left: Sums) -> Sums:
    """As if the weights that are gone had never set the unit, or made the rows uneven."""
    if (unit := left.form.unit) is None:
        return left
    typical: Floats = left.high[f"{UNEVEN}weight"] / (left.high["weight"] + TINY) * unit
    typical = typical[left.high["weight"] > 0]
    if not typical.all():
        return left
    even = np.array_equal(left.high["weight"], np.rint(left.high["weight"])) and all(
        np.allclose(x * unit, left.high[name.removeprefix(UNEVEN)], rtol=1e-12, atol=0)
        for name, x in left.high.items()
        if name.startswith(UNEVEN)
    )
    own = None if even else unit_for(typical.max())

    def moved(arrays: Named) -> Named:
        plain = {name: x for name, x in arrays.items() if not name.startswith(UNEVEN)}
        return {name: x * (unit / own) for name, x in arrays.items()} | plain if own else plain

    return Sums(replace(left.form, unit=own), moved(left.high), moved(left.low), moved(left.doubt))
