"""How names, levels and numbers are written in each SQL dialect. User text is only a literal."""

import math
import re
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from catfold.errors import CatfoldError
from catfold.kernels.arrays import texts_to_arrow
from catfold.keys.levels import Levels
from catfold.keys.parts import Part, not_exportable
from catfold.keys.values import SPACES, type_name

_MOST_REPLACEMENTS = 20  # SQLite's parser nests no deeper than a few dozen calls


def _call(function: str, *arguments: Any) -> exp.Anonymous:
    """Under this very name, which sqlglot does not translate."""
    return exp.Anonymous(this=function, expressions=list(arguments))


@dataclass(frozen=True)
class Dialect:
    name: str

    @property
    def most_columns(self) -> float:
        return {"postgres": 1_664, "sqlite": 2_000}.get(self.name, math.inf)

    def identifier(self, name: str) -> exp.Identifier:
        too_long = self.name == "postgres" and len(name.encode()) > 63
        if not name or "\0" in name or too_long or (self.name == "spark" and "${" in name):
            raise CatfoldError(
                f"{self.name} cannot hold the name {name!r}. Rename the column before fitting."
            )
        return exp.Identifier(this=name, quoted=True)

    def text(self, value: str) -> Any:
        if "\0" in value:
            raise CatfoldError(
                f"the level {value!r} has a NUL character, which a query cannot hold. "
                "Use `lookups`."
            )
        # Spark replaces ${...} with a setting, even inside quotes.
        pieces = re.split(r"(?<=\$)(?=\{)", value) if self.name == "spark" else [value]
        literals = [exp.Literal.string(piece) for piece in pieces]
        return _call("CONCAT", *literals) if pieces[1:] else literals[0]

    def number(self, value: float | None) -> Any:
        """With an exponent, so that no engine reads it as a decimal. NaN is NULL."""
        if value is None or math.isnan(value):
            return exp.Null()
        if math.isinf(value) and self.name != "sqlite":
            return exp.cast(exp.Literal.string("Infinity" if value > 0 else "-Infinity"), "DOUBLE")
        text = repr(float(value)).replace("inf", "9e999")
        return exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)

    def literal(self, value: Any) -> Any:
        if isinstance(value, bool):
            return exp.Boolean(this=value)
        if isinstance(value, int):
            return exp.Literal(this=str(value), is_string=False)
        if isinstance(value, date):
            return exp.Literal.string(str(value))
        return self.text(value) if isinstance(value, str) else self.number(value)

    def level_type(self, levels: Levels) -> str:
        kind = levels.values.type
        types = {
            pa.large_string(): "TEXT",
            pa.null(): "TEXT",
            pa.int64(): "BIGINT",
            pa.float64(): "DOUBLE",
            pa.bool_(): "BOOLEAN",
        }
        if self.name != "sqlite":
            naive = "TIMESTAMPNTZ" if self.name == "spark" else "TIMESTAMP"
            types |= {pa.timestamp(unit): naive for unit in ("s", "ms", "us")}
            types[pa.date32()] = "DATE"
        if kind not in types:
            raise CatfoldError(
                f"column {levels.name!r} holds {type_name(kind)}, which {self.name} cannot match "
                "exactly. Fit on it as text."
            )
        return types[kind]

    def part(self, part: Part, column: Any) -> Any:
        if (text := part.sql(column.sql(self.name), self.name)) is None:
            raise not_exportable(part, f"a {self.name} query")
        return exp.Var(this=text)

    def level(self, column: Any, levels: Levels) -> Any:
        """A column as its levels are stored: text tidied, and NaN as NULL."""
        kind = self.level_type(levels)
        if kind == "TEXT":
            column = exp.cast(column, "TEXT")
            if levels.spelling.trim:
                trim = "BTRIM" if self.name in ("spark", "postgres") else "TRIM"
                trimmed = _call(trim, column, self.text(SPACES))
                column = exp.Nullif(this=trimmed, expression=self.text(""))
            return self._lowered(column, levels) if levels.spelling.ignore_case else column
        if kind in ("BIGINT", "DOUBLE") and self.name != "sqlite":
            is_nan = exp.cast(column.copy(), "DOUBLE").eq(exp.cast(self.text("NaN"), "DOUBLE"))
            return exp.Case().when(is_nan, exp.Null()).else_(column)
        return column

    def _lowered(self, column: Any, levels: Levels) -> Any:
        """LOWER differs by engine and locale, so the letters that can matter are spelt out."""
        used = set("".join(levels.values.drop_null().to_pylist()))
        pairs = {upper: lower for upper, lower in _capitals().items() if lower in used}
        if self.name != "sqlite":
            capitals, small = "".join(pairs), "".join(pairs.values())
            return _call("TRANSLATE", column, self.text(capitals), self.text(small))
        others = {upper: lower for upper, lower in pairs.items() if not upper.isascii()}
        if len(others) > _MOST_REPLACEMENTS:
            raise CatfoldError(
                f"sqlite cannot ignore the case of the letters in column {levels.name!r}. "
                "Fit without ignore_case."
            )
        for upper, lower in others.items():
            column = _call("REPLACE", column, self.text(upper), self.text(lower))
        return exp.Lower(this=column)


@cache
def _capitals() -> dict[str, str]:
    letters = [chr(point) for point in range(0x1F000) if not 0xD800 <= point < 0xE000]
    lowered = pc.utf8_lower(texts_to_arrow(letters)).to_pylist()
    return {upper: lower for upper, lower in zip(letters, lowered, strict=True) if upper != lower}
