"""The docstring entries that several classes share. `publishing` fills them in.

X : table
    A pandas, Polars or PyArrow table or one column of it, a 2-D array or a list of rows; or a lazy
    table: a Polars LazyFrame, a DuckDB relation or a Spark DataFrame. It is not changed.
y : array-like of shape (rows,) or column name
    The target. Numbers are averaged, two labels give the share of `positive`, and more give a
    column for each class. A row with no label teaches nothing. A column that is named here passes
    through. An encoder that learns from no target does not need it. A lazy table takes only a name.
sample_weight : array-like of shape (rows,) or column name, optional
    Multiplies each row's part in counts and sums. Weight 0 teaches nothing.
groups : array-like of shape (rows,) or column name, optional
    Rows of one group share a fold. A splitter in `cv` is given them.
column : column name or tuple
    An encoded column, a key such as `Bins`, or a cross by its tuple or its name.
columns : column name, list or "all", optional
    What to encode. In a list, a tuple such as ``("city", "college")`` is a cross, whose level is
    the pair. `DatePart`, `Bins`, `Words` or `Split` may stand for a name. An array's columns are
    "x0", "x1" and so on, or their places. By default the text and categorical columns, less dates
    held as text, the target, the weight and those that the holdout names.
    An array without text, or a frame of only integers, is encoded whole.
smooth : "auto", float or Sigmoid, default "auto"
    How far a rare level is pulled to the prior. A number m counts as m more rows there, so 0 or
    None is no smoothing. "auto" learns m for each column.
cv : int, Folds, Past, splitter, list of splits, "loo", "ordered" or None, default 10
    The holdout: which labels a training row is encoded from. A number deals the rows into that many
    folds, `Folds` can keep groups together, and `Past` is for rows in time. A splitter must test
    each row once. "ordered" shows a row the earlier rows of a shuffle. "loo" shows it all others,
    which is unsafe for trees. None shows it all rows, and so leaks its label.
noise : float, default 0.0
    Gaussian noise on training rows, in standard deviations of the target.
statistic : {"mean", "std", "median"} or float, default "mean"
    What to learn of the target in each level. A number from 0 to 1 is a quantile. Quantiles refuse
    weights, "loo", "ordered", `Past`, updates and lazy tables.
parents : dict, optional
    From a column to its parent, such as ``{"city": "state"}``. A level is pulled toward its
    parent's value instead of the prior, and an unseen one gets that value.
target_type : {"auto", "continuous", "binary", "multiclass"}, default "auto"
    How to read the target. "auto" averages numbers, so class codes need "multiclass".
positive : label, optional
    The class of a binary target that counts as the event. By default the last in sorted or
    declared order.
scorecard : bool, default False
    Reverse the sign of the weight of evidence, so that a positive value means fewer events.
normalize : bool, default True
    Give a frequency as a share of the rows. False gives a count.
order : {"auto", "sorted", "frequency"}, list or dict, default "auto"
    The order of ordinal and binary codes. "auto" is the declared order of an ordered categorical,
    and else sorted. "frequency" puts the commonest first. A list gives the levels, lowest first,
    and a dict gives such a list for each column that it names.
max_levels : int, optional
    The most indicators or codes that a column may give. The rarest levels share the last.
drop : {"first", "if_binary"}, optional
    Leave out the first indicator of every column, or of those that have two. An unseen level then
    looks like the dropped one, and warns.
weight_type : {"relative", "counts"}, default "relative"
    "relative" if a row is one observation, whose weight says how much evidence it is. "counts" if
    it stands for that many rows, and a rate for that many 0/1 trials.
min_count : int, default 1
    Levels with fewer rows are pooled into one.
keep : bool, default False
    Keep the encoded columns beside their outputs.
ignore_case : bool, default False
    Treat text that differs only in letter case as one level.
trim : bool, default False
    Ignore spaces around text, and treat empty text as missing.
dtype : {"float64", "float32"} or NumPy type, default "float64"
    The type of the outputs that are floats.
n_jobs : int, optional
    The most threads to use; by default one for each core. Results do not depend on it.
random_state : int, RandomState or None, default 0
    Seeds the folds, the shuffle, the sample and the noise. None gives a new seed for each fit.
**parameters
    Any other parameters of `TargetEncoder`, such as `target_type`, `positive` or `smooth`.
encoded : table
    The same kind of table as `X`, with the encoded columns replaced and the others passed through.
    A Series gives a frame, and a list an array. An encoder with ``sparse=True`` gives a SciPy CSR
    matrix instead, and one after `set_output` the frame that was asked for.
columns_ : list of str or tuple
    The encoded columns, and a tuple for each cross.
skipped_ : list of str
    The columns that were left alone though they may hold categories, such as integers.
target_type_ : {"continuous", "binary", "multiclass"} or None
    How the target was read. None if no column is encoded. This and the next two are absent if no
    feature needs a target.
classes_ : ndarray or None
    The classes of the target. None if it is continuous.
positive_ : label or None
    The event of a binary target, and else None.
half_life_ : dict
    Under ``Past(half_life="auto")``: from each column and cross to its half-life, or None.
n_features_in_ : int
    The number of columns in the fit.
feature_names_in_ : ndarray of str
    Their names. Absent if they had none.
encoding_ : Encoding
    The fitted tables, which need no scikit-learn.
"""
