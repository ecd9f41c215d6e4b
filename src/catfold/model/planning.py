"""From the settings and what a table's columns hold, to a plan."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

import numpy as np

from catfold.errors import CatfoldError, quote, require_columns
from catfold.features.feature import Need
from catfold.features.field import Field
from catfold.features.registry import AGGREGATE, IF_FEW_LEVELS
from catfold.holdouts.folds import Folds
from catfold.holdouts.past import Past, recencies_of
from catfold.kernels.arrays import Key
from catfold.keys.notation import INTERVALS, Notations
from catfold.keys.parts import Part, Plain
from catfold.keys.registry import PARTS
from catfold.keys.roles import Contents, default_columns, role_of
from catfold.keys.several import Several
from catfold.keys.values import Spelling
from catfold.model.checks import follows_target, numbers_are_target
from catfold.model.orders import as_levels
from catfold.model.plan import MOST_COVARIATES, Plan, column_name, reserved_columns
from catfold.model.settings import ENCODERS, Settings


def make_plan(
    settings: Settings,
    inputs: Sequence[str],
    contents: Contents,
    y: Any = None,
    weight: Any = None,
    groups: Any = None,
    positional: bool = False,
) -> Plan:
    """Of checked settings. By default there may be no field."""
    holdout, parts = settings.holdout, _Parts(inputs, contents, positional)
    target, weight, by = (column_name(argument, positional) for argument in (y, weight, groups))
    reserved = reserved_columns(holdout, target, weight, by)
    require_columns(reserved, inputs)
    if isinstance(holdout, Folds) and holdout.by is not None:
        if groups is not None:
            raise CatfoldError(
                f"groups are given twice: by column {holdout.by!r} and by `groups`. "
                "Use one; with metadata routing, set_fit_request(groups=False) declines them."
            )
        by = holdout.by
    if holdout is not None and target in reserved_columns(holdout, by):
        raise follows_target(target)
    keeps = not isinstance(settings.cv, Folds | Past) or settings.cv.keep
    dropped = () if keeps else tuple(dict.fromkeys(reserved_columns(settings.cv, by)))
    free = [name for name in inputs if name not in reserved and name not in dropped]
    parents = {parts.name(a): parts.name(b) for a, b in (settings.parents or {}).items()}
    amounts = {parts.column(name): own for name, own in settings.statistics.items()}
    if target in amounts:
        raise numbers_are_target(target)
    named, skipped = _choose(settings, [x for x in free if x not in amounts], parents, parts)
    trim, ignore_case = bool(settings.trim), bool(settings.ignore_case)
    plan = Plan(
        settings.encoder,
        tuple(inputs),
        parts.found,
        tuple(Field(columns, _key(columns, parents)) for columns in named),
        settings.measure,
        Spelling(trim, ignore_case, compose=trim or ignore_case),
        tuple(skipped),
        target,
        weight,
        holdout if isinstance(holdout, Past) else None,
        dropped,
        positional,
        bool(settings.keep),
        bool(settings.sparse),
        holdout=holdout,
        seed=settings.seed,
        by=None if holdout is None else by,
        given_groups=groups is not None,
        named=settings.columns is not None,
    )
    if not plan.fields and (plan.named or not inputs):
        raise CatfoldError(
            "there is no column to encode. Give a table that has one, and name it in `columns`."
        )
    if plan.past and (early := next((x for x in parts.learned if x.is_learned), None)):
        raise CatfoldError(
            f"under Past, {early!r} would take its edges from later rows. Give a list of edges."
        )
    if target in plan.columns_read:
        raise CatfoldError(
            f"column {target!r} is the target, so it cannot be encoded. Remove it from `columns`."
        )
    plan = _with_features(plan, settings, parts, amounts).with_amounts()
    plan = _with_mixes(plan, settings)
    text = _with_names(plan, settings)
    if not plan.fits_jointly:
        return plan
    keyed = {part.source for part in plan.parts_read}
    unread = (name for name in free if name not in keyed)
    numbers = (name for name in unread if role_of(contents.type(name)) in ("integer", "float"))
    return replace(plan, text=text, covariates=tuple(islice(numbers, MOST_COVARIATES)))


def _with_mixes(plan: Plan, settings: Settings) -> Plan:
    """Refuses what a row of several levels cannot have. Their columns are replaced."""
    replaced, tidied = [], dict(plan.parts)
    for field in plan.fields:
        if not (parts := [x for x in map(plan.parts.get, field.key) if isinstance(x, Several)]):
            continue
        replaced.append((part := parts[0]).source)
        tidied[part.name] = part.tidied(plan.spelling)
        odd = [x for x in field.features if x.needs & {Need.ORDER, Need.ALL_ROWS}]
        if odd or len(parts) > 1 or settings.holdout == "loo":
            what, remedy = "cv='loo'", "Use folds"
            if odd:
                what, remedy = str(odd[0]), "Use means, weight of evidence or frequencies"
            elif len(parts) > 1:
                what, remedy = repr(parts[1]), "Give one of them as a plain column"
            raise CatfoldError(
                f"{part!r} gives a row several levels, so it cannot go with {what}. {remedy}."
            )
    if replaced and all(plan.several(field.key) for field in plan.fields):
        plan = _without_joint(plan, settings)
    dropped = plan.dropped if plan.keep else (*plan.dropped, *dict.fromkeys(replaced))
    return replace(plan, parts=tidied, dropped=dropped) if replaced else plan


def _without_joint(plan: Plan, settings: Settings) -> Plan:
    asked = Need.BINS if settings.has_default_features else Need.JOINT_FIT
    if asked in plan.needs:
        raise CatfoldError(
            f"{plan.needs[asked]} leaves out Words and Split, and there is no other column to "
            "encode. Add one, or do without it."
        )
    fields = (
        replace(field, features=tuple(x for x in field.features if Need.JOINT_FIT not in x.needs))
        for field in plan.fields
    )
    return replace(plan, fields=tuple(fields), searches=False)


def _with_names(plan: Plan, settings: Settings) -> Literal[True] | tuple[str, ...]:
    if not (given := settings.names_given):
        return (settings.tries_names and Need.JOINT_FIT in plan.needs) or ()
    fields = list(map(plan.field, given))
    single = (x for x in fields if not (x.is_cross or plan.several(x.key)))
    if odd := set(fields) - {x for x in single if plan.parts[x.name].has_names}:
        raise CatfoldError(
            f"the levels of {quote(x.name for x in odd)} have no names. Remove it from `text`."
        )
    return tuple(field.name for field in fields)


class _Parts:
    """Turns whatever stands for a column into a part."""

    def __init__(self, inputs: Sequence[str], contents: Contents, positional: bool) -> None:
        self.inputs, self.known = inputs, set(inputs)
        self.contents, self.positional = contents, positional
        self.found: dict[str, Part] = {}
        self.learned: dict[Part, Part] = {}  # by the user's own, since learning may read all rows

    def column(self, column: Any) -> str:
        if self.positional and isinstance(column, int | np.integer):
            column = f"x{column % len(self.inputs) if column < 0 else column}"
        if (column := str(column)) not in self.known:
            require_columns([column], self.inputs)
        return str(column)

    def name(self, item: Any) -> str:
        column = self.column(item.column if isinstance(item, Part) else item)
        if not isinstance(item, Part):
            self.found[column] = Plain(column)
            return column
        if type(item) is not PARTS.get(item.kind):
            raise CatfoldError(f"{item!r} could not be saved. Use one of catfold's own classes.")
        if item not in self.learned:
            self.learned[item] = replace(item, column=column).learn(self.contents)
        part = self.learned[item]
        if part.name in self.known or self.found.setdefault(part.name, part) != part:
            raise CatfoldError(
                f"{item!r} would be called {part.name!r}, as another column is. Rename or drop one."
            )
        return part.name

    def notations(self, key: Key) -> Notations:
        found = []
        for name in (name for name in key if name in self.known):
            if mark := self.contents.decimal_mark(name):
                found.append((name, mark))
            elif role_of(self.contents.type(name)) in ("category", "text"):
                found.append((name, INTERVALS))
        return tuple(found)


def _choose(
    settings: Settings, free: list[str], parents: dict[str, str], parts: _Parts
) -> tuple[list[Key], list[str]]:
    """The columns and crosses to encode, and the columns that are skipped."""
    columns = settings.columns
    skipped: list[str] = []
    if columns is None:
        chosen, skipped = default_columns(free, parts.contents, parts.positional)
        # To give a column a parent is to name it.
        wanted = {*chosen, *parents}
        columns = [name for name in free if name in wanted]
        columns += [parts.found[child] for child in parents if child not in parts.known]
        skipped = [name for name in skipped if name not in parents]
    elif isinstance(columns, str) or not isinstance(columns, Iterable):
        columns = free if columns == "all" else [columns]
    crosses = settings.crosses if isinstance(settings.crosses, list | tuple | dict) else []
    for cross in crosses:
        if not isinstance(cross, tuple | list) or len(cross) < 2:
            raise CatfoldError(
                f"crosses holds {cross!r}. Give a list of tuples, such as [('a', 'b')]."
            )
    items = [item if isinstance(item, tuple | list) else [item] for item in (*columns, *crosses)]
    if not parts.positional:  # to name all that are absent at once
        plain = (str(x) for item in items for x in item if not isinstance(x, Part))
        require_columns(plain, parts.inputs)
    return list(dict.fromkeys(tuple(map(parts.name, item)) for item in items)), skipped


def _key(columns: Key, parents: dict[str, str]) -> Key:
    if not columns or len(set(columns)) < len(columns):
        raise CatfoldError(f"the cross {columns!r} must name two or more different columns.")
    return tuple(dict.fromkeys(part for name in columns for part in _lineage(name, parents)))


def _lineage(name: str, parents: dict[str, str]) -> list[str]:
    line = [name]
    while line[0] in parents:
        if parents[line[0]] in line:
            raise CatfoldError(f"`parents` leads column {name!r} in a circle. Remove one link.")
        line.insert(0, parents[line[0]])
    return line


def _with_features(
    plan: Plan, settings: Settings, parts: _Parts, amounts: Mapping[str, list[str]]
) -> Plan:
    order, defaults = settings.order, settings.has_default_features
    if isinstance(order, Mapping):
        given = {plan.field(column).name: levels for column, levels in order.items()}
    else:
        given = {} if isinstance(order, str) else {field.name: order for field in plan.fields}
    ordered = Need.ORDER in settings.needs
    singles = (field.name for field in plan.fields if ordered and len(field.key) == 1)
    listed = {name: as_levels(name, given[name]) for name in singles if name in given}

    usual = order if isinstance(order, str) else "auto"
    aggregates = tuple(
        settings.made([AGGREGATE], amount=name, statistic=statistic)[0]
        for name, own in amounts.items()
        for statistic in dict.fromkeys(own)
    )
    features = settings.made(settings.feature_kinds, order=usual) + aggregates
    with_list = settings.made(settings.feature_kinds, order="given") + aggregates if listed else ()
    if_few = settings.made(IF_FEW_LEVELS, order=usual) + aggregates if defaults else ()
    fields = tuple(
        Field(
            field.columns,
            field.key,
            with_list if field.name in listed else features,
            settings.holdout_kind,
            suffixed=plan.keep or field.is_cross or settings.encoder not in ENCODERS,
            defaults=defaults,
            if_few_levels=() if plan.several(field.key) else if_few,
            notations=parts.notations(field.key) if ordered or defaults else (),
            recencies=recencies_of(plan.past) if plan.past else (),
        )
        for field in plan.fields
    )
    # A cross is judged by the labels that it explains, so some feature of its own must read them.
    reads_labels = any(Need.LABELS in x.needs and Need.JOINT_FIT not in x.needs for x in features)
    searches = isinstance(settings.crosses, str) and reads_labels
    return replace(plan, fields=fields, searches=searches, orders=tuple(listed.items()))
