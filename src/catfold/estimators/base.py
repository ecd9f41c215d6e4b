"""What every encoder does as a scikit-learn transformer."""

from collections.abc import Hashable, Iterable
from copy import copy, deepcopy
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, overload

import numpy as np
from numpy.typing import NDArray

from catfold import hints
from catfold.backends.frames.frames import library_of
from catfold.encoding import Encoding
from catfold.errors import CatfoldError
from catfold.estimators.containers import as_configured
from catfold.estimators.display import NotesSkipped
from catfold.estimators.fitted import Fitted
from catfold.features.feature import Need
from catfold.model.settings import Settings
from catfold.publishing import documented
from catfold.routes import fit_table
from catfold.saving.pickles import packed, unpacked

if TYPE_CHECKING:
    # scikit-learn has no types, and an untyped base would allow any attribute.
    class Transformer:
        def get_params(self, deep: bool = True) -> dict[str, Any]: ...
        def set_params(self, **params: Any) -> Self: ...
        def set_fit_request(self, **requests: bool | str | None) -> Self: ...
        def set_partial_fit_request(self, **requests: bool | str | None) -> Self: ...
        def get_metadata_routing(self) -> Any: ...
        def __sklearn_tags__(self) -> Any: ...
else:
    from sklearn.base import BaseEstimator, TransformerMixin

    class Transformer(TransformerMixin, BaseEstimator): ...


# scikit-learn's own wrapping of outputs assumes that later frames have the fit's columns.
class Encoder(Fitted, NotesSkipped, Transformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    # With metadata routing on, weights and groups are taken without being asked for.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    columns_: list[str | tuple[str, ...]]
    skipped_: list[str]
    n_features_in_: int
    feature_names_in_: NDArray[Any]
    target_type_: Literal["continuous", "binary", "multiclass"] | None
    classes_: NDArray[Any] | None
    positive_: Any
    half_life_: dict[str, Any]

    _as_configured = as_configured

    @documented
    def fit(
        self,
        X: hints.Table,
        y: hints.Vector = None,
        sample_weight: hints.Vector = None,
        groups: hints.Vector = None,
    ) -> Self:
        """Learn from all rows, to encode new ones. For training rows, use `fit_transform`.

        Parameters
        ----------
        {X, y, sample_weight, groups}

        Returns
        -------
        self
            The fitted encoder.
        """
        self._fit(X, y, sample_weight, groups, training=False)
        return self

    @hints.keeps_kind
    @documented
    def fit_transform(
        self,
        X: hints.Table,
        y: hints.Vector = None,
        sample_weight: hints.Vector = None,
        groups: hints.Vector = None,
    ) -> Any:
        """Fit, and encode each row from only the labels that `cv` lets it see.

        With a target, this differs from `fit` and then `transform`, which leaks each row's label.

        Parameters
        ----------
        {X, y, sample_weight, groups}

        Returns
        -------
        {encoded}
        """
        return self._as_configured(self._fit(X, y, sample_weight, groups, training=True))

    @documented
    def partial_fit(
        self,
        X: hints.Table,
        y: hints.Vector = None,
        sample_weight: hints.Vector = None,
        *,
        allow_repeat: bool = False,
    ) -> Self:
        """Also learn from these rows, which may bring new levels.

        The first call chooses the columns and the crosses, and fits any joint effects. Codes and
        indicators keep their places, and new ones come last. Quantiles cannot be updated.

        Parameters
        ----------
        {X, y, sample_weight}
        allow_repeat : bool, default False
            Count rows again that were learned before. By default they are refused.

        Returns
        -------
        self
            The encoder, fitted on all rows so far.
        """
        if hasattr(self, "encoding_"):
            self.encoding_.settings.require_same(self._settings().checked())
            self._adopt(self.encoding_.updated(X, y, sample_weight, allow_repeat=allow_repeat))
        else:
            self._fit(X, y, sample_weight, None, training=False, complete=False)
        return self

    @documented
    def forget(
        self, X: hints.Table, y: hints.Vector = None, sample_weight: hints.Vector = None
    ) -> Self:
        """Take back rows of the fit or of an update, given as they were learned.

        A level with no rows left is erased, and the others keep their codes. Rows that cannot have
        been learned are refused.

        Parameters
        ----------
        {X, y, sample_weight}

        Returns
        -------
        self
            The encoder, fitted on the other rows.
        """
        self._fitted.settings.require_same(self._settings().checked())
        self._adopt(self._fitted.without(X, y, sample_weight))
        return self

    def merge(self, other: Encoder, *, allow_repeat: bool = False) -> Self:
        """Make a new encoder, of the rows of both.

        Parameters
        ----------
        other : encoder
            A fitted one of the same class, columns, crosses and parameters; the holdout may differ.
        allow_repeat : bool, default False
            Count rows again that were learned before. By default they are refused.

        Returns
        -------
        encoder
            As if fitted on all the rows, but with this one's codes and joint effects.
        """
        if not isinstance(other, Encoder):
            raise CatfoldError(
                f"an encoder cannot merge with {type(other).__name__}. "
                "Give a fitted catfold encoder."
            )
        merged = copy(self)
        merged._adopt(self._fitted.merge(other._fitted, allow_repeat=allow_repeat))
        return merged

    @overload
    def set_output(self, *, transform: Literal["default"] | None = None) -> Self: ...
    @overload  # the result no longer follows the input, so nothing is promised
    def set_output(self, *, transform: Literal["default", "pandas", "polars"] | None) -> Any: ...
    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the kind of frame that `transform` and `fit_transform` return.

        A type checker does not see this change, unless you go on with the returned encoder.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            "default" is the input's kind. The others refuse lazy tables and sparse output. None
            changes nothing.

        Returns
        -------
        self
            This encoder.
        """
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # the name that `clone` copies
        return self

    def get_feature_names_out(
        self, input_features: Iterable[Hashable] | None = None
    ) -> NDArray[Any]:
        """Name the columns of the result, for a table like that of the fit.

        Parameters
        ----------
        input_features : array-like of str, optional
            Names for the fit's columns. If they had their own, these must be the same.

        Returns
        -------
        ndarray of str
            The outputs and the columns that pass through, in order.
        """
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
                    "input_features should have length equal to "
                    f"the {len(inputs)} columns of the fit."
                )
            if model.plan.positional:
                names = _renamed(names, dict(zip(inputs, given, strict=True)))
        return np.array(names, object)

    def _fit(
        self, X: Any, y: Any, weight: Any, groups: Any, training: bool, complete: bool = True
    ) -> Any:
        settings = self._settings()
        model, result = fit_table(settings, X, y, weight, groups, training, complete)
        self._adopt(Encoding(model, settings, library_of(X)))
        return result

    def _settings(self) -> Settings:
        kind: Any = type(self)
        name, parameters = _signature(kind)
        return Settings(name, **{parameter: getattr(self, parameter) for parameter in parameters})

    def _adopt(self, fitted: Encoding) -> None:
        """Take on a fitted encoding, and show its main facts as attributes."""
        facts = _facts(fitted)
        vars(self).update(facts, encoding_=fitted)  # in one step, which no interrupt can split
        for name in {"feature_names_in_", "half_life_"} - set(facts):
            vars(self).pop(name, None)

    def __getstate__(self) -> dict[str, Any]:
        facts = _facts(self.encoding_) if hasattr(self, "encoding_") else {}
        rebuilt = {name for name in facts if repr(vars(self).get(name)) == repr(facts[name])}
        state = {name: value for name, value in vars(self).items() if name not in rebuilt}
        if request := state.get("_metadata_request"):  # it points back at us, which skops follows
            state["_metadata_request"] = deepcopy(request, {id(request.owner): type(self).__name__})
        return packed(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        facts = _facts(state["encoding_"]) if "encoding_" in state else {}
        vars(self).update(facts | unpacked(state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.target_tags.required = hasattr(self, "cv")
        tags.transformer_tags.preserves_dtype = []
        return tags


def _facts(fitted: Encoding) -> dict[str, Any]:
    """The fitted attributes."""
    plan, target = fitted.model.plan, fitted.model.tallies.target
    facts: dict[str, Any] = {
        "n_features_in_": len(plan.inputs),
        "columns_": [s.columns if s.is_cross else s.name for s in plan.fields],
        "skipped_": list(plan.skipped),
    }
    if not plan.positional:
        facts["feature_names_in_"] = np.array(plan.inputs, object)
    if plan.has_auto_half_life:
        facts["half_life_"] = {x.name: x.recency and x.recency.length for x in plan.fields}
    if target is not None:
        classes = np.array(target.classes or (0, 1)) if target.kind != "continuous" else None
        facts.update(target_type_=target.kind, classes_=classes, positive_=target.event)
    elif Need.LABELS in fitted.settings.needs:
        facts.update(target_type_=None, classes_=None, positive_=None)
    return facts


@cache
def _signature(kind: Any) -> tuple[str, list[str]]:
    """The catfold encoder that a class is or extends, and that encoder's parameters."""
    own = next(base for base in kind.__mro__ if base.__module__ == "catfold")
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
