"""Choosing what to encode. Column names are text here, whatever the frame calls them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from catfold.errors import CatfoldError, quote, require_columns, warn
from catfold.kernels.arrays import Key
from catfold.keys.notation import INTERVALS, Notations
from catfold.keys.roles import NAME_THEM, Contents, default_columns
from catfold.model.settings import Settings

MOST_COVARIATES = 24
# For each column: its name, its library, that library's name for its type, and the type in Arrow.
SavedTypes: TypeAlias = tuple[tuple[str, str, str, str], ...]


@dataclass(frozen=True)
class Field:
    """A column or a cross that gets features."""

    columns: Key  # as the user named them
    key: Key  # the same, each after its ancestors
    gain: float | None = None  # of a cross that the search found
    notations: Notations = ()  # of columns whose text is not to be sorted as text

    @property
    def name(self) -> str:
        return "_x_".join(self.columns)

    @property
    def is_cross(self) -> bool:
        return len(self.columns) > 1

    @property
    def chain(self) -> list[Key]:
        """The keys that smoothing passes through, from the top of a hierarchy down."""
        return (
            [self.key] if self.is_cross else [self.key[: end + 1] for end in range(len(self.key))]
        )


@dataclass(frozen=True)
class Plan:
    inputs: tuple[str, ...]  # every column of the fit, in order
    fields: tuple[Field, ...]
    skipped: tuple[str, ...] = ()  # left alone, though they may hold categories
    target: str | None = None  # the columns that y and sample_weight named
    weight: str | None = None
    positional: bool = False  # the fit's columns had no names
    covariates: tuple[str, ...] = ()  # numeric columns that the joint fit allows for
    grouped: bool = False  # the folds keep groups together
    resampled: bool = False  # the rows had copies, which were weighed as one
    types: SavedTypes = ()  # which `inverse_transform` gives back

    @property
    def keys(self) -> list[Key]:
        return list(dict.fromkeys(key for field in self.fields for key in field.chain))

    @property
    def columns_read(self) -> list[str]:
        """The columns that `transform` reads."""
        return list(dict.fromkeys(name for field in self.fields for name in field.key))

    @property
    def others(self) -> list[str]:
        """The first columns that pass through. They help to tell one row from another."""
        read = {*self.columns_read, self.target, self.weight}
        return list(islice((name for name in self.inputs if name not in read), MOST_COVARIATES))

    def field(self, column: Any) -> Field:
        """By a column's name, a cross's tuple or a cross's name."""
        names = tuple(map(str, column)) if isinstance(column, tuple | list) else (str(column),)
        if self.positional:
            names = tuple(f"x{name}" if name.isdigit() else name for name in names)
        for field in self.fields:
            if names in (field.columns, (field.name,)):
                return field
        self.require_fields(f"show of column {column!r}")
        encoded = quote((field.name for field in self.fields), 20)
        raise CatfoldError(f"column {column!r} is not encoded. Choose one of {encoded}.")

    def require_fields(self, purpose: str) -> None:
        if not self.fields:
            raise CatfoldError(
                f"no column is encoded, so there is nothing to {purpose}. {NAME_THEM}."
            )

    def with_together(self, by_class: bool) -> "Plan":
        """Once rows that belong together have been given one group."""
        return replace(self, grouped=True, resampled=not by_class)

    def without_grouped(self, settings: Settings, inside: Callable[[Field], bool]) -> "Plan":
        """Leave out, or if they were named warn of, fields whose levels each lie in one group."""
        grouped = [field for field in self.fields if inside(field) and len(field.chain) == 1]
        left_out = [s for s in grouped if settings.columns is None and not s.is_cross]
        reason = "each level lies in one group, so training rows would see only the prior"
        if named := [field.name for field in grouped if field not in left_out]:
            warn(
                f"in column {quote(named)}, {reason}. "
                "Leave it out of `columns`, or group by another."
            )
        kept = tuple(field for field in self.fields if field not in left_out)
        if not kept:
            names = quote(field.name for field in left_out)
            raise CatfoldError(
                f"no column is left to encode: in {names}, {reason}. Use other folds."
            )
        return replace(
            self, grouped=True, fields=kept, skipped=(*self.skipped, *(s.name for s in left_out))
        )


def make_plan(
    settings: Settings,
    inputs: Sequence[str],
    contents: Contents,
    *,
    target: str | None = None,
    weight: str | None = None,
    groups: str | None = None,
    positional: bool = False,
) -> Plan:
    """Decide the fields from what the columns hold. By default there may be none."""

    def label(name: Any) -> str:
        return (
            f"x{name % len(inputs) if name < 0 else name}"
            if positional and isinstance(name, int | np.integer)
            else str(name)
        )

    reserved = [
        name for name in (target, weight, groups, *settings.holdout_columns) if name is not None
    ]
    require_columns(reserved, inputs)
    free = [name for name in inputs if name not in reserved]
    chosen: list[Any]
    skipped: list[str] = []
    if settings.columns is None:
        chosen, skipped = default_columns(free, contents, positional)
        # To give a column a parent is to name it.
        children = {label(child) for child in settings.parents or {}}
        chosen = (
            [name for name in free if name in children or name in chosen] if children else chosen
        )
        skipped = [name for name in skipped if name not in children]
    elif isinstance(settings.columns, str) and settings.columns == "all":
        chosen = free
    elif isinstance(settings.columns, str) or not isinstance(settings.columns, Iterable):
        chosen = [settings.columns]
    else:
        chosen = list(settings.columns)

    crosses = settings.crosses if isinstance(settings.crosses, list | tuple | dict) else []
    for cross in crosses:
        if not isinstance(cross, tuple | list) or len(cross) < 2:
            raise CatfoldError(
                f"crosses holds {cross!r}. Give a list of tuples, such as [('a', 'b')]."
            )
    parents = {label(child): label(parent) for child, parent in (settings.parents or {}).items()}
    require_columns([*parents, *parents.values()], inputs)
    named = [
        tuple(map(label, item if isinstance(item, tuple | list) else [item]))
        for item in (*chosen, *crosses)
    ]
    fields = tuple(make_field(columns, parents) for columns in dict.fromkeys(named))
    plan = Plan(tuple(inputs), fields, tuple(skipped), target, weight, positional)
    _check(plan, settings)
    if settings.has_default_features or not {"ordinal", "onehot"}.isdisjoint(
        settings.feature_names
    ):
        noted = (replace(s, notations=_notations(s.key, contents)) for s in fields)
        plan = replace(plan, fields=tuple(noted))
    if not settings.needs_sample:
        return plan
    others = (
        name
        for name in free
        if name not in plan.columns_read and contents.role(name) in ("integer", "float")
    )
    return replace(plan, covariates=tuple(islice(others, MOST_COVARIATES)))


def make_field(columns: Key, parents: dict[str, str]) -> Field:
    if not columns or len(set(columns)) < len(columns):
        raise CatfoldError(f"the cross {columns!r} must name two or more different columns.")
    return Field(
        columns, tuple(dict.fromkeys(a for name in columns for a in _lineage(name, parents)))
    )


def _lineage(name: str, parents: dict[str, str]) -> list[str]:
    line = [name]
    while line[0] in parents:
        if parents[line[0]] in line:
            raise CatfoldError(f"`parents` leads column {name!r} in a circle. Remove one link.")
        line.insert(0, parents[line[0]])
    return line


def _notations(key: Key, contents: Contents) -> Notations:
    found = {
        name: contents.decimal_mark(name)
        or (contents.role(name) in ("category", "text") and INTERVALS)
        for name in key
    }
    return tuple((name, notation) for name, notation in found.items() if notation)


def _check(plan: Plan, settings: Settings) -> None:
    if not plan.fields and (settings.columns is not None or not plan.inputs):
        raise CatfoldError(
            "there is no column to encode. Give a table that has one, and name it in `columns`."
        )
    require_columns(plan.columns_read, plan.inputs)
    if plan.target in plan.columns_read:
        raise CatfoldError(
            f"column {plan.target!r} is the target, so it cannot be encoded. "
            "Remove it from `columns`."
        )
    if isinstance(settings.order, dict):
        for column in settings.order:
            plan.field(column)
