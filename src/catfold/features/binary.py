"""A level's place in an order, as binary digits."""

from collections.abc import Sequence

import numpy as np

from catfold.features.field import Field
from catfold.features.order import Ordered
from catfold.features.output import Lookup, Output
from catfold.kernels.arrays import Codes, Numbers
from catfold.tallies.tallies import Tallies


class Binary(Ordered):
    """Places count from 1, so that all zeros is left for an unseen level."""

    name, encoder, unseen_words = "binary", "BinaryEncoder", ("zeros", "error")

    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        places = self.places(field, tallies)
        numbers, digits = places.lookup(field, 0.0, first=1).values, len(places).bit_length()
        return [
            Output(
                f"{field.output_name(self)}_{digit}",
                self.name,
                field.name,
                (Lookup(field.key, numbers // 2 ** (digits - 1 - digit) % 2),),
                "int8",
            )
            for digit in range(digits)
        ]

    def invert(self, field: Field, tallies: Tallies, values: Sequence[Numbers]) -> Codes:
        number = sum(
            np.where((x == 0) | (x == 1), x, np.nan) * 2**at for at, x in enumerate(values[::-1])
        )
        return self.places(field, tallies).codes(np.asarray(number) - 1)
