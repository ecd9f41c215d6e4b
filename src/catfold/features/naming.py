"""The names of output columns."""

from typing import Any

import numpy as np

from catfold.model.plan import Field
from catfold.model.settings import Settings

_REFUSED = str.maketrans(
    {"<": "lt", ">": "gt", **dict.fromkeys([*'[]{},:"', *map(chr, range(32))], "_")}
)


def output_name(settings: Settings, field: Field, feature: str, label: Any = None) -> str:
    """A lone output takes its column's place and name. `label` is a class of a multiclass
    target.
    """
    if label is not None:
        return f"{field.name}_{feature}_{safe_text(str(label))}"
    if settings.keep or field.is_cross or settings.encoder == "TableEncoder":
        return f"{field.name}_{feature}"
    return field.name


def safe_text(text: str) -> str:
    """A level or class as part of a name, without the characters that LightGBM or XGBoost
    refuse.
    """
    return text.translate(_REFUSED)


def float_type(settings: Settings) -> str:
    return "float32" if settings.dtype in ("float32", np.float32) else "float64"
