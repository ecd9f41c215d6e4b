"""What every encoder does as a scikit-learn transformer."""

from copy import copy
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from catfold.backends.frames.frames import library_of
from catfold.encoding import Encoding
from catfold.errors import CatfoldError
from catfold.estimators.containers import as_configured
from catfold.estimators.display import NotesSkipped
from catfold.estimators.fitted import Fitted
from catfold.fit import require_same_settings
from catfold.kernels.arrays import Numbers
from catfold.model.settings import ENCODERS, Settings
from catfold.routes import fit_table


# scikit-learn's own wrapping of outputs assumes that later frames have the fit's columns.
class Encoder(Fitted, NotesSkipped, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc,call-arg]
    # With metadata routing on, weights and groups are taken without being asked for.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    target_type_: str | None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from all rows. `y`, `sample_weight` and `groups` are arrays or column names."""
        model, _ = fit_table(self._settings(), X, y, sample_weight, groups, training=False)
        self._adopt(Encoding(model, library_of(X)))
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        """Fit, and encode each row from only the labels that `cv` lets it see."""
        model, result = fit_table(self._settings(), X, y, sample_weight, groups, training=True)
        self._adopt(Encoding(model, library_of(X)))
        return as_configured(self, result)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Also learn from these rows. The first call chooses the columns and the crosses."""
        settings = self._settings()
        if not hasattr(self, "encoding_"):
            model, _ = fit_table(settings, X, y, sample_weight, None, False, complete=False)
            self._adopt(Encoding(model, library_of(X)))
            return self
        require_same_settings(self.encoding_.model.settings, settings)
        self._adopt(self.encoding_.updated(X, y, sample_weight))
        return self

    def merge(self, other: "Encoder") -> Self:
        """A new encoder, as if fitted on the rows of both."""
        if not isinstance(other, Encoder):
            raise CatfoldError(
                f"an encoder cannot merge with {type(other).__name__}. "
                "Give a fitted catfold encoder."
            )
        merged = copy(self)
        merged._adopt(self._fitted.merge(other._fitted))
        return merged

    def transform(self, X: Any) -> Any:
        """Encode new rows. The result is the same kind of table as `X`."""
        return as_configured(self, self._fitted.transform(X))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Return "pandas" or "polars" frames whatever goes in, or by "default" the input's kind."""
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # the name that `clone` copies
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Numbers:
        """The columns of the result, for a table like that of the fit."""
        model = self._fitted.model
        names, inputs = model.names(model.plan.inputs), model.plan.inputs
        if input_features is not None:
            given = tuple(map(str, input_features))
            if hasattr(self, "feature_names_in_") and given != inputs:
                raise CatfoldError(
                    "input_features is not equal to feature_names_in_. Leave it out."
                )
            if len(given) != len(inputs):
                raise CatfoldError(
                    f"input_features should have length equal to the {len(inputs)} columns of the "
                    "fit."
                )
            if model.plan.positional:
                names = _renamed(names, dict(zip(inputs, given, strict=True)))
        return np.array(names, object)

    def _settings(self) -> Settings:
        kind: Any = type(self)
        name, parameters = _signature(kind)
        return Settings(name, **{parameter: getattr(self, parameter) for parameter in parameters})

    def _adopt(self, fitted: Encoding) -> None:
        """Take on a fitted encoding, and show its main facts as attributes."""
        self.encoding_ = fitted
        plan, target = fitted.model.plan, fitted.model.tallies.target
        self.n_features_in_ = len(plan.inputs)
        self.columns_ = [s.columns if s.is_cross else s.name for s in plan.fields]
        self.skipped_ = list(plan.skipped)
        self.__dict__.pop("feature_names_in_", None)
        if not plan.positional:
            self.feature_names_in_ = np.array(plan.inputs, object)
        if target is not None:
            self.target_type_ = target.kind
            self.classes_ = (
                np.array(target.classes or (0, 1)) if target.kind != "continuous" else None
            )
            self.positive_ = target.event
        elif fitted.model.settings.needs_target:
            self.target_type_ = self.classes_ = self.positive_ = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.target_tags.required = hasattr(self, "cv")
        tags.transformer_tags.preserves_dtype = []
        return tags


@cache
def _signature(kind: Any) -> tuple[str, list[str]]:
    """The catfold encoder that a class is or extends, and that encoder's parameters."""
    own = next(
        base
        for base in kind.__mro__
        if base.__name__ in ENCODERS and base.__module__.startswith("catfold.")
    )
    return own.__name__, own._get_param_names()


def _renamed(names: list[str], inputs: dict[str, str]) -> list[str]:
    """Names such as `x0_x_x1_target`, with the inputs at their start replaced."""
    renamed = []
    for name in names:
        words, at = name.split("_"), 0
        while at < len(words) and words[at] in inputs:
            words[at] = inputs[words[at]]
            at += 2 if words[at + 1 : at + 2] == ["x"] else len(words)
        renamed.append("_".join(words))
    return renamed
