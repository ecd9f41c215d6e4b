"""Which shifts fail: those both real and large. `benchmarks/drift.py` measures the thresholds."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from catfold.errors import CatfoldError
from catfold.insight.means import MeansShift
from catfold.insight.shift import FALSE_ALARMS, FULL_DAY, Shift

LEVELS, MEANS = 0.25, 0.3
UNSEEN_LEVELS = "unseen levels"
LEAST_LOST = 20  # rows; a lopsided column is often constant over fewer


@dataclass(frozen=True)
class Gate:
    """Its methods say why a column fails, or nothing if it passes."""

    levels: float = LEVELS
    means: float = MEANS

    @classmethod
    def above(cls, size: Any, parameter: str = "fail_above") -> Gate:
        if size is None:
            return cls()
        if isinstance(size, bool) or not isinstance(size, Real) or not 0 <= float(size) <= 1:
            raise CatfoldError(
                f"{parameter} is {size!r}, but a shift is a share. "
                "Give a number from 0 to 1, such as 0.1 for a tenth of the rows."
            )
        return cls(float(size), float(size))

    def fault_in_levels(self, shift: Shift) -> str:
        if shift.p_value >= FALSE_ALARMS:
            return ""
        large, mixed = shift.size > self.levels, _is_large(shift.size, shift.rows, self.levels)
        # A new mix is blamed on unseen or missing rows only if they are much of it.
        least = max(self.levels, shift.size / 2 if mixed else 0.0)
        # A lopsided column has too few rows to move for any shift to be large.
        collapsed = shift.lost > LEAST_LOST and self.levels <= LEVELS
        faults = {
            "missing values": large and shift.missing.excess > least,
            UNSEEN_LEVELS: large and shift.unseen.excess > least,
            "constant": collapsed or (large and shift.lost > 0),
            "new mix": mixed,
        }
        return next((fault for fault, found in faults.items() if found), "")

    def fault_in_means(self, shift: MeansShift) -> str:
        if shift.p_value >= FALSE_ALARMS:
            return ""
        if shift.lost > LEAST_LOST and self.means <= MEANS:
            return "labels lost"
        # Likewise, most effects are too weak for even their reversal to be large.
        if shift.reversal < FALSE_ALARMS and 2 * shift.rows >= FULL_DAY and self.means <= MEANS:
            return "means reversed"
        return "means moved" if _is_large(shift.size, shift.rows, self.means) else ""


def _is_large(size: float, rows: float, threshold: float) -> bool:
    return size * min(rows / FULL_DAY, 1) > threshold or not threshold
