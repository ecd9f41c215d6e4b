"""The parts of a date in each SQL dialect that is run."""

# A cell as a time without a zone. Where a cast would round 23:59:59.9999999 up, it is cut as text.
_CUT = "substr(trim(CAST({0} AS TEXT)), 1, 16)"
_TEXT = _CUT.replace("TEXT", "Nullable(String)")
_YEAR = f"accurateCast(substr({_TEXT}, 1, 4), 'Nullable(Int64)')"
_ZONED = "'catfold: the fit had times without a zone. Convert this one: '"
_TIMESTAMPS = {
    "sqlite": _CUT,
    "duckdb": "CASE WHEN typeof({0}) IN ('TIMESTAMP WITH TIME ZONE', 'TIMESTAMPTZ_NS') "
    f"THEN error({_ZONED} || {{0}}) "
    f"WHEN typeof({{0}}) = 'TIMESTAMP_NS' THEN {_CUT}::TIMESTAMP ELSE {{0}}::TIMESTAMP END",
    # It has no function that raises an error, but a failed cast shows its text.
    "postgres": f"CASE pg_typeof({{0}}) WHEN 'timestamptz'::regtype THEN ({_ZONED} || {{0}})"
    "::TIMESTAMP WHEN 'timestamp'::regtype THEN {0}::TIMESTAMP "
    f"WHEN 'date'::regtype THEN {{0}}::TIMESTAMP ELSE {_CUT}::TIMESTAMP END",
    "spark": f"CASE typeof({{0}}) WHEN 'timestamp' THEN raise_error({_ZONED} || {{0}}) "
    "ELSE CAST({0} AS TIMESTAMP_NTZ) END",
    "mysql": f"CAST({_CUT.replace('TEXT', 'CHAR')} AS DATETIME)",
    # Its times end at 1900 and 2299, but the calendar repeats every 400 years.
    "clickhouse": f"toDateTime64(concat(toString(1900 + ({_YEAR} + 100) % 400), "
    f"substr({_TEXT}, 5), if(length({_TEXT}) > 10, ':00', ' 00:00:00')), 0, 'UTC')",
}
_STRFTIME = {"year": "Y", "month": "m", "dayofyear": "j", "day": "d", "hour": "H", "minute": "M"}
_SQLITE = {unit: f"strftime('%{code}', {{0}})" for unit, code in _STRFTIME.items()} | {
    "quarter": "(strftime('%m', {0}) + 2) / 3",
    "week": "(strftime('%j', {0}, '-3 days', 'weekday 4') + 6) / 7",
    "weekday": "(strftime('%w', {0}) + 6) % 7 + 1",
}
_STANDARD = {"dayofyear": "EXTRACT(doy FROM {0})", "weekday": "EXTRACT(isodow FROM {0})"}
# Each dialect's type of integers, and the units that it does not EXTRACT under their own names.
_UNITS = {
    "duckdb": ("BIGINT", _STANDARD),
    "postgres": ("BIGINT", _STANDARD),
    "spark": ("BIGINT", _STANDARD | {"weekday": "EXTRACT(dow_iso FROM {0})"}),
    "sqlite": ("INTEGER", _SQLITE),
    "mysql": (
        "SIGNED",
        {"week": "WEEKOFYEAR({0})", "dayofyear": "DAYOFYEAR({0})", "weekday": "WEEKDAY({0}) + 1"},
    ),
    "clickhouse": (
        "Nullable(Int64)",
        {
            "year": _YEAR.replace("{0}", "{cell}"),
            "week": "toISOWeek({0})",
            "dayofyear": "toDayOfYear({0})",
            "weekday": "toDayOfWeek({0})",
        },
    ),
}


def date_part_sql(cell: str, unit: str, dialect: str) -> str | None:
    if dialect not in _UNITS:
        return None
    integer, units = _UNITS[dialect]
    part = units.get(unit, f"EXTRACT({unit} FROM {{0}})")
    return f"CAST({part.format(_TIMESTAMPS[dialect].format(cell), cell=cell)} AS {integer})"
