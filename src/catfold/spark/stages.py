"""The estimator and the model, and a pair of them for each encoder."""

import inspect
import textwrap
from copy import deepcopy
from typing import Any, ClassVar, Self

from pyspark.ml import Estimator, Model
from pyspark.ml.param import Params
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import DataFrame

from catfold.errors import CatfoldError, CatfoldTypeError, quote, require_distinct
from catfold.estimators.base import Encoder
from catfold.features.feature import Need
from catfold.holdouts.folds import Folds
from catfold.spark import params
from catfold.spark.outputs import arranged
from catfold.spark.storage import Reader, Writer
from catfold.spark.training_rows import Trained

_MODELS: dict[str, type[EncoderModel]] = {}  # by the name of the encoder


class Stage(Params, MLReadable, MLWritable):  # type: ignore[misc]
    _wraps: ClassVar[Any]

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**params.defaults_of(self._wraps))

    def getOrDefault(self, param: Any) -> Any:
        """Get a Param's value, or else its default.

        Parameters
        ----------
        param : Param or str
            One of this stage's.

        Returns
        -------
        object
            The value, as the encoder takes it.
        """
        return params.given(super().getOrDefault(param))

    def write(self) -> Writer:
        """Prepare to save this stage to any path that Spark can write to.

        Returns
        -------
        pyspark.ml.util.MLWriter
            It writes JSON and Parquet, and no pickle.
        """
        return Writer(self)

    @classmethod
    def read(cls) -> Reader:
        """Prepare to load a saved stage.

        Returns
        -------
        pyspark.ml.util.MLReader
            For stages of this class.
        """
        return Reader(cls)


class EncoderEstimator(Stage, Estimator):  # type: ignore[misc]
    def __init__(self, **values: Any) -> None:
        super().__init__()
        self.setParams(**values)

    def setParams(self, **values: Any) -> Self:
        """Set several Params.

        Parameters
        ----------
        **values : object
            By the names that `explainParams` lists.

        Returns
        -------
        self
            This estimator.
        """
        for name in (name for name in values if not self.hasParam(name)):
            meant = params.param_name(name)
            names = [meant] if self.hasParam(meant) else params.defaults_of(self._wraps)
            raise CatfoldTypeError(f"there is no Param {name!r}. Use {quote(names, 40)}.")
        self._set(**values)
        return self

    def _fit(self, dataset: Any) -> EncoderModel:
        _require_frame(dataset)
        names = self._wraps._get_param_names()
        encoder = self._wraps(**{x: self.getOrDefault(params.param_name(x)) for x in names})
        settings = encoder._settings().checked()
        if any(map(self.getOrDefault, params.NAMING)):
            encoder.keep = True  # as Spark's own stages do
        if settings.random_state is None:
            encoder.random_state = settings.seed  # so that the folds can be dealt again
        if isinstance(folds := settings.holdout, Folds) and folds.by is None:
            if self.getIdCol() is None and not dataset.isStreaming:
                raise CatfoldError(
                    "the training rows must be cross-fitted, and Spark has no stable row order to "
                    'deal folds by. Name a column that identifies a row or a group, as idCol="id", '
                    'or a time, as cv=catfold.Past("day"). To make an id:\n'
                    '    df = df.withColumn("id", monotonically_increasing_id()).localCheckpoint()'
                )
            encoder.cv = Folds(folds.n, self.getIdCol(), keep=folds.keep)
        label, columns = self.getLabelCol(), self.getInputCols()
        is_input = label in (columns if isinstance(columns, list | tuple) else [columns])
        if Need.LABELS not in settings.needs and (is_input or label not in dataset.columns):
            label = None
        trained = Trained.on(dataset, encoder, label, self.getWeightCol() or None)
        model = _MODELS[settings.encoder]()._resetUid(self.uid)
        fitted: EncoderModel = self._copyValues(model)._adopt(trained)
        return fitted


class EncoderModel(Stage, Model):  # type: ignore[misc]
    """A fitted encoder as a stage of `pyspark.ml`. Each encoder's model extends this class.

    `transform` cross-fits the rows of the fit, and gives all others, and streams, what was learned
    from all of those.

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> from catfold.spark import EncoderModel
    >>> encoder = cf.FrequencyEncoder().fit(pd.DataFrame({"city": ["Oslo"] * 3 + ["Rome"]}))
    >>> model = EncoderModel.fromEncoder(encoder)
    >>> model.transform(spark.createDataFrame([["Rome"]], ["city"])).collect()
    [Row(city=0.25)]
    """

    @classmethod
    def fromEncoder(cls, encoder: Encoder) -> EncoderModel:
        """Make a stage of an encoder that was fitted anywhere.

        Parameters
        ----------
        encoder : encoder
            A fitted one. Later changes to it do not reach the stage.

        Returns
        -------
        EncoderModel
            Of that encoder's kind. It serves new rows, and cannot cross-fit those of the fit.
        """
        if not isinstance(encoder, Encoder):
            raise CatfoldTypeError(
                f"a stage cannot be made of {type(encoder).__name__}. "
                "Give a fitted catfold encoder, such as catfold.load returns."
            )
        plan, settings = encoder._fitted.model.plan, encoder._fitted.settings
        model = _MODELS[settings.encoder]()._set(labelCol=plan.target, weightCol=plan.weight)
        for name in model._wraps._get_param_names():
            model._set(**{params.param_name(name): getattr(encoder, name)})
        fitted: EncoderModel = model._adopt(Trained(deepcopy(encoder)))
        return fitted

    def toEncoder(self) -> Any:
        """Give the ordinary encoder, for pandas, single records, SQL, ONNX or a file.

        Returns
        -------
        encoder
            A fitted one, whose outputs have their own names and not those of `outputCols`.
        """
        return deepcopy(self._trained.encoder)

    def _adopt(self, trained: Trained) -> Self:
        self._trained, self._fitted_with = trained, self._learning_params()
        return self

    def _learning_params(self) -> dict[str, Any]:
        return {x.name: y for x, y in self.extractParamMap().items() if x.name not in params.NAMING}

    def _transform(self, dataset: Any) -> Any:
        _require_frame(dataset)
        now = self._learning_params()
        if changed := [name for name in now if now[name] != self._fitted_with[name]]:
            raise CatfoldError(
                f"{quote(changed)} cannot change after the fit. "
                "Set it on the estimator, and fit again."
            )
        encoded, model = self._trained.encode(dataset), self._trained.encoding.model
        return arranged(encoded, model, dataset.columns, self.getOutputCols(), self.getOutputCol())


def _require_frame(dataset: Any) -> None:
    if not isinstance(dataset, DataFrame):
        raise CatfoldTypeError(
            f"a stage takes a Spark DataFrame, not {type(dataset).__name__} of "
            f"{type(dataset).__module__.partition('.')[0]}. Use spark.createDataFrame, or the "
            "ordinary encoder, which a model's toEncoder() gives."
        )
    require_distinct(dataset.columns)


_HELP = """{summary}

Parameters
----------
{parameters}

Examples
--------
>>> from catfold.spark import {name}
>>> rows = [(at, "ab"[at % 2], float(at % 3 == 0)) for at in range(12)]
>>> train = spark.createDataFrame(rows, ["id", "city", "label"])
>>> model = {name}(inputCols=["city"], outputCol="features"{folds}).fit(train)
>>> model.transform(train).columns
['id', 'city', 'label', 'features']
"""


def stages_of(kind: type[Encoder]) -> tuple[Any, Any]:
    """The estimator and the model that have this encoder's parameters as Params."""
    name, defaults = kind.__name__, params.defaults_of(kind)
    entries = (
        f"{param} : {hint}\n{textwrap.indent(textwrap.fill(text, 92), '    ')}"
        for param, (text, hint) in params.help_of(kind).items()
    )
    text = _HELP.format(
        summary=f"`catfold.{name}` as an estimator of `pyspark.ml`.",
        parameters="\n".join(entries),
        name=name,
        folds=', idCol="id"' * ("idCol" in defaults),
    )
    keyword = inspect.Parameter.KEYWORD_ONLY
    signature = [inspect.Parameter(x, keyword, default=value) for x, value in defaults.items()]
    shared = {"__module__": "catfold.spark", "_wraps": kind}  # saved stages name this module
    own = {"__doc__": text, "__signature__": inspect.Signature(signature)}
    own |= params.members_of(kind, settable=defaults)
    fitted = {"__doc__": EncoderModel.__doc__} | params.members_of(kind, settable=params.NAMING)
    _MODELS[name] = type(f"{name}Model", (EncoderModel,), shared | fitted)
    return type(name, (EncoderEstimator,), shared | own), _MODELS[name]
