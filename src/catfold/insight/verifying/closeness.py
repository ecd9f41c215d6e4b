"""When production's number counts as the encoder's."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catfold.features.feature import Need
from catfold.features.output import Output
from catfold.features.registry import FEATURES
from catfold.kernels.arrays import Floats, Mask, to_arrow, to_numpy

LAST_BITS, FLOAT32 = 1e-12, 1e-6  # relative to the value
SPREAD = 1e-3  # of the output's range, which catches a wrong level among values far from zero


@dataclass(frozen=True)
class Closeness:
    exact: bool  # for codes and indicators
    tolerance: float | None
    least_size: float  # a sum near zero is only as precise as its terms
    most: float

    @classmethod
    def of(cls, output: Output, tolerance: float | None) -> Closeness:
        tables = [x.values[np.isfinite(x.values)] for x in output.lookups]
        values = np.concatenate(tables)
        terms = sum(np.abs(table).max(initial=0) for table in tables) if output.is_sum else 0
        spread = np.ptp(values) if len(values) and output.dtype == "float64" else 0
        feature = FEATURES.get(output.feature)  # codes are floats if an unseen level is NaN
        are_codes = feature is not None and Need.ORDER in feature().needs
        exact = are_codes or np.dtype(output.dtype).kind != "f"
        return cls(exact, tolerance, float(terms), float(SPREAD * spread) or np.inf)

    def allowed(self, expected: Floats) -> Floats:
        if self.exact:
            return np.zeros_like(expected)
        size = np.maximum(np.abs(np.nan_to_num(expected, posinf=0, neginf=0)), self.least_size)
        if self.tolerance is not None:
            return self.tolerance * np.maximum(size, 1)
        return np.maximum(LAST_BITS * size, np.minimum(FLOAT32 * size, self.most))

    def agree(self, got: Floats, expected: Floats) -> Mask:
        """NaN stands for null too, and agrees only with itself."""
        same: Mask = (got == expected) | (np.isnan(got) & np.isnan(expected))
        if not (self.exact or same.all()):
            same |= np.abs(got - expected) <= self.allowed(expected)
            if self.tolerance is None:
                same[~same] = are_float32_of(got[~same], expected[~same])
        return same


def are_float32_of(got: Floats, values: Floats) -> Mask:
    """Whether they were stored as float32, and then maybe printed and read again."""
    narrow = values.astype(np.float32)
    rows = np.flatnonzero((got.astype(np.float32) == narrow) & np.isfinite(narrow))
    printed = to_numpy(to_arrow(narrow[rows]).cast(pa.string()).cast(pa.float64()))
    found = np.zeros(len(got), np.bool_)
    found[rows] = (got[rows] == narrow[rows]) | np.isclose(got[rows], printed, LAST_BITS, 0)
    return found
