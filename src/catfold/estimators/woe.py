"""Weight-of-evidence encoding."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, cast

from catfold import hints
from catfold.estimators.base import Encoder
from catfold.features.woe import WoE
from catfold.publishing import public


@public
@dataclass(eq=False, repr=False)
class WoEEncoder(Encoder):
    """Replace each level with its smoothed log-odds of the event, minus the overall log-odds.

    This is the weight of evidence, and the target must be binary, or rates under "counts".
    `fit_transform` encodes each training row without its own label. `transform` is for new rows.

    Parameters
    ----------
    {columns, smooth, cv, parents, positive, scorecard, weight_type, min_count}
    unseen : {"prior", "nan", "error"} or float, default "prior"
        What `transform` gives a level that the fit did not see. "prior" is 0.
    {keep, ignore_case, trim, dtype, n_jobs, random_state}

    Attributes
    ----------
    {columns_, skipped_, n_features_in_, feature_names_in_, encoding_}
    {target_type_, classes_, positive_, half_life_}
    information_value_ : dict
        From each column to its information value.

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"city": ["Oslo", "Oslo", "Oslo", "Rome"]})
    >>> encoder = cf.WoEEncoder(smooth=1)
    >>> train = encoder.fit_transform(X, [1, 1, 0, 0])
    >>> encoder.transform(pd.DataFrame({"city": ["Oslo", "Rome", "Lima"]})).round(3)
        city
    0  0.511
    1 -1.099
    2  0.000
    """

    columns: hints.Columns = None
    _: KW_ONLY
    smooth: hints.Smooth = "auto"
    cv: hints.Holdout = 10
    parents: hints.Parents = None
    positive: object = None
    scorecard: bool = False
    weight_type: hints.WeightType = "relative"
    min_count: hints.Whole = 1
    unseen: Literal["prior"] | hints.Unseen = "prior"
    keep: bool = False
    ignore_case: bool = False
    trim: bool = False
    dtype: hints.Dtype = "float64"
    n_jobs: hints.Whole | None = None
    random_state: hints.Seed = 0

    @property
    def information_value_(self) -> dict[str, float]:
        """Each column's mean log-odds given to events, less that given to other rows.

        Each row is left out of its own level, unless `cv` is None. For groups or time, use `rank`.
        """
        fields, tallies = self._fitted.model.plan.fields, self._fitted.model.tallies
        return {x.name: cast(WoE, x.features[0]).information_value(x, tallies) for x in fields}
