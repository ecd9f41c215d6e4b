"""What commands print: closing summaries and tables."""

from collections.abc import Iterable, Mapping

import click
import pyarrow as pa
import pyarrow.compute as pc

from catfold.features.guess import FromName
from catfold.files.reading.table import Table
from catfold.files.writing import write_for_people
from catfold.holdouts.spans import label
from catfold.insight.wording import cell
from catfold.model.model import Model

_SHORT_HEADINGS = {
    "missing_share": "missing",
    "rare_share": "rare",
    "information_value": "IV",
    "unseen_share": "unseen",
    "expected_unseen_share": "expected",
    "expected_missing_share": "expected",
}


def print_summary(headline: str, lines: Mapping[str, str], output: str | None = None) -> None:
    """On standard error if the table itself went to standard output."""
    body = [f"  {label + ':':<16}{text}" for label, text in lines.items() if text]
    click.echo("\n".join([headline, *body]), err=output == "-")


def listing(items: Iterable[str], most: int = 12) -> str:
    # A name must not carry control characters to the terminal.
    shown = [item if item.isprintable() else repr(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def columns_used(model: Model, table: Table) -> dict[str, str]:
    fields, sizes = model.plan.fields, model.level_count
    singles = {field.name: sizes(field.key) for field in fields if not field.is_cross}
    numbers = (x for x in model.plan.parts.values() if x.reads_numbers)
    replaced = [part.source for field in fields if (part := model.plan.several(field.key))]
    lines = {
        "Title rows": f"{table.source.title_rows} skipped" if table.source.title_rows else "",
        "Encoded": listing(f"{name} ({levels:,} levels)" for name, levels in singles.items()),
        "Crosses": listing(" x ".join(field.columns) for field in fields if field.is_cross),
        "Names read": listing({x.key[-1]: None for x in model.guesses if isinstance(x, FromName)}),
        "Numbers read": listing({x.source: None for x in numbers}),
        "Left alone": listing(x for x in table.names if x not in {*singles, *replaced}) or "none",
    }
    if target := model.tallies.target:
        if target.kind == "binary":
            lines["Positive class"] = listing([str(target.event)])
        lines["Classes"] = listing(map(str, target.classes)) if target.kind == "multiclass" else ""
    return lines


def skipped(model: Model) -> dict[str, str]:
    names = listing(model.plan.skipped)
    return {"Skipped": names and f"{names}. If any holds categories, name it in --columns."}


def case_variants(model: Model) -> dict[str, str]:
    found = {}
    for name in (part.name for part in model.plan.parts_read):
        levels = model.tallies.vocabulary.levels[name,]
        lowered = pc.utf8_lower(levels.values) if levels.kind == "text" else None
        if lowered is not None and not lowered.equals(levels.values):
            found[name] = len(levels) - len(pc.unique(lowered))
    counted = listing(f"{count:,} in {name}" for name, count in found.items() if count)
    note = f"levels that differ from another only by case: {counted}. --ignore-case merges them."
    return {"Letter case": counted and note}


def unseen_shares(unseen: Mapping[str, int], rows: int) -> dict[str, str]:
    worst = sorted(unseen, key=lambda name: -unseen[name])
    return {"Unseen values": listing(f"{name} {unseen[name] / max(rows, 1):.1%}" for name in worst)}


def print_table(table: pa.Table, output: str | None) -> None:
    """Show one of our own tables, with its prose under each row, and write it whole to `output`."""
    if output is not None:
        write_for_people(table, output)
        if output == "-":
            return
    prose = [name for name in ("flags", "reason", "moved_most") if name in table.column_names]
    names = [name for name in table.column_names if name not in prose]
    rows, notes = [[_SHORT_HEADINGS.get(name, name) for name in names]], [""]
    for entry in table.to_pylist():
        rows.append([cell(name, entry[name]) for name in names])
        notes.append(": ".join(cell(name, entry[name]) for name in prose if entry[name]))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for (first, *others), note in zip(rows, notes, strict=True):
        figures = map(str.rjust, others, widths[1:], strict=True)
        click.echo("  ".join([first.ljust(widths[0]), *figures]))
        if note:
            click.secho(f"    {note}", dim=True)


def half_lives(model: Model) -> dict[str, str]:
    """Those that "auto" chose."""
    if not model.plan.has_auto_half_life:
        return {}
    spans = {x.name: label(x.recency.length) if x.recency else "none" for x in model.plan.fields}
    return {"Half-lives": listing(f"{name} {span}" for name, span in spans.items())}
