"""Several features for each column, from one pass over it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from catfold import hints
from catfold.estimators.base import Encoder
from catfold.publishing import public


@public
@dataclass(eq=False, repr=False)
class TableEncoder(Encoder):
    """Give each categorical column several features, named ``<column>_<feature>``.

    The defaults are the most accurate features that we know of, and need no tuning.
    `fit_transform` encodes each training row without its own label. `transform` is for new rows.

    Parameters
    ----------
    {columns}
    features : "auto", str or list of str, default "auto"
        "target", "frequency", "woe", "ordinal", "onehot" and "binary" are as in their own encoders.
        "log_count" is the log of a level's rows, counting the row itself. "joint" is one output,
        or one a class: the sum of all columns' effects, fitted together. It cannot be had under
        `Past`, "loo" or "ordered". "auto" is "target", "log_count" and, where possible, "joint";
        under `Past` it is "target" alone.
    crosses : "auto", list of tuples or None, default "auto"
        Combinations of columns that get features too. "auto" searches for them, with all labels.
    text : "auto", False or list of column names, default "auto"
        The columns in which "joint" also learns from what levels are called, so that rare and
        unseen ones get values of their own. "auto" takes those whose names gain out of fold. SQL
        and ONNX cannot read names.
    numeric : bool, default False
        Add "joint_numeric": as "joint", but with the effects of the numeric columns in bins, and of
        crosses with them. It serves linear models. `transform` then reads those columns.
    aggregates : dict, optional
        From a numeric column to its statistics in each level, as in ``{"amount": ["mean", "std",
        "sum", "delta"]}``, which gives ``city_amount_mean`` and so on. "delta" is the row's own
        number less that mean. They read no label, so with ``features=[]`` `y` is not needed.
    {smooth}
    cv : int, Folds, Past, splitter, list of splits, str or None, default "auto"
        The holdout: which labels a training row is encoded from. "auto" is 5 folds with the default
        features, and else 10. Otherwise a number of folds, `Folds` for groups, `Past` for time, a
        splitter that tests each row once, "ordered" (the earlier rows of a shuffle), "loo" (all
        other rows; unsafe for trees) or None (all rows, which leaks).
    {noise, statistic, parents, target_type, positive, scorecard, normalize, order, max_levels}
    {drop, weight_type, min_count}
    unseen : {"auto", "nan", "error"} or float, default "auto"
        What `transform` gives a level that the fit did not see. "auto" is each feature's default.
    {keep, ignore_case, trim, dtype, n_jobs, random_state}

    Attributes
    ----------
    {columns_, skipped_, n_features_in_, feature_names_in_, encoding_}
    {target_type_, classes_, positive_, half_life_}
    crosses_ : dict
        From each cross to the share of the residual that it explained, or None if it was given.

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"city": ["Oslo", "Rome"] * 3, "size": [1.5, 2.0, 3.5, 1.0, 2.5, 3.0]})
    >>> list(cf.TableEncoder().fit_transform(X, [1, 0, 1, 0, 0, 1]))
    ['city_target', 'city_log_count', 'size', 'joint']
    """

    columns: hints.Columns = None
    _: KW_ONLY
    features: Literal["auto"] | hints.Feature | Sequence[hints.Feature] = "auto"
    crosses: hints.Crosses = "auto"
    text: hints.Text = "auto"
    numeric: bool = False
    aggregates: hints.Aggregates = None
    smooth: hints.Smooth = "auto"
    cv: hints.Holdout = "auto"
    noise: hints.Number = 0.0
    statistic: hints.Statistic = "mean"
    parents: hints.Parents = None
    target_type: hints.TargetType = "auto"
    positive: object = None
    scorecard: bool = False
    normalize: bool = True
    order: hints.Order = "auto"
    max_levels: hints.Whole | None = None
    drop: hints.Drop = None
    weight_type: hints.WeightType = "relative"
    min_count: hints.Whole = 1
    unseen: hints.Unseen = "auto"
    keep: bool = False
    ignore_case: bool = False
    trim: bool = False
    dtype: hints.Dtype = "float64"
    n_jobs: hints.Whole | None = None
    random_state: hints.Seed = 0

    @property
    def crosses_(self) -> dict[tuple[str, ...], float | None]:
        """Each cross, with the share of the residual that it explained; None if it was given."""
        return {s.columns: s.gain for s in self._fitted.model.plan.fields if s.is_cross}
