"""The lines that a command closes with."""

from collections.abc import Iterable, Mapping

import click
import pyarrow.compute as pc

from catfold.cli.reading.table import Table
from catfold.core.model import Model


def print_summary(headline: str, lines: Mapping[str, str], output: str | None = None) -> None:
    """On standard error if the table itself went to standard output."""
    body = [f"  {label + ':':<16}{text}" for label, text in lines.items() if text]
    click.echo("\n".join([headline, *body]), err=output == "-")


def listing(items: Iterable[str], most: int = 12) -> str:
    # A name must not carry control characters to the terminal.
    shown = [item if item.isprintable() else repr(item) for item in items]
    return ", ".join(shown[:most]) + (
        f" and {len(shown) - most:,} more" if len(shown) > most else ""
    )


def columns_used(model: Model, table: Table) -> dict[str, str]:
    subjects, sizes = model.plan.subjects, model.ledger.vocabulary.size
    singles = {subject.name: sizes(subject.key) for subject in subjects if not subject.is_cross}
    lines = {
        "Title rows": f"{table.source.title_rows} skipped" if table.source.title_rows else "",
        "Encoded": listing(f"{name} ({levels:,} levels)" for name, levels in singles.items()),
        "Crosses": listing(" x ".join(subject.columns) for subject in subjects if subject.is_cross),
        "Left alone": listing(name for name in table.names if name not in singles) or "none",
    }
    if target := model.ledger.target:
        if target.kind == "binary":
            lines["Positive class"] = listing([str(1 if target.zero_one else target.positive)])
        lines["Classes"] = listing(map(str, target.classes)) if target.kind == "multiclass" else ""
    return lines


def case_variants(model: Model) -> dict[str, str]:
    found = {}
    for name in model.plan.sources:
        levels = model.ledger.vocabulary.levels[name,]
        if levels.kind == "text" and not (lowered := pc.utf8_lower(levels.values)).equals(
            levels.values
        ):
            found[name] = len(levels) - len(pc.unique(lowered))
    counted = listing(f"{count:,} in {name}" for name, count in found.items() if count)
    return {
        "Letter case": counted
        and f"levels that differ from another only by case: {counted}. --ignore-case merges them."
    }


def unseen_shares(unseen: Mapping[str, int], rows: int) -> dict[str, str]:
    worst = sorted(unseen, key=lambda name: -unseen[name])
    return {"Unseen values": listing(f"{name} {unseen[name] / max(rows, 1):.1%}" for name in worst)}
