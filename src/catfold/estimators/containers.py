"""Turning a result into the kind of frame that `set_output` asks for."""

from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn import get_config

from catfold.backends.frames.columns import is_a
from catfold.backends.frames.frames import as_frame, is_lazy, table_for
from catfold.errors import CatfoldError


def as_configured(encoder: Any, result: Any) -> Any:
    own = getattr(encoder, "_sklearn_output_config", {})
    wanted = own.get("transform") or get_config()["transform_output"]
    if wanted == "default" or is_a(result, wanted, "DataFrame"):
        return result
    if wanted not in ("pandas", "polars"):
        raise CatfoldError(f"set_output got {wanted!r}. Give 'default', 'pandas' or 'polars'.")
    if hasattr(result, "toarray"):
        raise CatfoldError(
            f"{wanted.capitalize()} output does not support sparse data. Set sparse=False."
        )
    if is_lazy(result):
        raise CatfoldError(
            f"set_output asks for {wanted}, which would collect a lazy table. Use 'default'."
        )
    import_module(wanted)
    if is_a(result, "pandas", "DataFrame"):
        return import_module("polars").from_pandas(result.rename(columns=str))
    frame = as_frame(result)
    if isinstance(result, np.ndarray):
        names, plan = encoder.get_feature_names_out(), encoder.encoding_.model.plan
        later = [name for name in names if name not in (plan.target, plan.weight)]
        frame.name_columns(names if len(names) == len(frame.names) else later)
    return table_for(pa.table(dict(frame)), wanted)
