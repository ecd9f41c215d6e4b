"""How each SQL dialect quotes, casts, trims, compares and fails. User text is only a literal."""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from catfold.errors import CatfoldError, quote

Row = Sequence[str | None]
_TYPED = (
    "'^(nullable[(]|lowcardinality[(])*(bool|[a-z]*int|decimal|[a-z]*numer|number|float|double"
    "|real|date|time|struct|map|array|tuple|[a-z]+.])'"
)
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def _doubled(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _escaping(**more: str) -> Callable[[str], str]:
    table = str.maketrans(_ESCAPES | more)
    return lambda text: f"'{text.translate(table)}'"


def _postgres_text(text: str) -> str:
    """A setting decides what a backslash means in an ordinary literal, here and in MySQL."""
    return "E" + _doubled(text.replace("\\", "\\\\")) if "\\" in text else _doubled(text)


def _mysql_text(text: str) -> str:
    is_plain = re.fullmatch(r"[ -\[\]-~]*", text)
    return _doubled(text) if is_plain else f"_utf8mb4 X'{text.encode().hex()}'"


@dataclass(frozen=True)
class Dialect:
    """The defaults are standard SQL. In a template, `{0}` is the cell."""

    name: str
    mark: str = '"'  # around a name
    escapes_names: bool = False  # with backslashes, and not by doubling the mark
    bad_name: str = r"\0"  # a pattern for those that it would cut, change or refuse
    longest_name: float = math.inf
    case_counts: bool = False  # in names
    literal: Callable[[str], str] = _doubled
    double: str = "DOUBLE"
    single: str | None = "REAL"
    integer: str = "INTEGER"
    long: str = "BIGINT"
    infinity: str | None = "Infinity"
    as_text: str = "CAST({0} AS VARCHAR)"  # which compares exactly
    as_key: str = "{0}"  # text, to join on
    padded_text: str | None = None  # with the spaces of a CHAR(n), which `as_text` drops
    exact_number: str | None = "{0}"  # what to cast to a double, where text would be rounded
    is_typed: str = ""  # and so not text. By default from `type_of`
    type_of: str = "typeof({0})"
    trim: str = "TRIM({0}, {letters})"
    translate: str | None = "TRANSLATE({0}, {1}, {2})"
    compose: str | None = None
    search: str = "REGEXP_LIKE({0}, {1})"  # for a pattern
    start: str = "^"  # and its anchors
    end: str = "\\z"
    anything: str = ""  # around a pattern that may lie anywhere
    # A condition that holds unless `{0}` does, in which case the query fails with `{1}`.
    # A planner must expect it to hold, as it does of <>, or it joins in nested loops.
    refuse: str = "CAST(CASE WHEN {0} THEN {1} ELSE '1' END AS INTEGER) <> 0"
    once: str | None = None  # joins new `columns`, so that each use does not compute them again
    values: str = "(VALUES {rows}) AS listed ({names})"
    named_query: str = "{name} AS ({query})"
    nested_lookup: str | None = None  # in place of a named query
    query_end: str = ""
    most_columns: float = math.inf
    most_bytes: float = math.inf

    def identifier(self, name: str) -> str:
        size = len(name.encode()) if self.name == "postgres" else len(name)
        if not name or re.search(self.bad_name, name) or size > self.longest_name:
            raise CatfoldError(
                f"{self.name} cannot hold the name {name!r}. Rename the column before fitting."
            )
        if self.escapes_names:
            name = name.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
        escaped = "\\" + self.mark if self.escapes_names else 2 * self.mark
        return self.mark + name.replace(self.mark, escaped) + self.mark

    def text(self, value: str | None) -> str:
        if value and "\0" in value:
            raise CatfoldError(
                f"the level {value!r} has a NUL character, which a query cannot hold. "
                "Use `lookups`."
            )
        return "NULL" if value is None else self.literal(value)

    def spelt(self, number: float | None) -> str | None:
        """Numbers are written as text and cast, so that no engine reads them as decimals."""
        if number is None or math.isnan(number):
            return None
        if math.isinf(number) and self.infinity is None:
            raise CatfoldError(f"{self.name} has no infinite number. Fit without one.")
        return repr(number).replace("inf", self.infinity or "")

    def cast(self, value: str, kind: str) -> str:
        return f"CAST({value} AS {kind})"

    def typed(self, cell: str) -> str:
        kind = f"LOWER({self.type_of.format(cell)})"
        pattern = _TYPED if not self.anything else f"{_TYPED[:-1]}{self.anything}'"
        return self.is_typed.format(cell) or self.search.format(kind, pattern)

    def holds(self, text: str, pattern: str) -> str:
        """For a pattern of classes of characters, which GLOB takes too."""
        return self.search.format(text, self.text(f"{self.anything}{pattern}{self.anything}"))

    def fits(self, text: str, pattern: str) -> str:
        return self.search.format(text, self.text(f"{self.start}({pattern}){self.end}"))

    def trimmed(self, text: str, letters: str) -> str:
        pattern = self.text(f"^[{letters}]+|[{letters}]+{self.end}")
        return self.trim.format(text, letters=self.text(letters), pattern=pattern)

    def listed(self, names: Sequence[str], rows: Sequence[Row]) -> str:
        """A table of text, to select from."""
        quoted = list(map(self.identifier, names))
        return self.values.format(
            rows=", ".join(f"({', '.join(map(self.text, row))})" for row in rows),
            names=", ".join(quoted),
            renamed=", ".join(f"column{at} AS {name}" for at, name in enumerate(quoted, 1)),
            strings=", ".join(f"{name} STRING" for name in quoted),
            nullables=", ".join(f"{name} Nullable(String)" for name in names),
        )


class _MySql(Dialect):
    def listed(self, names: Sequence[str], rows: Sequence[Row]) -> str:
        """MySQL and MariaDB write VALUES differently, and have JSON_TABLE in common."""
        content = self.text(json.dumps(rows, ensure_ascii=False, separators=(",", ":")))
        kind = "LONGTEXT CHARACTER SET utf8mb4"
        columns = (f"{self.identifier(x)} {kind} PATH '$[{at}]'" for at, x in enumerate(names))
        return f"JSON_TABLE({content}, '$[*]' COLUMNS ({', '.join(columns)})) AS listed"


_FAIL = "CASE WHEN {0} THEN %s({1}) ELSE TRUE END"
_SPARK = Dialect(
    "spark",
    mark="`",
    bad_name=r"\0|\$\{",  # Spark replaces ${...} with a setting, even inside quotes
    literal=_escaping(**{"$": "\\u0024"}),
    single="FLOAT",
    as_text="CAST({0} AS STRING)",
    # Through text, since a query that could cast a date to a number does not compile.
    exact_number="CASE typeof({0}) WHEN 'float' THEN CAST(CAST({0} AS STRING) AS FLOAT) "
    "ELSE CAST(CAST({0} AS STRING) AS DOUBLE) END",
    trim="BTRIM({0}, {letters})",
    search="({0} RLIKE {1})",
    refuse=_FAIL % "raise_error",
)
_ALL = (
    Dialect(
        "duckdb",
        as_text='(CAST({0} AS VARCHAR) COLLATE "C")',
        compose="nfc_normalize({0})",
        search="regexp_matches({0}, {1})",
        refuse=_FAIL % "error",
    ),
    Dialect(
        "postgres",
        longest_name=63,
        case_counts=True,
        literal=_postgres_text,
        double="DOUBLE PRECISION",
        as_text='(CAST({0} AS TEXT) COLLATE "C")',
        padded_text="(CASE WHEN pg_typeof({0}) = 'bpchar'::regtype AND {0} IS NOT NULL "
        'THEN concat({0}) ELSE {0}::text END COLLATE "C")',
        exact_number="CASE pg_typeof({0}) WHEN 'real'::regtype THEN {0}::text::real::float8 "
        "ELSE {0}::text::float8 END",
        # COALESCE gives a domain the type that it is based on.
        is_typed="pg_typeof(COALESCE({0}, NULL)) = ANY ('{{bool,int2,int4,int8,numeric,float4,"
        "float8,date,time,timetz,timestamp,timestamptz}}'::regtype[])",
        # Unless it knows that keys are unique, it expects huge joins, and compiles for seconds.
        nested_lookup="(SELECT DISTINCT ON (sought) * FROM (SELECT *, count(*) OVER (PARTITION BY "
        "sought) AS copies FROM ({query}) AS listed) AS counted WHERE CAST(CASE copies WHEN 1 THEN "
        "'1' ELSE 'catfold: a lookup table repeats a level' END AS INTEGER) <> 0) AS {name}",
        once=" CROSS JOIN LATERAL (SELECT {columns} OFFSET 0) AS {name}",
        trim="BTRIM({0}, {letters})",
        compose="normalize({0}, NFC)",
        search="({0} ~ {1})",
        end="$",
        most_columns=1_664,
    ),
    Dialect(
        "sqlite",
        single=None,
        infinity="9e999",
        as_text="(CAST({0} AS TEXT) COLLATE BINARY)",
        is_typed="typeof({0}) IN ('integer', 'real')",
        translate=None,
        search="({0} GLOB {1})",
        anything="*",
        refuse="json_extract('0', CASE WHEN {0} THEN {1} END) IS NULL",
        values="(SELECT {renamed} FROM (VALUES {rows})) AS listed",
        named_query="{name} AS MATERIALIZED ({query})",  # or it gets no index for the join
        most_columns=2_000,
    ),
    _SPARK,
    _MySql(
        "mysql",
        mark="`",
        bad_name="[\0\U00010000-\U0010ffff]|^[\0- ]|\\s\\Z",
        longest_name=64,
        literal=_mysql_text,
        single="FLOAT",
        integer="SIGNED",
        long="SIGNED",
        infinity=None,
        as_text="(CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin)",
        as_key="SHA2({0}, 256)",  # that collation ignores trailing spaces, and long text no index
        is_typed="(CHARSET({0}) = 'binary' AND (COERCIBILITY({0}) > 2 OR HEX({0}) IN ('0', '1')))",
        trim="REGEXP_REPLACE({0}, {pattern}, SPACE(0))",
        translate=None,
        search="({0} REGEXP {1})",
        refuse="EXP(LENGTH({1}) * 99 * COALESCE({0}, 0)) = 1",  # an overflow shows its expression
        # MariaDB names only 64 queries. With a limit it builds an index, and does not merge them.
        nested_lookup=f"({{query}} LIMIT {2**63 - 1}) AS {{name}}",
        most_bytes=2**24 - 1_000,
    ),
    Dialect(
        "clickhouse",
        mark="`",
        escapes_names=True,
        case_counts=True,
        literal=_escaping(),
        double="Nullable(Float64)",  # or a row that joins nothing gets 0
        single="Nullable(Float32)",
        integer="Nullable(Int32)",
        long="Nullable(Int64)",
        as_text="CAST({0} AS Nullable(String))",
        type_of="toTypeName({0})",
        trim="replaceRegexpAll({0}, {pattern}, '')",
        translate="translateUTF8({0}, {1}, {2})",
        compose="normalizeUTF8NFC({0})",
        search="match({0}, {1})",
        refuse="throwIf(ifNull({0}, 0), {1}) = 0",
        values="values('{nullables}', {rows}) AS listed",
        query_end=" SETTINGS precise_float_parsing = 1",
        most_bytes=2**18 - 1_000,  # with room for an INSERT or a FORMAT
    ),
    # The rest are checked against their manuals.
    Dialect(
        "bigquery",
        mark="`",
        escapes_names=True,
        bad_name=r"[\0!\"$()*,./;?@\[\\\]^`{}~]|(?i:^_(table_|file_|partition))",
        longest_name=300,
        literal=_escaping(),
        double="FLOAT64",
        single=None,
        integer="INT64",
        long="INT64",
        exact_number=None,  # a boolean could not be cast, and it has no float32
        as_text="COLLATE(CAST({0} AS STRING), '')",
        compose="NORMALIZE({0}, NFC)",
        search="REGEXP_CONTAINS({0}, {1})",
        refuse=_FAIL % "ERROR",
        values="UNNEST(ARRAY<STRUCT<{strings}>>[{rows}]) AS listed",
        most_columns=10_000,
        most_bytes=10**6,
    ),
    Dialect(
        "snowflake",
        longest_name=255,
        case_counts=True,
        literal=_escaping(**{"&": "\\x26"}),  # which its clients take for a variable
        single=None,
        infinity="inf",
        exact_number="TO_VARIANT({0})",
        type_of="SYSTEM$TYPEOF({0})",
        end="$",
        anything=".*",
        most_bytes=10**6,
    ),
    replace(
        _SPARK,
        name="databricks",
        bad_name=r"[\0$]",
        as_text="(CAST({0} AS STRING) COLLATE UTF8_BINARY)",
        most_bytes=2**24,
    ),
    Dialect(
        "trino",
        trim="TRIM(BOTH {letters} FROM {0})",
        compose="NORMALIZE({0}, NFC)",
        most_bytes=10**6,
    ),
)
DIALECTS = {dialect.name: dialect for dialect in _ALL}


def dialect_named(name: str) -> Dialect:
    usual = {"postgresql": "postgres", "mariadb": "mysql"}.get(str(name).lower(), str(name).lower())
    if usual not in DIALECTS:
        raise CatfoldError(
            f"dialect={name!r} is neither run nor checked, so its values could be wrong. "
            f"Give one of {quote(DIALECTS, 20)}, or join the tables of to_tables yourself."
        )
    return DIALECTS[usual]
