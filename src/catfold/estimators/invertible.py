"""Encoders whose output can be turned back into levels."""

from typing import Any

from catfold import hints
from catfold.backends.frames.inverse import inverse_transform
from catfold.estimators.base import Encoder


class InvertibleEncoder(Encoder):
    @hints.keeps_kind
    def inverse_transform(self, X: hints.Table) -> Any:
        """Find the levels behind an encoded table.

        Unseen and pooled levels come back as missing or, after `drop`, as the dropped level.

        Parameters
        ----------
        X : table
            What `transform` or `fit_transform` gave, in memory.

        Returns
        -------
        table
            The columns of the fit, in the types that they had. It is the same kind of table as
            `X`, or for a sparse matrix the kind that was fitted.
        """
        return inverse_transform(self._fitted.model, X, self._fitted.library)
