"""Spark has no `fit_transform`, so `transform` must know the training rows when they come.

They are known by their content. Spark's own comparison of queries fails after most of its
stages, and holds for a table that has since been rewritten.
"""

import traceback
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from catfold import routes
from catfold.encoding import Encoding
from catfold.errors import CatfoldError, LeakageWarning, warn
from catfold.estimators.base import Encoder
from catfold.features.feature import Need
from catfold.features.field import Field
from catfold.model.model import Model, names_in
from catfold.model.overlap import KEPT_ROWS, LevelCounts
from catfold.model.plan import reserved_columns
from catfold.spark.census import Census

# The result of a fit, for as long as its table is in use. A model holds no frame, so it pickles.
_CROSS_FITTED = WeakKeyDictionary[Encoding, WeakKeyDictionary[Any, Any]]()
_LEAKS = (
    "this stage was given rows that it learned from and cannot cross-fit them, so each value "
    "would include its row's own label. Put the estimator in the Pipeline, with folds or Past as "
    "its cv, so that it is fitted on exactly the rows that the next stage is."
)


@dataclass(frozen=True)
class Trained:
    encoder: Encoder
    digests: tuple[str, ...] = ()  # of the training rows, if a stage learned from their labels
    census: Census | None = None  # it tells of single rows, so it is not saved

    @classmethod
    def on(cls, rows: Any, encoder: Encoder, label: str | None, weight: str | None) -> Trained:
        result = encoder._fit(rows, label, weight, None, training=True)
        encoding = encoder.encoding_
        if Need.LABELS not in encoding.model.plan.needs:
            return cls(encoder)
        share = KEPT_ROWS / max(rows.count(), 1)
        census = Census.of(rows, *_columns_of(encoding), share=share)
        if encoding.model.plan.holds_out:
            _CROSS_FITTED[encoding] = WeakKeyDictionary({rows: result})
        return cls(encoder, tuple(census.digests), census)

    @property
    def encoding(self) -> Encoding:
        return self.encoder._fitted

    def encode(self, rows: Any) -> Any:
        """Cross-fitted if these are the training rows, and else with what all of those taught."""
        model, plan = self.encoding.model, self.encoding.model.plan
        if (result := _CROSS_FITTED.get(self.encoding, WeakKeyDictionary()).get(rows)) is not None:
            return result
        in_fit = _is_fitting_pipeline()
        may_train = in_fit or (plan.holds_out and plan.target in rows.columns)
        if may_train and Need.LABELS in plan.needs and not rows.isStreaming:
            census = self._census_of(rows)
            digests = tuple(census.digests) if census else ()
            if plan.holds_out and digests and digests == self.digests:
                # A model keeps no fold tables, and the same rows and seed give them again.
                again = copy(self.encoder)
                result = again._fit(rows, plan.target, plan.weight, None, training=True)
                if names_in(again.encoding_.model.outputs) == names_in(model.outputs):
                    return result
            same_labels = digests and digests[-1] == self.digests[-1]
            if same_labels or self._overlaps(rows, census):
                if in_fit:
                    raise CatfoldError(_LEAKS)
                warn(_LEAKS, LeakageWarning)
        return self.encoding.transform(rows)

    def _census_of(self, rows: Any) -> Census | None:
        choices = [names for names in _columns_of(self.encoding) if {*names} <= {*rows.columns}]
        if not (self.digests and choices):
            return None
        return Census.of(rows, *choices, share=self.census.share if self.census else 0.0)

    def _overlaps(self, rows: Any, census: Census | None) -> bool:
        if self.census and census:
            if self.census.has_labels_of(census):
                return True
            if len(census.digests) == len(self.digests):
                return self.census.has_rows_of(census)
        return _has_training_counts(self.encoding.model, rows)


def _columns_of(encoding: Encoding) -> tuple[list[str], list[str]]:
    """All that the fit read; and the label and levels, which leak under any ids and weights."""
    plan = encoding.model.plan
    reserved = reserved_columns(encoding.settings.holdout, plan.target, plan.weight)
    return [*reserved, *plan.columns_read], [str(plan.target), *plan.columns_read]


def _has_training_counts(model: Model, rows: Any) -> bool:
    """Finds most of the training rows, or all among others, wherever the fit took place."""
    check, plan = LevelCounts(model.tallies.counts), model.plan
    key, size = check.key, model.tallies.vocabulary.size(check.key)
    weight = plan.weight if plan.weight in rows.columns else None
    with suppress(CatfoldError):  # as for too many levels. `transform` reports what concerns it
        new = routes.tallies_of(plan.only([Field(key, key)]), rows, None, weight)
        vocabulary, codes = model.tallies.vocabulary.merge(new.vocabulary)
        now = new.counts[key].regroup(codes[key], vocabulary.size(key)).rows
        check.now = np.append(now[size:].sum(), now[:size])
    return check.are_training_rows()


def _is_fitting_pipeline() -> bool:
    return any(
        frame.f_code.co_name == "_fit" and frame.f_globals.get("__name__") == "pyspark.ml.pipeline"
        for frame, _ in traceback.walk_stack(None)
    )
