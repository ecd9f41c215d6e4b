"""A level's place in an order, as one number."""

from collections.abc import Sequence

import numpy as np

from catfold.features.field import Field
from catfold.features.order import Ordered
from catfold.features.output import Output
from catfold.kernels.arrays import Codes, Numbers
from catfold.tallies.tallies import Tallies


class Ordinal(Ordered):
    name, encoder, unseen_words = "ordinal", "OrdinalEncoder", ("auto", "error", "nan")

    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        unseen = self.unseen_or(-1.0)
        dtype = "int32" if unseen.is_integer() and abs(unseen) < 2**31 else self.dtype
        lookup = self.places(field, tallies).lookup(field, unseen)
        return [Output(field.output_name(self), self.name, field.name, (lookup,), dtype)]

    def unseen_collides(self, field: Field, tallies: Tallies) -> bool:
        code = self.unseen_or(-1.0)
        code = code if code.is_integer() else float(np.dtype(self.dtype).type(code))
        return code.is_integer() and code >= 0 and code < len(self.places(field, tallies))

    def invert(self, field: Field, tallies: Tallies, values: Sequence[Numbers]) -> Codes:
        return self.places(field, tallies).codes(values[0])
