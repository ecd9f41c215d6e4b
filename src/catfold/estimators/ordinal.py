"""Ordinal encoding."""

from dataclasses import KW_ONLY, dataclass

from catfold import hints
from catfold.estimators.invertible import InvertibleEncoder
from catfold.publishing import public


@public
@dataclass(eq=False, repr=False)
class OrdinalEncoder(InvertibleEncoder):
    """Replace each level with its place in an order, from 0. Missing and pooled levels come last.

    The codes are int32, or of `dtype` if int32 cannot hold `unseen`. It needs no target.

    Parameters
    ----------
    {columns, order, min_count}
    unseen : float, "nan" or "error", default -1
        What `transform` gives a level that the fit did not see. A known level's code is refused.
    {keep, ignore_case, trim, dtype, n_jobs}

    Attributes
    ----------
    {columns_, skipped_, n_features_in_, feature_names_in_, encoding_}

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> encoder = cf.OrdinalEncoder(order=["low", "high"])
    >>> codes = encoder.fit_transform(pd.DataFrame({"risk": ["high", "low"]}))
    >>> codes["risk"].tolist()
    [1, 0]
    >>> encoder.inverse_transform(codes)["risk"].tolist()
    ['high', 'low']
    """

    columns: hints.Columns = None
    _: KW_ONLY
    order: hints.Order = "auto"
    min_count: hints.Whole = 1
    unseen: hints.Unseen = -1
    keep: bool = False
    ignore_case: bool = False
    trim: bool = False
    dtype: hints.Dtype = "float64"
    n_jobs: hints.Whole | None = None
