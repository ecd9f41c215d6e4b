"""A file to learn from, as a source of batches or read whole."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import pyarrow as pa

from catfold.backends.frames.frames import ArrowFrame
from catfold.errors import require_columns
from catfold.features.feature import Need
from catfold.features.output import Noise, Output
from catfold.files.contents import FileContents
from catfold.files.copies import Together
from catfold.files.inputs import InputFile
from catfold.files.reading.labels import LabelReader, typed_label
from catfold.files.reading.numbers import NumberReader
from catfold.files.reading.paths import Paths
from catfold.files.reading.source import ReadOptions
from catfold.files.reading.table import Table
from catfold.holdouts.copies import GROUP, WEIGHT, Copies
from catfold.holdouts.repeats import sample_positions
from catfold.kernels import threads
from catfold.kernels.arrays import Column, Numbers, take_rows
from catfold.keys.parts import Part
from catfold.keys.values import is_text
from catfold.keys.vocabulary import Coder
from catfold.model.model import Model
from catfold.model.plan import Plan, reserved_columns
from catfold.model.planning import make_plan
from catfold.model.rows import Rows
from catfold.model.settings import Settings
from catfold.sources.batches import Batches
from catfold.tallies.measure import Measure
from catfold.tallies.target import read_weights


class TrainingFile(Batches):
    def __init__(self, file: InputFile, numbers: NumberReader, labels: LabelReader | None) -> None:
        super().__init__()
        self.table, self.plan, self.read = file.table, file.plan, file.read
        self.file, self.numbers, self.labels = file, numbers, labels
        self.needed = self.plan.with_reserved(self.plan.columns_read)
        self.noise = Noise(self.plan.seed)
        self.together: Together | None = None

    @classmethod
    def first(
        cls, path: Paths, options: ReadOptions, y: str | None, weight: str | None, asked: Settings
    ) -> tuple[TrainingFile, Settings]:
        """Reads it through once, to see which columns are numbers. `positive` gets its type."""
        reserved = reserved_columns(asked.holdout, y, weight)
        table = Table(path, options, [*reserved, *_columns_named(asked)], learning=True)
        untyped = [name for name in table.names if name in table.untyped]
        numbers = _number_reader(table, untyped, reserved, weight)
        labelled = y if Need.LABELS in asked.needs else None
        labels = _label_reader(table, labelled, numbers, asked.measure)
        if asked.positive is not None:
            positive = (labels.label if labels else typed_label)(asked.positive)
            asked = Settings(asked.encoder, **asked.arguments | {"positive": positive})
        contents = FileContents(table, numbers, asked.columns is None)
        plan = make_plan(asked, table.names, contents, y, weight)
        return cls(InputFile(table, plan, {}, numbers), numbers, labels), asked

    @classmethod
    def later(cls, path: Paths, options: ReadOptions, model: Model, plan: Plan) -> TrainingFile:
        """`plan` is the model's, with this file's target and weight."""
        reserved = [name for name in (plan.target, plan.weight) if name]
        file = InputFile.for_model(path, options, model, [*reserved, *plan.amounts], learning=True)
        plan = plan.for_table(file.table.names)
        reserved = reserved_columns(plan.past, *reserved)
        numbers = _number_reader(file.table, [], reserved, plan.weight)
        classes = model.tallies.target.classes if model.tallies.target else ()
        labels = _label_reader(file.table, plan.target, numbers, plan.measure, classes)
        return cls(replace(file, plan=plan), numbers, labels)

    def tables(self, purpose: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        start, more = 0, self.together.copies.columns if self.together else ()
        for batch in self.table.batches(purpose, [*columns, *more, *self.needed]):
            batch = self.table.joinable(batch)
            yield self.together.marked(batch, start) if self.together else batch
            start += len(batch)

    def encode(self, model: Model, batch: pa.Table, start: int) -> dict[str, Numbers]:
        """The training values of each batch in turn, which begins at row `start`."""
        rows = self._bare_rows(self.together.marked(batch, start) if self.together else batch)
        read = partial(replace(self.file, plan=model.plan).read, batch)
        codes = model.tallies.vocabulary.find(model.plan.keys_read, read, rows.size)
        folds = self.split(rows, start).folds

        def column(output: Output) -> tuple[str, Numbers]:
            return output.name, output.training_values(codes, folds, self.noise, None, read)

        return dict(threads.spread(column, self.outputs, rows.size))

    def whole(self) -> Rows:
        others = self.plan.others if self.plan.holdout is not None else []
        return self.rows(self.table.whole([*self.needed, *self.plan.covariates, *others]))

    def _bare_rows(self, table: pa.Table) -> Rows:
        """With only what it takes to deal and encode them."""
        coder = Coder(partial(self.read, table), len(table), self.plan.spelling)
        by = GROUP if self.together else self.plan.by
        groups = None if by is None else table[by]
        return Rows(coder, ArrowFrame(table).take, self.plan.measure, groups=groups)

    def rows(self, table: pa.Table) -> Rows:
        plan, rows = self.plan, self._bare_rows(table)
        numbers = {x: self._numbers(table, x) for x in plan.covariates if x in table.column_names}
        name = WEIGHT if self.together else plan.weight
        weight = None if name is None else read_weights(self._numbers(table, name))
        typed = {**numbers, **self._times(table)}
        return replace(rows, y=self._labels(table), weight=weight, typed=typed).in_time(plan)

    def copies(self, plan: Plan) -> Copies | None:
        return self._copies

    @cached_property
    def _copies(self) -> Copies | None:
        """From a sample, without holding the table."""
        size, start, parts = self.table.count_rows(self.needed[0]), 0, []
        positions = sample_positions(size)
        for batch in self.tables("Checking", self.plan.others):
            inside = (positions >= start) & (positions < start + len(batch))
            parts.append(take_rows(batch, positions[inside] - start))
            start += len(batch)
        return self.rows(pa.concat_tables(parts)).copies(self.plan, size)

    @cached_property
    def marker(self) -> Together:
        assert self._copies
        batches = self.tables("Matching", self._copies.columns)
        return Together(self._copies, ((x, self.rows(x).weight) for x in batches), self._labels)

    def streams(self) -> bool:
        """Whether batches give what the whole table would."""
        if self.plan.row_by_row or Need.ALL_ROWS in self.plan.needs:
            return False
        self.table.release()
        if not (self.plan.minds_copies(training=True) and self._copies):
            return True
        # With --by, a copy's group is the lowest id, which only the whole table gives.
        return self.plan.by is None and self.marker.suffices

    def keep_together(self, plan: Plan, copies: Copies) -> None:
        self.together = self.marker
        super().keep_together(plan, copies)

    def _labels(self, table: pa.Table) -> Column | None:
        if self.plan.target is None or Need.LABELS not in self.plan.needs:
            return None
        cells = table[self.plan.target]
        return self.labels.read(cells) if self.labels else cells

    def _numbers(self, batch: pa.Table, name: str) -> Column:
        cells = batch[name]
        return self.numbers.read(name, cells) if name in self.numbers.profiles else cells

    def _times(self, batch: pa.Table) -> Mapping[str, Column]:
        """Times that cannot be read are missing, unless they are needed."""
        times = reserved_columns(self.plan.past)
        with suppress(*self.plan.passed_over):
            return {name: self.file.times(batch, name, self.numbers) for name in times}
        return dict.fromkeys(times, pa.nulls(len(batch)))


def _columns_named(asked: Settings) -> list[str]:
    lists = [x for x in (asked.columns, asked.crosses) if isinstance(x, list)]
    items = chain(*lists, (asked.parents or {}).items())
    named = (x for item in items for x in (item if isinstance(item, tuple) else [item]))
    return [*(x.source if isinstance(x, Part) else x for x in named), *(asked.aggregates or ())]


def _number_reader(
    table: Table, wanted: list[str], reserved: list[str], weight: str | None
) -> NumberReader:
    require_columns(reserved, table.names)
    texts = [name for name in reserved if _holds_text(table.schema.field(name).type)]
    numbers = NumberReader(table, dict.fromkeys([*wanted, *texts]))
    if weight in numbers.profiles:
        numbers.require_numbers(weight, "the weight")
    return numbers


def _label_reader(
    table: Table, target: str | None, numbers: NumberReader, measure: Measure, known: Any = ()
) -> LabelReader | None:
    kind = measure.target_type if measure.positive is None else "binary"
    return LabelReader(table, target, numbers, kind, known) if target in numbers.profiles else None


def _holds_text(kind: pa.DataType) -> bool:
    """An ordered categorical is not read as text, since it declares its classes."""
    return is_text(kind.value_type if pa.types.is_dictionary(kind) and not kind.ordered else kind)
