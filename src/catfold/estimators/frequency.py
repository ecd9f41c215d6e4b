"""Frequency encoding."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from catfold import hints
from catfold.estimators.base import Encoder
from catfold.publishing import public


@public
@dataclass(eq=False, repr=False)
class FrequencyEncoder(Encoder):
    """Replace each level with how often it occurred in training. It needs no target.

    Parameters
    ----------
    {columns, normalize, min_count}
    unseen : {"rarest", "nan", "error"} or float, default "rarest"
        What `transform` gives a level that the fit did not see. "rarest" is the lowest frequency.
    {keep, ignore_case, trim, dtype, n_jobs}

    Attributes
    ----------
    {columns_, skipped_, n_features_in_, feature_names_in_, encoding_}

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"city": ["Oslo", "Oslo", "Oslo", "Rome"]})
    >>> encoder = cf.FrequencyEncoder().fit(X)
    >>> encoder.transform(pd.DataFrame({"city": ["Oslo", "Rome", "Lima"]}))
       city
    0  0.75
    1  0.25
    2  0.25
    """

    columns: hints.Columns = None
    _: KW_ONLY
    normalize: bool = True
    min_count: hints.Whole = 1
    unseen: Literal["rarest"] | hints.Unseen = "rarest"
    keep: bool = False
    ignore_case: bool = False
    trim: bool = False
    dtype: hints.Dtype = "float64"
    n_jobs: hints.Whole | None = None
