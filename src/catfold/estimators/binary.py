"""Binary encoding."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from catfold import hints
from catfold.estimators.invertible import InvertibleEncoder
from catfold.publishing import public


@public
@dataclass(eq=False, repr=False)
class BinaryEncoder(InvertibleEncoder):
    """Replace each level with the binary digits of its place in an order, counted from 1.

    So 1,000 levels take ten int8 columns: ``city_0``, the highest digit, to ``city_9``. Missing
    and pooled levels come last. It needs no target.

    Parameters
    ----------
    {columns, order, min_count}
    unseen : {"zeros", "error"}, default "zeros"
        What `transform` does with a level that the fit did not see. No known level is all zeros.
    {keep, ignore_case, trim, n_jobs}

    Attributes
    ----------
    {columns_, skipped_, n_features_in_, feature_names_in_, encoding_}

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> encoder = cf.BinaryEncoder().fit(pd.DataFrame({"city": ["Bern", "Lima", "Oslo"]}))
    >>> encoder.transform(pd.DataFrame({"city": ["Bern", "Oslo", "Rome"]}))
       city_0  city_1
    0       0       1
    1       1       1
    2       0       0
    """

    columns: hints.Columns = None
    _: KW_ONLY
    order: hints.Order = "auto"
    min_count: hints.Whole = 1
    unseen: Literal["auto", "zeros", "error"] = "zeros"
    keep: bool = False
    ignore_case: bool = False
    trim: bool = False
    n_jobs: hints.Whole | None = None
