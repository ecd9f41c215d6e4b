"""From a file's cells to the columns that the core takes, and to those that pass through."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from catfold.errors import require_columns
from catfold.files.reading.numbers import NA_MARKERS, NumberReader, trimmed_cells, without
from catfold.files.reading.source import ReadOptions
from catfold.files.reading.table import Table
from catfold.files.reading.times import read_times
from catfold.kernels.arrays import Column, to_arrow
from catfold.keys.levels import Levels
from catfold.keys.values import Spelling, matches
from catfold.model.model import Model
from catfold.model.plan import Plan


def passed_through(
    batch: pa.Table, kept: Sequence[str], numbers: NumberReader, typed: bool
) -> pa.Table:
    """Numbers that came as text get a type if the output is `typed`, and else a decimal point."""
    columns = dict(zip(batch.column_names, batch.columns, strict=True))
    for name in kept:
        if name not in numbers.untyped or numbers.number_type(name) is None:
            continue
        if typed:
            columns[name] = numbers.read(name, columns[name])
            continue
        has_commas = numbers.separator != "," and numbers.decimal_mark(name) == ","
        if has_commas and numbers.profiles[name].marked:
            texts, codes = numbers.standard_text(name, columns[name])
            columns[name] = texts.take(to_arrow(codes))
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


@dataclass(frozen=True)
class InputFile:
    table: Table
    plan: Plan
    # An encoder from the command line tidies text itself. One from Python may not.
    untidy: Mapping[str, Levels]

    @classmethod
    def for_model(
        cls, path: str, options: ReadOptions, model: Model, also: Sequence[str] = ()
    ) -> "InputFile":
        plan = model.plan
        table = Table(path, options, [*plan.columns_read, *also, *plan.inputs])
        require_columns([*plan.columns_read, *also], table.names)
        levels = (model.tallies.vocabulary.levels[part.name,] for part in plan.parts_read)
        untyped = (x for x in levels if x.name in table.untyped)
        return cls(table, plan, {x.name: x for x in untyped if x.kind != "text" or _is_trimmed(x)})

    def read(self, batch: pa.Table, name: str) -> Column:
        """The values of a part."""
        if name in self.untidy:
            texts, codes = trimmed_cells(batch[name])
            if self.untidy[name].kind not in ("text", None):
                texts = without(texts, matches(texts, NA_MARKERS))
            return pa.DictionaryArray.from_arrays(to_arrow(codes), texts, safe=False)
        part = self.plan.parts[name]
        cells = batch[part.source]
        if part.reads_times and part.source in self.table.untyped:
            cells = read_times(part.source, cells, self.table.options.day_first)
        return part.array(cells)


def _is_trimmed(levels: Levels) -> bool:
    return not levels.spelling.trim and Spelling(trim=True).tidy(levels.values) == levels.values
