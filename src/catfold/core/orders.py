"""The order of a column's levels, where `order` gives one or an ordered categorical declares it."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from catfold.core.arrays import Column, chunks
from catfold.core.ledger import Ledger
from catfold.core.levels.values import plain, spell, without_views
from catfold.core.plan import Plan
from catfold.core.settings import Settings
from catfold.errors import CatfoldError


def with_orders(
    settings: Settings, plan: Plan, ledger: Ledger, columns: Mapping[str, Column]
) -> Ledger:
    if {"ordinal", "onehot"}.isdisjoint(settings.feature_names) or settings.order in (
        "sorted",
        "frequency",
    ):
        return ledger
    names = [subject.name for subject in plan.subjects if len(subject.key) == 1]
    if isinstance(settings.order, Mapping):
        given = {plan.subject(column).name: order for column, order in settings.order.items()}
    else:
        given = {} if settings.order == "auto" else dict.fromkeys(names, settings.order)
    for name in names:
        if name in given:
            ledger = ledger.declare(name, _as_levels(name, given[name]))
        elif (
            name in columns and getattr(columns[name].type, "ordered", False) and len(columns[name])
        ):
            ledger = ledger.declare(name, without_views(chunks(columns[name])[0].dictionary))
    return ledger


def _as_levels(name: str, order: Any) -> pa.Array:
    if isinstance(order, str | Mapping | set) or any(
        isinstance(level, list | tuple) for level in order
    ):
        raise CatfoldError(
            f"the `order` of column {name!r} is {order!r}. "
            "Give a flat list of its levels, lowest first."
        )
    levels = [plain(level) for level in order]
    mixed = any(isinstance(level, str) for level in levels)
    return pa.array([spell(level) if mixed and level is not None else level for level in levels])
