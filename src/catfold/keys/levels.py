"""The levels of one column, and how later values find their codes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.errors import CatfoldError, quote
from catfold.kernels import threads
from catfold.kernels.arrays import UNSEEN, Codes, Column, gather, to_arrow, to_numpy, whole
from catfold.kernels.compiled import table as compiled
from catfold.kernels.limits import MAX_LEVELS
from catfold.keys.distinct import dictionary_parts, distinct
from catfold.keys.kept import KeptIndex
from catfold.keys.notation import Interval, read_interval, read_intervals
from catfold.keys.values import (
    LEADING_ZERO,
    Spelling,
    float32_twin,
    is_number,
    is_text,
    kind_of,
    not_a_level,
    parse,
    plain,
    spell,
    standard,
    type_name,
)

_FEW_ROWS = 128  # for which a dict is quicker than any array call


@dataclass(frozen=True, eq=False)
class Levels:
    """A level's code is its place in `values`, where null is the missing level."""

    name: str
    values: pa.Array
    spelling: Spelling = field(default_factory=Spelling)

    @classmethod
    def learn(cls, name: str, column: Column, spelling: Spelling) -> tuple["Levels", Codes]:
        values, codes = distinct(column, name, spelling)
        levels = cls(name, values, spelling)
        if 0 < len(levels.intervals) < len(values) - values.null_count:
            found = map(levels._code_of_interval, values.to_pylist())
            firsts = [own if code == UNSEEN else code for own, code in enumerate(found)]
            kept, merged = np.unique(firsts, return_inverse=True)
            levels = cls(name, values.take(to_arrow(kept)), spelling)
            codes = gather(merged.astype(np.int32), codes)
        return levels, codes

    def __post_init__(self) -> None:
        if len(self.values) > MAX_LEVELS:
            raise CatfoldError(
                f"column {self.name!r} has over {MAX_LEVELS:,} levels. Leave it out of `columns`."
            )

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels, (self.name, self.values, self.spelling)  # without the cached indexes

    def find(self, column: Column) -> Codes:
        """The code of each row, or UNSEEN."""
        if self.intervals:
            values, codes = distinct(column, self.name, self.spelling)
            return gather(np.array(list(map(self.code_of, values.to_pylist())), np.int32), codes)
        if pa.types.is_dictionary(column.type):
            entries, codes = dictionary_parts(column)
            if len(entries) <= len(codes) and self._stores(entries.type):
                return gather(self.find(entries), codes)
        elif self._stores(column.type) and not (self.spelling and is_text(column.type)):
            return self._find_standard(column)
        values, codes = distinct(column, self.name, self.spelling)
        return gather(self._find_distinct(values), codes)

    def extend(self, values: pa.Array) -> tuple["Levels", Codes]:
        """These levels, followed by those of `values` that are new, and the codes of `values`."""
        codes = self.find(values)
        new = codes == UNSEEN
        if not new.any():
            return self, codes
        added, places = distinct(values.filter(to_arrow(new)), self.name, self.spelling)
        codes = codes.copy()
        codes[new] = places + len(self)
        return replace(self, values=self._followed_by(added)), codes

    @cached_property
    def index(self) -> dict[Any, int]:
        """The code of each plain value. Built on first use, and kept."""
        values = self.values.to_pylist()
        if not (is_text(self.values.type) or pa.types.is_integer(self.values.type)):
            values = map(plain, values)
        return dict(zip(values, range(len(self)), strict=True))

    @cached_property
    def kind(self) -> str | None:
        """The kind of the levels; None if training had only missing values."""
        known = self.values[:2].drop_null()
        return kind_of(plain(known[0].as_py())) if len(known) else None

    @cached_property
    def missing(self) -> int:
        """The code of the missing level, or UNSEEN."""
        return int(np.argmax(to_numpy(self.values.is_null()))) if self.values.null_count else UNSEEN

    @cached_property
    def intervals(self) -> dict[Interval, int]:
        """The code of each interval, if the levels are such. (0, 5] is then also (0.0, 5.0]."""
        return read_intervals(self.values) if is_text(self.values.type) else {}

    @property
    def exact_type(self) -> type | None:
        """The Python type whose values can go straight to `index`."""
        if is_text(self.values.type):
            return None if self.spelling or self.intervals else str
        return int if self.kind == "number" else None

    def code_of(self, value: Any) -> int:
        """The code of one Python value, converted where nothing is lost."""
        if self.intervals and isinstance(text := plain(value), str):
            tidy = self.spelling.tidy_one(text)
            return self.index[tidy] if tidy in self.index else self._code_of_interval(tidy)
        if type(value) is str and self.kind == "text":
            return self.index.get(self.spelling.tidy_one(value), UNSEEN)
        value = plain(value)
        if self.kind == "number" and type(value) in (int, float):
            code = self.index.get(value, UNSEEN)
            if code == UNSEEN and type(value) is float and float32_twin(value) in self.index:
                raise CatfoldError(
                    f"column {self.name!r} was float32 when fitted and is float64 now, or the "
                    f"reverse, so {value} misses the level {float32_twin(value)}. "
                    "Use one width, or text."
                )
            return code
        if isinstance(value, str):
            value = self.spelling.tidy_one(value)
        if isinstance(value, list | dict | set | tuple | np.ndarray):
            raise not_a_level(self.name, type(value).__name__)
        kind = kind_of(value)
        if value is None or self.kind in (kind, None):
            return self.index.get(value, UNSEEN)
        if self.kind == "text":
            return self._code_among_texts(value, kind)
        parsed = parse(value, self.kind) if kind == "text" else None
        if parsed is None or (self.kind == "number" and LEADING_ZERO.match(value)):
            raise self._changed_type(value, f"{value!r} has no exact {self.kind} to match")
        return self.index.get(parsed, UNSEEN)

    def _code_of_interval(self, text: str | None) -> int:
        if text is None:
            return self.missing
        interval = read_interval(text)
        return UNSEEN if interval is None else self.intervals.get(interval, UNSEEN)

    def _stores(self, kind: pa.DataType) -> bool:
        """Whether values of this type are equal exactly when their bytes are."""
        if is_text(kind):
            return is_text(self.values.type)
        return bool(kind == self.values.type == pa.int64())

    def _find_standard(self, column: Column) -> Codes:
        if compiled.takes(column):
            return self._table.find(column)
        if len(column) <= _FEW_ROWS:
            return self._find_in_dict(column)
        if len(self) > len(column):
            keys = whole(column.cast(self.values.type))
            codes, wrong = self._kept.find(keys)
            if wrong.any():
                codes[wrong] = self._find_in_dict(keys.filter(to_arrow(wrong)))
            return codes

        def find_part(rows: slice) -> Codes:
            part = column[rows]
            if part.type == pa.string_view():  # index_in has no kernel for views
                if len(part) > 30 * len(self):
                    values, codes = distinct(part, self.name, Spelling())
                    return gather(self._find_distinct(values), codes)
                part = part.cast(pa.large_string())
            return to_numpy(pc.index_in(part, value_set=self.values), UNSEEN)

        parts = threads.over_rows(find_part, len(column))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _find_in_dict(self, column: Column) -> Codes:
        codes = map(self.index.get, column.to_pylist(), repeat(UNSEEN))
        return np.fromiter(codes, np.int32, len(column))

    @cached_property
    def _kept(self) -> KeptIndex:
        return KeptIndex(self.values, self.missing)

    @cached_property
    def _table(self) -> compiled.HashTable:
        table = compiled.HashTable(self.values.type)
        table.learn(self.values)
        return table

    def _find_distinct(self, values: pa.Array) -> Codes:
        if self._stores(values.type):
            return self._find_standard(values)
        if values.type == pa.float64() and self.values.type == pa.int64():
            numbers = to_numpy(values)
            if np.all((numbers == np.trunc(numbers)) & (np.abs(numbers) < 2**53)):
                return self._find_standard(values.cast(pa.int64()))
        if values.type == self.values.type and len(self) <= 10 * len(values):
            codes = to_numpy(pc.index_in(values, value_set=self.values), UNSEEN)
            if values.type != pa.float64() or codes.min(initial=0) > UNSEEN:
                return codes
        return np.array([self.code_of(value) for value in values.to_pylist()], np.int32)

    def spellings(self, kind: str) -> dict[Any, list[str]]:
        """The text levels that spell each value of another kind."""
        cache: dict[str, dict[Any, list[str]]] = self.__dict__.setdefault("_spellings", {})
        if kind not in cache:
            found: dict[Any, list[str]] = {}
            for text in self.index:
                if text is not None and (value := parse(text, kind)) is not None:
                    found.setdefault(value, []).append(text)
            cache[kind] = found
        return cache[kind]

    def _code_among_texts(self, value: Any, kind: str) -> int:
        spellings = self.spellings(kind)
        if not spellings:
            raise self._changed_type(value, f"no level is a {kind}")
        texts = spellings.get(value)
        if texts is None:
            return UNSEEN
        if len(texts) > 1 or (kind == "number" and LEADING_ZERO.match(texts[0])):
            options = " or ".join(map(repr, dict.fromkeys([spell(value), *texts])))
            raise self._changed_type(value, f"{value} is ambiguous: it could be {options}")
        return self.index[texts[0]]

    def _changed_type(self, value: Any, reason: str) -> CatfoldError:
        fitted = type_name(self.values.type)
        now = {int: "int64", float: "float64"}.get(type(value), kind_of(value))
        return CatfoldError(
            f"column {self.name!r} was {fitted} when fitted but is {now} now, and {reason}. "
            f"Read the column as {fitted}."
        )

    def _followed_by(self, added: pa.Array) -> pa.Array:
        """Both in one type: that of the fit, unless numbers need a wider one."""
        mine = self.values
        if self.kind is None:
            mine = pa.nulls(len(mine), added.type)
        elif added.type != mine.type:
            new = [self._in_fitted_kind(value) for value in added.to_pylist()]
            for kind in [mine.type, *([pa.float64(), pa.uint64()] if is_number(mine.type) else [])]:
                try:
                    converted = standard(pa.array(new), self.spelling).cast(kind)
                    if [plain(value) for value in converted.to_pylist()] == list(map(plain, new)):
                        return pa.concat_arrays([mine.cast(kind), converted])
                except (pa.ArrowException, OverflowError):
                    continue
            example = added.drop_null()[0].as_py()
            raise self._changed_type(example, f"{quote(new)} cannot join its levels")
        return pa.concat_arrays([mine, added])

    def _in_fitted_kind(self, value: Any) -> Any:
        if value is not None and self.kind == "text":
            return spell(value)
        return parse(value, self.kind or "") if isinstance(value, str) else value
