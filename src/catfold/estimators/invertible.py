"""Encoders whose output can be turned back into levels."""

from typing import Any

from catfold.backends.frames.inverse import inverse_transform
from catfold.estimators.base import Encoder


class InvertibleEncoder(Encoder):
    def inverse_transform(self, X: Any) -> Any:
        """The levels behind an encoded table. Unseen and pooled levels come back as missing."""
        return inverse_transform(self._fitted.model, X, self._fitted.library)
