"""The order of a column's levels, where `order` gives one or an ordered categorical declares it."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.features.order import Ordered
from catfold.kernels.arrays import chunks
from catfold.keys.values import plain, spell, without_views
from catfold.keys.vocabulary import Read
from catfold.model.plan import Plan
from catfold.tallies.tallies import Tallies


def follows_declared(plan: Plan) -> list[str]:
    """The columns whose order is their type's, if it has one."""
    return [
        field.name
        for field in plan.fields
        if field.key == (plan.parts[field.key[0]].source,)
        and any(isinstance(x, Ordered) and x.order == "auto" for x in field.features)
    ]


def with_declared(plan: Plan, tallies: Tallies, read: Read) -> Tallies:
    for name in follows_declared(plan):
        if getattr((cells := read(name)).type, "ordered", False) and len(cells):
            tallies = tallies.declare(name, without_views(chunks(cells)[0].dictionary))
    return tallies


def as_levels(name: str, order: Any) -> pa.Array:
    if isinstance(order, str | Mapping | set) or any(isinstance(x, list | tuple) for x in order):
        raise CatfoldError(
            f"the `order` of column {name!r} is {order!r}. "
            "Give a flat list of its levels, lowest first."
        )
    levels = [plain(level) for level in order]
    mixed = any(isinstance(level, str) for level in levels)
    return pa.array([spell(level) if mixed and level is not None else level for level in levels])
