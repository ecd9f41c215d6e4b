"""`report`: the fits behind the page about a table's categorical columns."""

import os
import warnings
from dataclasses import replace
from typing import Any

from catfold.atomic import replacing
from catfold.backends.frames.frames import as_frame
from catfold.errors import CatfoldWarning, needs_extra
from catfold.insight.page import render
from catfold.insight.ranking import rank_rows
from catfold.kernels import threads
from catfold.model.plan import Plan
from catfold.model.rows import Rows
from catfold.model.settings import Settings
from catfold.sources import fitting
from catfold.sources.memory import plan_and_rows


def report(
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    columns: Any = None,
    *,
    cv: Any = 10,
    sample_weight: Any = None,
    groups: Any = None,
    **parameters: Any,
) -> None:
    """Write the ranking, warnings, each column's chart and the best crosses. Takes what
    `rank` does.
    """
    settings = Settings("TableEncoder", columns, ["target"], "auto", cv=cv, **parameters)
    with threads.limit(settings.n_jobs):
        write_report(
            settings, *plan_and_rows(settings, as_frame(X), y, sample_weight, groups), path
        )


def write_report(settings: Settings, plan: Plan, rows: Rows, path: str | os.PathLike[str]) -> None:
    with needs_extra("plot"):
        import matplotlib  # noqa: F401  (so that its absence shows before the work)
    ranking = rank_rows(
        replace(settings, encoder="TargetEncoder", crosses=None), plan, rows
    ).to_pylist()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CatfoldWarning)  # the ranking has given them
        model = fitting.fit(settings, replace(plan, grouped=True), rows, training=False)[0]
    page = render(model, ranking, rows.size)
    with replacing(path) as file:
        file.write(page.encode())
