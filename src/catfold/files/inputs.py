"""From a file's cells to the columns that the core takes, and to those that pass through."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from catfold.errors import require_columns
from catfold.files.reading.numbers import NA_MARKERS, NumberReader, trimmed_cells, without
from catfold.files.reading.paths import Paths
from catfold.files.reading.source import AS_NUMBERS, ReadOptions
from catfold.files.reading.table import Table
from catfold.files.reading.times import read_times, spells_dates
from catfold.holdouts.past import has_durations
from catfold.kernels.arrays import Column, to_arrow
from catfold.keys.levels import Levels
from catfold.keys.values import Spelling, is_text, matches
from catfold.model.model import Model
from catfold.model.plan import Plan

_FILE_TYPES = {str(kind): kind for kind in (pa.int64(), pa.float64(), pa.string())}


class PassedThrough:
    """The columns that came as text and are not encoded. Each has the fit's type, or its own."""

    def __init__(self, model: Model, table: Table, numbers: NumberReader | None = None) -> None:
        layout = model.layout(table.names)
        names = [item for item in layout if isinstance(item, str) and item in table.untyped]
        fitted = {name: _FILE_TYPES.get(kind) for name, kind in model.plan.file_types}
        self.numbers = numbers or NumberReader(
            table, [name for name in names if fitted.get(name) != pa.string()]
        )
        self.types = {x: fitted.get(x) or self.numbers.number_type(x) or pa.string() for x in names}

    def saved_in(self, model: Model) -> Model:
        types = tuple((name, str(kind)) for name, kind in self.types.items())
        return replace(model, plan=replace(model.plan, file_types=types))

    def of(self, batch: pa.Table, typed: bool) -> pa.Table:
        """Numbers get their type if the output is `typed`, and else a decimal point."""
        columns, numbers = dict(zip(batch.column_names, batch.columns, strict=True)), self.numbers
        for name, kind in self.types.items():
            if kind == pa.string():
                continue
            if typed:
                columns[name] = numbers.read_as(name, columns[name], kind)
            elif numbers.separator != "," and numbers.has_decimal_commas(name):
                texts, codes = numbers.standard_text(name, columns[name])
                columns[name] = texts.take(to_arrow(codes))
        return pa.Table.from_arrays(list(columns.values()), names=list(columns))


@dataclass(frozen=True)
class InputFile:
    table: Table
    plan: Plan
    # An encoder from the command line tidies text itself. One from Python may not.
    untidy: Mapping[str, Levels]
    numbers: NumberReader  # of at least the text that parts read as numbers

    def __post_init__(self) -> None:
        for name in _read_as_numbers(self.plan, self.table, self.numbers.profiles):
            self.numbers.require_numbers(name, "column")

    @classmethod
    def for_model(
        cls,
        path: Paths,
        options: ReadOptions,
        model: Model,
        also: Sequence[str] = (),
        learning: bool = False,
    ) -> InputFile:
        plan = model.plan
        table = Table(path, options, [*plan.columns_read, *also, *plan.inputs], learning)
        require_columns([*plan.columns_read, *also], table.names)
        levels = (model.tallies.vocabulary.levels[part.name,] for part in plan.parts_read)
        untyped = (x for x in levels if x.name in table.untyped)
        untidy = {x.name: x for x in untyped if x.kind != "text" or _is_trimmed(x)}
        numbers = _read_as_numbers(plan, table, [*plan.columns_read, *also])
        return cls(table, plan, untidy, NumberReader(table, numbers))

    def read(self, batch: pa.Table, name: str) -> Column:
        """The values of a part."""
        if name in self.untidy:
            texts, codes = trimmed_cells(batch[name])
            if self.untidy[name].kind not in ("text", None):
                texts = without(texts, matches(texts, NA_MARKERS))
            return pa.DictionaryArray.from_arrays(to_arrow(codes), texts, safe=False)
        part = self.plan.parts[name]
        cells = batch[part.source]
        if part.reads_times and (part.source in self.table.untyped or self.has_format(cells)):
            cells = read_times(part.source, cells, self.table.options)
        elif part.reads_numbers and part.source in self.table.untyped:
            cells = self.numbers.read(part.source, cells)
        return part.array(cells)

    def times(self, batch: pa.Table, name: str, numbers: NumberReader) -> Column:
        """A column that `Past` names, as times or numbers."""
        assert self.plan.past
        cells, options, profile = batch[name], self.table.options, numbers.profiles.get(name)
        dated = self.has_format(cells) or bool(profile and profile.odd)
        if not (dated or options.time_format) and (profile or pa.types.is_integer(cells.type)):
            past = self.plan.past
            dated = spells_dates(
                name, cells, has_durations(past), bool(past.half_life or past.window)
            )
        if dated:
            return read_times(name, cells, options)
        if profile:
            numbers.require_numbers(name, "the time column")
        return numbers.read(name, cells) if profile else cells

    def has_format(self, times: Column) -> bool:
        """Whether --time-format says how to read them as dates."""
        spelt = is_text(times.type) or pa.types.is_integer(times.type)
        return spelt and self.table.options.time_format not in (None, AS_NUMBERS)


def _read_as_numbers(plan: Plan, table: Table, among: Collection[str]) -> list[str]:
    columns = (part.source for part in plan.parts.values() if part.reads_numbers)
    return [name for name in columns if name in table.untyped and name in among]


def _is_trimmed(levels: Levels) -> bool:
    return not levels.spelling.trim and Spelling(trim=True).tidy(levels.values) == levels.values
