"""Target (mean) encoding."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from catfold import hints
from catfold.estimators.base import Encoder
from catfold.publishing import public


@public
@dataclass(eq=False, repr=False)
class TargetEncoder(Encoder):
    """Replace each level with the smoothed mean of the target.

    `fit_transform` encodes each training row without its own label. `transform` is for new rows.

    Parameters
    ----------
    {columns, smooth, cv, noise, statistic, parents, target_type, positive, weight_type, min_count}
    unseen : {"prior", "nan", "error"} or float, default "prior"
        What `transform` gives a level that the fit did not see.
    {keep, ignore_case, trim, dtype, n_jobs, random_state}

    Attributes
    ----------
    {columns_, skipped_, n_features_in_, feature_names_in_, encoding_}
    {target_type_, classes_, positive_, half_life_}

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"city": ["Oslo", "Oslo", "Oslo", "Rome"]})
    >>> encoder = cf.TargetEncoder(smooth=1)
    >>> train = encoder.fit_transform(X, [1, 1, 0, 0])
    >>> encoder.transform(pd.DataFrame({"city": ["Oslo", "Rome", "Lima"]}))
        city
    0  0.625
    1  0.250
    2  0.500
    """

    columns: hints.Columns = None
    _: KW_ONLY
    smooth: hints.Smooth = "auto"
    cv: hints.Holdout = 10
    noise: hints.Number = 0.0
    statistic: hints.Statistic = "mean"
    parents: hints.Parents = None
    target_type: hints.TargetType = "auto"
    positive: object = None
    weight_type: hints.WeightType = "relative"
    min_count: hints.Whole = 1
    unseen: Literal["prior"] | hints.Unseen = "prior"
    keep: bool = False
    ignore_case: bool = False
    trim: bool = False
    dtype: hints.Dtype = "float64"
    n_jobs: hints.Whole | None = None
    random_state: hints.Seed = 0
