"""From a file's cells to the columns that the core takes, and to those that pass through."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import pyarrow as pa

from catfold.backends.frames.frames import ArrowFrame
from catfold.errors import CatfoldError, require_columns
from catfold.files.contents import FileContents
from catfold.files.reading.labels import LabelReader, typed_label
from catfold.files.reading.numbers import NA_MARKERS, NumberReader, trimmed_cells, without
from catfold.files.reading.source import ReadOptions
from catfold.files.reading.table import Table
from catfold.files.reading.times import read_times, spells_dates
from catfold.holdouts.folds import Folds
from catfold.holdouts.past import Past
from catfold.kernels.arrays import Column, to_arrow
from catfold.keys.levels import Levels
from catfold.keys.values import Spelling, is_text, matches
from catfold.model.model import Model
from catfold.model.plan import make_plan
from catfold.model.rows import Rows
from catfold.model.settings import Settings
from catfold.tallies.target import read_weights


def passed_through(
    batch: pa.Table, kept: Sequence[str], numbers: NumberReader, typed: bool
) -> pa.Table:
    """Numbers that came as text get their type if the output has types, and else a decimal
    point.
    """
    columns = dict(zip(batch.column_names, batch.columns, strict=True))
    for name in kept:
        column = columns[name]
        if name not in numbers.untyped or numbers.number_type(name) is None:
            continue
        if typed:
            columns[name] = numbers.read(name, column)
        elif (
            numbers.separator != ","
            and numbers.decimal_mark(name) == ","
            and numbers.profiles[name].marked
        ):
            texts, codes = numbers.standard_text(name, column)
            columns[name] = texts.take(to_arrow(codes))
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


class NewRows:
    """A file for a fitted encoder."""

    def __init__(
        self, path: str, options: ReadOptions, model: Model, also: Sequence[str] = ()
    ) -> None:
        self.model = model
        self.table = Table(path, options, [*model.plan.columns_read, *also, *model.plan.inputs])
        require_columns([*model.plan.columns_read, *also], self.table.names)
        levels = (model.tallies.vocabulary.levels[name,] for name in model.plan.columns_read)
        # An encoder from the command line tidies text itself. One from Python may not.
        self.untidy = [
            x
            for x in levels
            if x.name in self.table.untyped and (x.kind != "text" or _is_trimmed(x))
        ]

    def keys(self, batch: pa.Table) -> dict[str, Column]:
        columns = {name: batch[name] for name in self.model.plan.columns_read}
        for levels in self.untidy:
            texts, codes = trimmed_cells(columns[levels.name])
            if levels.kind not in ("text", None):
                texts = without(texts, matches(texts, NA_MARKERS))
            columns[levels.name] = pa.DictionaryArray.from_arrays(
                to_arrow(codes), texts, safe=False
            )
        return columns


def _holds_text(kind: pa.DataType) -> bool:
    """An ordered categorical is not read as text, since it declares its classes."""
    return is_text(kind.value_type if pa.types.is_dictionary(kind) and not kind.ordered else kind)


def _is_trimmed(levels: Levels) -> bool:
    return not levels.spelling.trim and bool(
        Spelling(trim=True).tidy(levels.values).equals(levels.values)
    )


class TrainingRows:
    """A file to learn from. Making one reads it through once, to see which columns are numbers."""

    def __init__(
        self,
        table: Table,
        settings: Settings,
        target: str | None,
        weight: str | None,
        fitted: NewRows | None = None,
    ) -> None:
        self.table, self.target, self.weight, self.fitted = table, target, weight, fitted
        special = [
            name
            for name in (target, weight, *([] if fitted else settings.holdout_columns))
            if name is not None
        ]
        require_columns(special, table.names)
        texts = [name for name in special if _holds_text(table.schema.field(name).type)]
        self.numbers = NumberReader(
            table,
            dict.fromkeys(
                [
                    *([] if fitted else (name for name in table.names if name in table.untyped)),
                    *texts,
                ]
            ),
        )
        if weight in self.numbers.profiles:
            self.numbers.require_numbers(weight, "the weight")
        self.labels = None
        if target in self.numbers.profiles and settings.needs_target:
            before = fitted and fitted.model.tallies.target
            kind = settings.target_kind if settings.positive is None else "binary"
            self.labels = LabelReader(
                table, target, self.numbers, kind, before.classes if before else ()
            )
        if settings.positive is not None and not fitted:
            settings = replace(
                settings,
                positive=(self.labels.label if self.labels else typed_label)(settings.positive),
            )
        self.settings = settings
        contents = FileContents(table, self.numbers, settings.columns is None)
        self.plan = (
            fitted.model.plan
            if fitted
            else make_plan(settings, table.names, contents, target=target, weight=weight)
        )

    @classmethod
    def open(
        cls,
        path: str,
        options: ReadOptions,
        target: str | None,
        weight: str | None,
        **parameters: Any,
    ) -> "TrainingRows":
        if target is None:
            parameters.setdefault("features", ["frequency"])
        settings = Settings(trim=True, **{"crosses": "auto", **parameters})
        if settings.needs_target and target is None:
            raise CatfoldError("labels are needed. Name their column with --target.")
        named = [
            target,
            weight,
            *settings.holdout_columns,
            *(name for link in (settings.parents or {}).items() for name in link),
        ]
        named += settings.columns if isinstance(settings.columns, list) else []
        named += (
            [name for cross in settings.crosses for name in cross]
            if isinstance(settings.crosses, list)
            else []
        )
        return cls(
            Table(path, options, [name for name in named if name is not None]),
            settings,
            target,
            weight,
        )

    @property
    def needed(self) -> list[str]:
        """The columns that a fit reads."""
        names = [
            *self.plan.columns_read,
            self.target,
            self.weight,
            *([] if self.fitted else self.settings.holdout_columns),
        ]
        return [name for name in dict.fromkeys(names) if name is not None]

    def tables(self, purpose: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        return self.table.batches(purpose, [*columns, *self.needed])

    def whole(self) -> Rows:
        others = self.plan.others if self.settings.holdout is not None else []
        return self.rows(self.table.whole([*self.needed, *self.plan.covariates, *others]))

    def keys_and_groups(self, batch: pa.Table) -> Rows:
        holdout = None if self.fitted else self.settings.holdout
        columns = (
            self.fitted.keys(batch)
            if self.fitted
            else {name: batch[name] for name in self.plan.columns_read}
        )
        groups = (
            batch[holdout.by] if isinstance(holdout, Folds) and holdout.by is not None else None
        )
        cells = ArrowFrame(batch).take
        return Rows(columns, len(batch), cells, groups=groups, spelling=self.settings.spelling)

    def labels_of(self, table: pa.Table) -> Column | None:
        if self.target is None or not self.settings.needs_target:
            return None
        return self.labels.read(table[self.target]) if self.labels else table[self.target]

    def rows(self, table: pa.Table) -> Rows:
        covariates = [
            name for name in self.plan.covariates if name in table.column_names and not self.fitted
        ]
        timed = isinstance(self.settings.holdout, Past) and not self.fitted
        return replace(
            self.keys_and_groups(table),
            y=self.labels_of(table),
            weight=None if self.weight is None else read_weights(self._numbers(table, self.weight)),
            times=self._times(table) if timed else {},
            numbers={name: self._numbers(table, name) for name in covariates},
        )

    def _numbers(self, batch: pa.Table, name: str) -> Column:
        return (
            self.numbers.read(name, batch[name]) if name in self.numbers.profiles else batch[name]
        )

    def _times(self, batch: pa.Table) -> Mapping[str, Column]:
        times = {}
        for name in self.settings.holdout_columns:
            profile = self.numbers.profiles.get(name)
            if profile and (
                profile.odd
                or spells_dates(batch[name], isinstance(self.settings.holdout.delay, timedelta))
            ):
                times[name] = read_times(name, batch[name], self.table.options.day_first)
            else:
                if name in self.numbers.profiles:
                    self.numbers.require_numbers(name, "the time column")
                times[name] = self._numbers(batch, name)
        return times
