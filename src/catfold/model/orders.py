"""The order of a column's levels, where `order` gives one or an ordered categorical declares it."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.kernels.arrays import Column, chunks
from catfold.keys.values import plain, spell, without_views
from catfold.model.plan import Plan
from catfold.model.settings import Settings
from catfold.tallies.tallies import Tallies


def with_orders(
    settings: Settings, plan: Plan, tallies: Tallies, columns: Mapping[str, Column]
) -> Tallies:
    if {"ordinal", "onehot"}.isdisjoint(settings.feature_names) or settings.order in (
        "sorted",
        "frequency",
    ):
        return tallies
    names = [field.name for field in plan.fields if len(field.key) == 1]
    if isinstance(settings.order, Mapping):
        given = {plan.field(column).name: order for column, order in settings.order.items()}
    else:
        given = {} if settings.order == "auto" else dict.fromkeys(names, settings.order)
    for name in names:
        if name in given:
            tallies = tallies.declare(name, _as_levels(name, given[name]))
        elif (
            name in columns and getattr(columns[name].type, "ordered", False) and len(columns[name])
        ):
            tallies = tallies.declare(name, without_views(chunks(columns[name])[0].dictionary))
    return tallies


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
