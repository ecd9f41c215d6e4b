"""One SELECT that encodes a table by joining lookup tables to it.

A long CASE would be a thousand times slower than the join, and a null-safe join 200 times, so the
missing level has a branch of its own.
"""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any

import sqlglot
from sqlglot import exp

from catfold.backends.sql.dialects import Dialect
from catfold.backends.sql.tables import KeyTable, key_tables
from catfold.errors import CatfoldError, quote
from catfold.features.output import Output
from catfold.kernels.arrays import UNSEEN
from catfold.keys.parts import Part
from catfold.model.model import Model, names_in

MOST_INLINE_LEVELS = 250_000
_JOINS_A_STAGE = 60  # SQLite joins at most 64 tables
_SOURCE = "catfold_rows"


def to_sql(
    model: Model,
    table: str | Sequence[str],
    dialect: str,
    passthrough: str | Sequence[str] | None,
    lookups: str | None,
) -> str:
    model.require_lenient("SQL")
    writer = Dialect(str(dialect).lower().replace("postgresql", "postgres"))
    if not writer.name or sqlglot.Dialect.get(writer.name) is None:
        raise CatfoldError(
            f"dialect={dialect!r} is not known. Give 'duckdb', 'postgres', 'sqlite' or 'spark'."
        )
    plan = model.plan
    if passthrough is None:
        passthrough = [name for name in plan.inputs if name not in (plan.target, plan.weight)]
        layout = model.layout(passthrough)
    else:
        named = [passthrough] if isinstance(passthrough, str) else list(map(str, passthrough))
        layout = [*named, *(x for x in model.layout(plan.columns_read) if isinstance(x, Output))]
    if not layout:
        plan.require_fields("select")
    _check_names(writer, names_in(layout))
    tables, reads = key_tables(model)
    size = sum(len(table.levels) for table in tables.values())
    if lookups is None and size > MOST_INLINE_LEVELS:
        raise CatfoldError(
            f"{size:,} levels are over the limit of {MOST_INLINE_LEVELS:,} for the text of a "
            "query. Export them with to_tables, and name their prefix in `lookups`."
        )
    kept = [item for item in layout if isinstance(item, str)]
    query = _Query(writer, table, [*plan.columns_read, *kept])
    for key_table in tables.values():
        query.join(key_table, plan.parts[key_table.key[0]], lookups)
    values = []
    for item in layout:
        if isinstance(item, str):
            values.append(query.carried[item].copy())
        else:
            parts = [query.carried[key_table.key, at].copy() for key_table, at in reads[item.name]]
            values += _output(writer, item, parts)
    named_values = zip(map(writer.identifier, names_in(layout)), values, strict=True)
    return query.finish([exp.Alias(this=value, alias=name) for name, value in named_values])


def _check_names(writer: Dialect, names: list[str]) -> None:
    folded = Counter(name if writer.name == "postgres" else name.lower() for name in names)
    if clashes := [name for name, count in folded.items() if count > 1]:
        raise CatfoldError(
            f"{writer.name} would see two columns named {quote(clashes)}. "
            "Rename one, or leave it out of `passthrough`."
        )
    if len(names) > writer.most_columns:
        raise CatfoldError(
            f"{writer.name} selects at most {writer.most_columns:,} columns, not {len(names):,}. "
            "Encode fewer."
        )


def _output(writer: Dialect, output: Output, parts: list[Any]) -> list[Any]:
    value = parts[0]
    if output.additive:
        value = reduce(lambda a, b: exp.Add(this=a, expression=b), parts)
    elif len(parts) > 1:
        value = exp.Coalesce(this=value, expressions=parts[1:])
    if output.indicators is not None:
        places = range(len(output.indicators))
        return [exp.Case().when(value.eq(place), "1").else_("0") for place in places]
    if output.additive and output.dtype == "float32":
        if writer.name == "sqlite":
            raise CatfoldError(
                "sqlite cannot round the 'joint' feature to float32. Fit with dtype='float64'."
            )
        value = exp.cast(value, "FLOAT")
    kind = "DOUBLE" if "float" in output.dtype else "INT"
    return [exp.Cast(this=value, to=exp.DataType.build(kind))]


class _Query:
    """`carried` maps a column's name, a key's code or a key's value to its expression so far."""

    def __init__(self, writer: Dialect, table: str | Sequence[str], columns: list[str]) -> None:
        self.writer, self.ctes, self.joins = writer, dict[str, exp.Select](), list[exp.Join]()
        self.source = self._table(table, _SOURCE)
        self.carried: dict[Any, Any] = {
            name: exp.column(writer.identifier(name), _SOURCE) for name in columns
        }

    def join(self, table: KeyTable, part: Part, lookups: str | None) -> None:
        if len(self.joins) == _JOINS_A_STAGE:
            self._next_stage()
        writer, name, key = self.writer, f"catfold_lookup{table.number}", table.key
        self._define(table, name, lookups)
        if len(key) == 1:
            level = writer.level(writer.part(part, self.carried[part.source]), table.levels)
        else:
            level = self.carried[key[:-1], "code"] * (1 << 32) + self.carried[key[-1:], "code"]
        matches = exp.column("level", name, quoted=True).eq(level)
        self.joins.append(exp.Join(this=exp.to_table(name), side="LEFT", on=matches))
        missing = table.levels.missing

        def column(field: str, if_missing: Any, if_unseen: Any) -> Any:
            found = exp.column(field, name, quoted=True)
            if missing != UNSEEN:
                is_missing = exp.paren(level).is_(exp.Null())
                if_unseen = exp.Case().when(is_missing, if_missing).else_(if_unseen)
            return exp.Coalesce(this=found, expressions=[if_unseen])

        if table.has_code:
            self.carried[key, "code"] = column("code", writer.literal(missing), exp.Null())
        for at, values in enumerate(table.values):
            if_missing, if_unseen = writer.number(values[missing]), writer.number(values[UNSEEN])
            self.carried[key, at] = column(f"value{at}", if_missing, if_unseen)

    def finish(self, columns: list[Any]) -> str:
        query, dialect = self._select(columns), self.writer.name
        for name, definition in self.ctes.items():
            # SQLite indexes a table for the join only if it is materialised.
            query.with_(name, as_=definition, materialized=dialect == "sqlite" or None, copy=False)
        return str(query.sql(dialect, copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE))

    def _define(self, table: KeyTable, name: str, lookups: str | None) -> None:
        """Engines would guess the types of a VALUES list or a CSV file, so every column is cast."""
        writer, content = self.writer, table.to_arrow()
        fields = found = content.column_names
        if lookups is None:
            columns = [map(writer.literal, column.to_pylist()) for column in content.columns]
            rows = [exp.Tuple(expressions=list(row)) for row in zip(*columns, strict=True)]
            rows = rows or [exp.Tuple(expressions=[exp.Null() for _ in fields])]
            source: Any = exp.Values(expressions=rows)
            # SQLite's names, which it cannot change.
            found = [f"column{at + 1}" for at in range(len(fields))]
            names = None if writer.name == "sqlite" else list(map(writer.identifier, found))
            source.set("alias", exp.TableAlias(this=exp.to_identifier("listed"), columns=names))
        else:
            source = self._table(f"{lookups}_{table.number}", "listed")
        types = [writer.level_type(table.levels)]
        types += ["BIGINT"] * table.has_code + ["DOUBLE"] * len(table.values)
        cast = [
            exp.cast(exp.column(column, quoted=True), kind).as_(field, quoted=True)
            for column, kind, field in zip(found, types, fields, strict=True)
        ]
        self.ctes[name] = exp.select(*cast).from_(source, copy=False)

    def _next_stage(self) -> None:
        if len(self.carried) > self.writer.most_columns:
            raise CatfoldError(
                f"{self.writer.name} selects at most {self.writer.most_columns:,} columns. "
                "Encode fewer."
            )
        name = f"catfold_stage{len(self.ctes)}"
        aliases = {what: f"c{at}" for at, what in enumerate(self.carried)}
        columns = [self.carried[what].as_(alias) for what, alias in aliases.items()]
        self.ctes[name] = self._select(columns)
        self.carried = {what: exp.column(alias, name) for what, alias in aliases.items()}
        self.source, self.joins = exp.to_table(name), []

    def _select(self, columns: list[Any]) -> exp.Select:
        return exp.Select(expressions=columns, joins=self.joins).from_(self.source, copy=False)

    def _table(self, name: str | Sequence[str], alias: str) -> exp.Table:
        parts = list(
            map(self.writer.identifier, name.split(".") if isinstance(name, str) else name)
        )
        if not 1 <= len(parts) <= 3:
            raise CatfoldError(
                f"the table name {name!r} must have one to three parts. "
                "Give a tuple if a part holds a dot."
            )
        named = dict(zip(("this", "db", "catalog"), reversed(parts), strict=False))
        return exp.Table(**named, alias=exp.TableAlias(this=exp.to_identifier(alias)))
