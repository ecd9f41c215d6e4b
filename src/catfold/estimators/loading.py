"""Opening a saved file as the estimator that wrote it."""

import os
from typing import Any

from sklearn import model_selection

import catfold
from catfold.encoding import Encoding
from catfold.estimators.base import Encoder
from catfold.holdouts.folds import SavedSplitter


def load(path: str | os.PathLike[str]) -> Encoder:
    """Open a saved encoder, fitted and with its parameters."""
    fitted = Encoding.load(path)
    settings = fitted.model.settings
    kind = getattr(catfold, settings.encoder)
    encoder: Encoder = kind(
        **{name: _revived(getattr(settings, name)) for name in kind._get_param_names()}
    )
    encoder._adopt(fitted)
    return encoder


def _revived(value: Any) -> Any:
    if isinstance(value, SavedSplitter):
        kind = getattr(model_selection, value.name, None)
        if isinstance(kind, type) and issubclass(kind, model_selection.BaseCrossValidator):
            return kind(**value.parameters)
    return value
