"""Encoding one record with dicts and lists alone, since an array call costs more than the work."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from catfold.errors import CatfoldTypeError, require_columns
from catfold.features.output import Output
from catfold.kernels.arrays import UNSEEN, Key
from catfold.keys.levels import Levels
from catfold.keys.number import Number
from catfold.keys.parts import Part, Plain
from catfold.keys.values import plain
from catfold.keys.vocabulary import with_parts
from catfold.model.model import Model

# Sets one name of the result: from a table at a key's code, from the record, or by a function.
Step = tuple[Any, int, Any]
_PASS, _COMPUTE = -1, -2
_MOST_LAYOUTS = 64


def _reader(part: Part, levels: Levels) -> tuple[str, Any, type | None, Callable[[Any], int]]:
    """The column, its index, the type of cell that is first sought there, and the whole rule."""
    if isinstance(part, Plain):
        exact_type = {"text": str, "number": int}.get(levels.kind or "")
        return part.source, levels.index.get, exact_type, levels.code_of

    def code_of(cell: Any) -> int:
        return levels.code_of(None if plain(cell) is None else part.one(cell))

    return part.source, levels.index.get, None, code_of


class RecordEncoder:
    """Holds nothing that a call changes, other than a cache, so threads may share it."""

    def __init__(self, model: Model) -> None:
        self.model, keys = model, with_parts(model.plan.keys_read)
        self.place = {key: at for at, key in enumerate(keys)}
        levels = model.tallies.vocabulary.levels
        parts = model.plan.parts
        self.columns = [_reader(parts[key[0]], levels[key]) for key in keys if len(key) == 1]
        self.crosses = [
            (self.place[key[:-1]], self.place[key[-1:]], levels[key].index.get)
            for key in keys
            if len(key) > 1
        ]
        self.watches = [
            (self.place[watch.field.key], watch.unknown.data, watch) for watch in model.watches
        ]
        self.guesses = [(self.place[guess.key], guess) for guess in model.guesses]
        self.hindsight = model.hindsight
        self.amounts = [(x.name, Number(x.plus)) for x in model.outputs if x.plus]
        self.amended = model.amended
        self.steps = {output.name: self._steps_for(output) for output in model.outputs}
        self.layouts: dict[tuple[Any, ...], list[Step]] = {}

    def encode(self, record: Mapping[Any, Any]) -> dict[Any, Any]:
        if type(record) is not dict:
            if not hasattr(record, "keys"):
                raise CatfoldTypeError(
                    f"a record maps column names to values, but got {type(record).__name__}. "
                    "Give a dict."
                )
            record = dict(record)
        steps = self.layouts.get(tuple(record))
        if steps is None:
            if not all(type(name) is str for name in record):
                labels = {str(label): label for label in record}
                encoded = self.encode({name: record[label] for name, label in labels.items()})
                return {labels.get(name, name): value for name, value in encoded.items()}
            steps = self._lay_out(tuple(record))
        codes = []
        for name, find, exact_type, code_of in self.columns:
            value = record[name]
            code = find(value) if type(value) is exact_type or value is None else None
            codes.append(code_of(value) if code is None else code)
        for left, right, find in self.crosses:
            codes.append(find(codes[left] << 32 | codes[right], UNSEEN))
        for place, unknown, watch in self.watches:
            if unknown[codes[place]]:
                if not watch.warning:
                    raise watch.error(1, [self._levels(watch.field.key, record)])
                watch.warn()
        if (later := self.hindsight) and later.sees_one(record.get(later.column)):
            later.warn()
        result, added = {}, self._added(codes, record) if self.amended else None
        for name, place, table in steps:
            if place >= 0:
                result[name] = table[codes[place]]
            elif place == _PASS:
                result[name] = record[name]
            else:
                table(codes, added, result)
        return result

    def _levels(self, key: Key, record: Mapping[Any, Any]) -> list[Any]:
        parts = map(self.model.plan.parts.__getitem__, key)
        return [None if plain(record[x.source]) is None else x.one(record[x.source]) for x in parts]

    def _added(self, codes: list[int], record: Mapping[Any, Any]) -> dict[str, float]:
        added = dict.fromkeys(self.amended, 0.0)
        for place, guess in self.guesses:
            if codes[place] == UNSEEN:
                values = guess.one(self._levels(guess.parts, record))
                for name, value in zip(guess.outputs, values, strict=True):
                    added[name] += value
        for name, part in self.amounts:
            number = part.one(record[part.source])
            added[name] += math.nan if number is None else number
        return added

    def _lay_out(self, names: tuple[str, ...]) -> list[Step]:
        require_columns(self.model.plan.columns_read, names)
        steps = [
            (item, _PASS, None) if isinstance(item, str) else self.steps[item.name]
            for item in self.model.layout(names)
        ]
        if len(self.layouts) < _MOST_LAYOUTS:
            self.layouts[names] = steps
        return steps

    def _steps_for(self, output: Output) -> Step:
        name, indicators = output.name, output.indicators
        tables = [(self.place[x.key], x.values.data) for x in output.lookups]
        is_amended = name in self.amended
        if is_plain := len(tables) == 1 and not is_amended:
            tables = [(tables[0][0], output.table.data)]
        place, table = tables[0]
        narrow = output.table.dtype.type
        rounded: Any = float if output.dtype == "float64" else lambda value: float(narrow(value))

        def indicate(codes: list[int], added: Any, result: dict[Any, Any]) -> None:
            result.update(zeros)
            if indicators and (at := table[codes[place]]) >= 0:
                result[indicators[at]] = 1

        def add_up(codes: list[int], added: Any, result: dict[Any, Any]) -> None:
            total = 0.0
            for place, table in tables:
                total += table[codes[place]]
            result[name] = rounded(total + added[name] if is_amended else total)

        def fall_back(codes: list[int], added: Any, result: dict[Any, Any]) -> None:
            for place, table in tables:
                value = table[codes[place]]
                if value == value:
                    break
            result[name] = rounded(value + added[name] if is_amended else value)

        if indicators is not None:
            zeros = dict.fromkeys(indicators, 0)
            return name, _COMPUTE, indicate
        if is_plain:
            return name, place, table
        return name, _COMPUTE, add_up if output.additive else fall_back
