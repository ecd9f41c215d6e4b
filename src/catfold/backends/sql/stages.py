"""A query in stages: for a few keys at a time, it reads the cells and then joins their tables.

A long CASE would be a thousand times slower than a join, and a null-safe join 200 times, so the
missing level has a branch of its own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.backends.sql.cells import Cells, number, refusal
from catfold.backends.sql.dialects import Dialect, Row
from catfold.backends.sql.tables import AMBIGUOUS, EMPTY, LEVEL, MEANING, NO_VALUE, KeyTable
from catfold.errors import CatfoldError
from catfold.keys.matching import EXACT_FLOATS
from catfold.keys.parts import not_exportable
from catfold.model.plan import Plan

_KEYS_A_STAGE = 20  # each takes up to three joins, and MySQL joins at most 61 tables
_ROWS_A_LIST = 16_000  # Snowflake takes no more, and past twice as many SQLite makes no index
_SOURCE, NUMBER = "catfold_rows", "number"
_STALE = "export this query again: it does not fit the lookup table"


class Stages:
    """`carried` maps a column's name, or a key and one of its fields, to its expression so far."""

    def __init__(
        self, dialect: Dialect, table: str | Sequence[str], columns: list[str], lookups: str | None
    ) -> None:
        self.dialect, self.lookups = dialect, lookups
        self.named: list[str] = []  # queries
        self.source, self.checks = f"{self._table(table)} AS {_SOURCE}", list[str]()
        self.carried: dict[Any, str] = {x: f"{_SOURCE}.{dialect.identifier(x)}" for x in columns}

    def join(self, tables: list[KeyTable], plan: Plan) -> None:
        dialect, parts = self.dialect, plan.parts
        numbers = (x.source for x in parts.values() if x.reads_numbers)
        numbers = (name for name in numbers if name in plan.columns_read)
        if read := {x: number(dialect, x, self.carried[x]) for x in numbers}:
            self.checks += [check for _, check in read.values()]
            self._next_stage({(name, NUMBER): value for name, (value, _) in read.items()})
        for start in range(0, len(tables), _KEYS_A_STAGE):
            some = tables[start : start + _KEYS_A_STAGE]
            if start:
                self._next_stage({})
            new = {}
            for table in (table for table in some if len(table.key) == 1):
                part = parts[table.key[0]]
                column = self.carried[(part.source, NUMBER) if part.reads_numbers else part.source]
                if (cell := part.sql(column, dialect.name)) is None:
                    raise not_exportable(part, f"a {dialect.name} query")
                new[table.key, "cell"] = cell
                if not table.is_computed:
                    new[table.key, "text"] = Cells(dialect, table.guide).text(cell)
                    new[table.key, "typed"] = dialect.typed(cell)
            if new:
                self._next_stage(new)
            if meant := [table for table in some if MEANING in table.answers]:
                self._next_stage({(table.key, MEANING): self._meaning(table) for table in meant})
            for table in some:
                self._join(table)

    def finish(self, columns: dict[str, str]) -> str:
        query = self._select({self.dialect.identifier(name): x for name, x in columns.items()})
        head = "WITH " + ",\n".join(self.named) + "\n" if self.named else ""
        return head + query + self.dialect.query_end

    def _meaning(self, table: KeyTable) -> str:
        read = (self.carried[table.key, what] for what in ("cell", "text", "typed"))
        return Cells(self.dialect, table.guide).meaning(*read)

    def _join(self, table: KeyTable) -> None:
        dialect, key, carried = self.dialect, table.key, self.carried
        cell, text, typed, meaning = (
            carried.pop((key, what), "") for what in ("cell", "text", "typed", MEANING)
        )
        if len(key) > 1:
            cell = f"({carried[key[:-1], 'code']} * {1 << 32} + {carried[key[-1:], 'code']})"
        level, cells, joined = text or cell, Cells(dialect, table.guide), {}
        if LEVEL in table.answers and table.is_computed:
            joined[LEVEL] = self._join_rows(table, [LEVEL], f"CAST({{}} AS {dialect.long})", cell)
        elif LEVEL in table.answers:
            as_key = dialect.as_key.format(dialect.as_text.format("{0}"))
            sought = text
            if table.guide.kind == "number":  # a number's text may be rounded to another level's
                is_short = f"{typed} AND ABS({meaning}) < {EXACT_FLOATS}"
                sought = f"CASE WHEN {is_short} THEN NULL ELSE {text} END"
            joined[LEVEL] = self._join_rows(table, [LEVEL], as_key, dialect.as_key.format(sought))
        if meaning:
            as_key, sought = dialect.cast("{}", dialect.double), meaning
            if table.guide.kind == "datetime":
                as_key = dialect.as_key.format(cells.moment(dialect.as_text.format("{0}")))
                sought = dialect.as_key.format(meaning)
            joined[MEANING] = self._join_rows(table, [MEANING, AMBIGUOUS], as_key, sought)
        if text:
            missed = " AND ".join(f"{name}.sought IS NULL" for name in joined.values())
            may_be = meaning and (self.lookups or len(table.guide.ambiguous[1]))
            ambiguous = f"{joined[MEANING]}.way = '{AMBIGUOUS}'" if may_be else None
            self.checks += cells.refusals(text, typed, meaning, missed, ambiguous)
        for field, otherwise in self._rest(table, level).items():
            found = [f"{name}.{field}" for name in joined.values()]
            carried[key, field] = f"COALESCE({', '.join([*found, otherwise])})"

    def _rest(self, table: KeyTable, level: str) -> dict[str, str]:
        """Each field for a missing or unseen value. With `lookups`, an update may change them."""
        dialect, roles = self.dialect, list(table.rest)
        fields = table.fields(np.array(list(table.rest.values())))

        def either(if_missing: str, if_unseen: str) -> str:
            choice = f"CASE WHEN {level} IS NULL THEN {if_missing} ELSE {if_unseen} END"
            return if_unseen if if_missing == if_unseen else choice

        if self.lookups is None:
            spelt = {name: map(dialect.spelt, x.to_pylist()) for name, x in fields.items()}
            return {
                name: either(*(dialect.cast(dialect.text(x), self._type(name)) for x in texts))
                for name, texts in spelt.items()
            }
        as_key = dialect.as_key.format(dialect.as_text.format("{0}"))
        sought = dialect.as_key.format(either(*map(dialect.text, roles)))
        name = self._join_rows(table, roles, as_key, sought)
        message = f"{_STALE} {self.lookups}_{table.number}."
        self.checks.append(refusal(dialect, f"{name}.sought IS NULL", message))
        return {field: f"{name}.{field}" for field in fields}

    def _join_rows(self, table: KeyTable, roles: list[str], as_key: str, sought: str) -> str:
        """Engines would guess the types of a list or a CSV file, so every column is cast."""
        dialect = self.dialect
        fields = list(table.fields(np.empty(0, np.int64)))

        def quoted(column: str) -> str:
            return f"listed.{dialect.identifier(column)}"  # SQLite takes an unknown name for text

        by = roles[0] if roles[0] in (LEVEL, MEANING) else "role"
        name = f"catfold_{by}{table.number}"
        columns = {"sought": as_key.format(quoted(by))}
        columns |= {field: dialect.cast(quoted(field), self._type(field)) for field in fields}
        has_roles = self.lookups or (AMBIGUOUS in roles and len(table.guide.ambiguous[1]))
        if has_roles:
            columns["way"] = dialect.as_text.format(quoted("role"))
        if self.lookups is None:
            names = [by, *fields, *["role"] * bool(has_roles)]
            rows = [row[: len(names)] for role in roles for row in self._rows(table, role)]
            rows = rows or [[None] * len(names)]
            starts = range(0, len(rows), _ROWS_A_LIST)
            sources = [dialect.listed(names, rows[at : at + _ROWS_A_LIST]) for at in starts]
        else:
            if by == LEVEL and not table.guide.is_typed:
                level = f"CASE {quoted('role')} WHEN '{EMPTY}' THEN '' ELSE {quoted(by)} END"
                columns["sought"], roles = as_key.format(level), [LEVEL, EMPTY]
            no_value = dialect.cast(dialect.text(dialect.spelt(NO_VALUE)), dialect.double)
            columns |= {x: f"NULLIF({columns[x]}, {no_value})" for x in fields if x != "code"}
            chosen = f"{quoted('role')} IN ({', '.join(map(dialect.text, roles))})"
            chosen = f"CASE WHEN {chosen} THEN 1 ELSE 0 END <> 0"  # so that many rows are expected
            sources = [f"{self._table(f'{self.lookups}_{table.number}')} AS listed WHERE {chosen}"]
        selected = ", ".join(f"{value} AS {alias}" for alias, value in columns.items())
        query = "\nUNION ALL ".join(f"SELECT {selected} FROM {source}" for source in sources)
        if dialect.nested_lookup is None:
            self.named.append(dialect.named_query.format(name=name, query=query))
        joined = (dialect.nested_lookup or "{name}").format(name=name, query=query)
        self.source += f"\nLEFT JOIN {joined} ON {name}.sought = {sought}"
        return name

    def _rows(self, table: KeyTable, role: str) -> list[Row]:
        cells, codes = table.answers[role]
        columns = [
            x.to_pylist() if x.type == pa.large_string() else map(self.dialect.spelt, x.to_pylist())
            for x in (cells, *table.fields(codes).values())
        ]
        return [(*row, role) for row in zip(*columns, strict=True)]

    def _type(self, field: str) -> str:
        return self.dialect.long if field == "code" else self.dialect.double

    def _next_stage(self, new: dict[Any, str]) -> None:
        name, carried = f"cf_{len(self.named)}", self.carried | new
        # ClickHouse would take an alias for the column of that name, so each stage has its own.
        aliases = {what: f"{name}_{at}" for at, what in enumerate(carried)}
        if new and self.dialect.once:
            columns = ",\n  ".join(f"{value} AS {aliases[what]}" for what, value in new.items())
            self.source += self.dialect.once.format(columns=columns, name="catfold_new")
            carried |= {what: f"catfold_new.{aliases[what]}" for what in new}
        query = self._select({aliases[what]: value for what, value in carried.items()})
        self.named.append(self.dialect.named_query.format(name=name, query=query))
        self.carried = {what: f"{name}.{alias}" for what, alias in aliases.items()}
        self.source, self.checks = name, []

    def _select(self, columns: dict[str, str]) -> str:
        if len(columns) > self.dialect.most_columns:
            raise CatfoldError(
                f"{self.dialect.name} selects at most {self.dialect.most_columns:,} columns, not "
                f"{len(columns):,}. Encode fewer."
            )
        selected = ",\n  ".join(f"{value} AS {alias}" for alias, value in columns.items())
        checks = "\nWHERE " + "\n  AND ".join(self.checks) if self.checks else ""
        return f"SELECT\n  {selected}\nFROM {self.source}{checks}"

    def _table(self, name: str | Sequence[str]) -> str:
        parts = name.split(".") if isinstance(name, str) else name
        if not 1 <= len(parts) <= 3:
            raise CatfoldError(
                f"the table name {name!r} must have one to three parts. "
                "Give a tuple if a part holds a dot."
            )
        return ".".join(map(self.dialect.identifier, parts))
