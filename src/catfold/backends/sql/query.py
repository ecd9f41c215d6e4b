"""One SELECT that encodes a table by joining lookup tables to it."""

from collections import Counter
from collections.abc import Sequence

from catfold.backends.sql.dialects import Dialect, dialect_named
from catfold.backends.sql.stages import NUMBER, Stages
from catfold.backends.sql.tables import key_tables
from catfold.errors import CatfoldError, quote
from catfold.features.output import Output
from catfold.model.model import Model, names_in

MOST_INLINE_LEVELS = 250_000
_USE_LOOKUPS = "Export them with to_tables, and name their prefix in `lookups`."


def to_sql(
    model: Model,
    table: str | Sequence[str],
    dialect_name: str,
    passthrough: str | Sequence[str] | None,
    lookups: str | None,
) -> str:
    model.require_exportable("SQL")
    dialect, plan = dialect_named(dialect_name), model.plan
    if passthrough is None:
        layout = model.layout(plan.later_inputs)
    else:
        named = [passthrough] if isinstance(passthrough, str) else list(map(str, passthrough))
        layout = [*named, *(x for x in model.layout(plan.columns_read) if isinstance(x, Output))]
    if not layout:
        plan.require_fields("select")
    _check_names(dialect, names_in(layout))
    tables, reads = key_tables(model)
    size = sum(len(table.guide.levels) for table in tables.values())
    if lookups is None and size > MOST_INLINE_LEVELS:
        raise CatfoldError(
            f"{size:,} levels are over the limit of {MOST_INLINE_LEVELS:,} for the text of a "
            f"query. {_USE_LOOKUPS}"
        )
    kept = [item for item in layout if isinstance(item, str)]
    stages = Stages(dialect, table, [*plan.columns_read, *kept], lookups)
    stages.join(list(tables.values()), plan)
    values = []
    for item in layout:
        if isinstance(item, str):
            values.append(stages.carried[item])
        else:
            found = [stages.carried[read] for read in reads[item.name]]
            values += _output(dialect, item, found, stages.carried.get((item.plus, NUMBER)))
    query = stages.finish(dict(zip(names_in(layout), values, strict=True)))
    if (size := len(query.encode())) > dialect.most_bytes:
        remedy = "Encode fewer columns." if lookups else f"It holds the levels. {_USE_LOOKUPS}"
        raise CatfoldError(
            f"the query has {size:,} bytes, and {dialect.name} takes {dialect.most_bytes:,}. "
            + remedy
        )
    return query


def _check_names(dialect: Dialect, names: list[str]) -> None:
    folded = Counter(name if dialect.case_counts else name.lower() for name in names)
    if clashes := [name for name, count in folded.items() if count > 1]:
        raise CatfoldError(
            f"{dialect.name} would see two columns named {quote(clashes)}. "
            "Rename one, or leave it out of `passthrough`."
        )


def _output(dialect: Dialect, output: Output, parts: list[str], plus: str | None) -> list[str]:
    value = parts[0]
    if len(parts) > 1:
        value = f"({' + '.join(parts)})" if output.additive else f"COALESCE({', '.join(parts)})"
    if output.indicators is not None:
        return [f"CASE WHEN {value} = {at} THEN 1 ELSE 0 END" for at in range(len(output.names))]
    value = f"({value} + {plus})" if plus else value
    if output.is_sum and output.dtype == "float32":
        if dialect.single is None:
            raise CatfoldError(
                f"{dialect.name} cannot round the {output.feature!r} feature to float32. "
                "Fit with dtype='float64'."
            )
        value = dialect.cast(value, dialect.single)
    return [dialect.cast(value, dialect.double if "float" in output.dtype else dialect.integer)]
