"""A level's place in an order, as binary digits."""

from collections.abc import Sequence

import numpy as np

from catfold.features.field import Field
from catfold.features.order import LevelOrder, Ordered
from catfold.features.output import Lookup, Output
from catfold.kernels.arrays import Codes, Numbers
from catfold.tallies.tallies import Tallies


class Binary(Ordered):
    """Places count from 1, so that all zeros is left for an unseen level."""

    name, encoder, unseen_words = "binary", "BinaryEncoder", ("zeros", "error")

    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        places = self.places(field, tallies)
        numbers = places.lookup(field, 0.0, first=1).values
        return [
            Output(
                f"{field.output_name(self)}_{digit}",
                self.name,
                field.name,
                (Lookup(field.key, numbers // 2**power % 2),),
                "int8",
            )
            for digit, power in enumerate(_powers(places))
        ]

    def invert(self, field: Field, tallies: Tallies, values: Sequence[Numbers]) -> Codes:
        places = self.places(field, tallies)
        digits = zip(values, _powers(places), strict=True)
        number = sum(np.where((x == 0) | (x == 1), x, np.nan) * 2**power for x, power in digits)
        return places.codes(np.asarray(number) - 1)


def _powers(places: LevelOrder) -> list[int]:
    """The fit's digits, highest first, and then those that updates have needed."""
    fitted = places.seats.fitted.bit_length()
    return [*reversed(range(fitted)), *range(fitted, len(places).bit_length())]
