"""`report`: the fits behind the page about a table's categorical columns."""

import os
import warnings
from dataclasses import replace
from typing import Unpack

from catfold import hints
from catfold.atomic import replacing
from catfold.errors import CatfoldWarning, needs_extra
from catfold.features.joint import Joint
from catfold.fit import fit
from catfold.insight.page import load_template, render
from catfold.insight.ranking import rank_rows, to_explore
from catfold.kernels import threads
from catfold.model.plan import Plan
from catfold.model.rows import Rows
from catfold.model.settings import Settings
from catfold.publishing import public
from catfold.sources.memory import Memory


@public
def report(
    X: hints.Table,
    y: hints.Vector,
    path: str | os.PathLike[str],
    columns: hints.Columns = None,
    *,
    cv: hints.Holdout = 10,
    sample_weight: hints.Vector = None,
    groups: hints.Vector = None,
    **parameters: Unpack[hints.TargetParameters],
) -> None:
    """Write an HTML page about a table's categorical columns. Needs the `plot` extra.

    It holds warnings, the ranking of `rank`, the best crosses, and each column's chart and
    commonest levels. It has no scripts and uses no network.

    Parameters
    ----------
    X : table
        A pandas, Polars or PyArrow table, a 2-D array or a list of rows.
    y : array-like of shape (rows,) or column name
        The target.
    path : str or path-like
        The file to write.
    {columns, cv, sample_weight, groups, parameters}

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"plan": list("ab") * 100})
    >>> cf.report(X, [1, 0, 1, 0, 1, 0, 0, 1] * 25, "report.html")
    """
    settings = Settings(
        "TableEncoder", columns=columns, features=["target"], crosses="auto", cv=cv, **parameters
    )
    with threads.limit(settings.checked().n_jobs):
        write_report(*to_explore(settings, X, y, sample_weight, groups), path)


def write_report(plan: Plan, rows: Rows, path: str | os.PathLike[str]) -> None:
    template = load_template()  # first, so that a missing library shows before the work
    with needs_extra("plot"):
        import matplotlib  # noqa: F401
    ranking = rank_rows(plan, rows).to_pylist()
    if plan.fits_jointly and not plan.row_by_row:  # the joint fit is where names are read
        joint = Joint(name="\0joint")  # which no column is called
        fields = tuple(replace(x, features=(*x.features, joint)) for x in plan.fields)
        plan = replace(plan, fields=fields, text=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CatfoldWarning)  # the ranking has given them
        model = fit(replace(plan, exploring=True), Memory(rows))
    page = render(template, model, ranking, rows.size)
    with replacing(path) as file:
        file.write(page.encode())
