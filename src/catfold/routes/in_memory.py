"""pandas, Polars, PyArrow and NumPy tables."""

from typing import Any

from catfold.backends.frames.apply import aligned, assemble
from catfold.backends.frames.apply import transform as transform
from catfold.backends.frames.columns import name_of
from catfold.backends.frames.fitted_types import with_types
from catfold.backends.frames.frames import Frame, as_frame
from catfold.fit import fit
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.model.planning import make_plan
from catfold.model.rows import Rows, Split
from catfold.model.settings import Settings
from catfold.sources import batches
from catfold.sources.frame_rows import rows_of
from catfold.sources.memory import Memory
from catfold.tallies.tallies import Tallies


def fit_table(
    settings: Settings, X: Any, y: Any, weight: Any, groups: Any, training: bool, complete: bool
) -> tuple[Model, Any]:
    frame = as_frame(X)
    plan, rows = plan_and_rows(settings, frame, y, weight, groups)
    plan = with_types(plan, lambda names: frame) if settings.has_inverse else plan
    source = Memory(rows, name_of(y))
    model, values = fit(plan, source, training, complete), source.values
    del source, rows  # so that the codes are freed before the result is put together
    return model, assemble(model, frame, values) if training else None


def plan_and_rows(
    settings: Settings, frame: Frame, y: Any, weight: Any, groups: Any
) -> tuple[Plan, Rows]:
    plan = make_plan(settings, frame.names, frame, y, weight, groups, frame.positional)
    return plan, rows_of(plan, frame, y, weight, groups)


def tallies_of(plan: Plan, X: Any, y: Any, weight: Any) -> Tallies:
    return batches.tallies_of(plan, rows_of(plan, aligned(plan, X), y, weight), Split())
