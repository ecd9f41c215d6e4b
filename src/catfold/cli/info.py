"""`catfold info`."""

import json
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import click
import pyarrow as pa

from catfold.atomic import replacing
from catfold.cli import options
from catfold.cli.summary import listing, print_summary
from catfold.files.writing import check_outputs, write_for_people
from catfold.insight.contents import Entry, contents
from catfold.insight.wording import shorten
from catfold.saving import file as saved
from catfold.saving.parameters import from_json

EXAMPLES = """\b
Examples:
  catfold info model.catfold
  catfold info model.catfold --json
  catfold info model.catfold -o contents.csv
"""
# For each section of the table: its list in the JSON, and what to say of an entry.
_LISTS: dict[str, tuple[str, Callable[[Entry], str]]] = {
    "column": ("columns", lambda x: x["role"]),
    "part": ("parts", lambda x: f"of {x['column']}"),
    "cross": ("crosses", lambda x: "found" if x["found"] else "given"),
    "output": ("outputs", lambda x: " of ".join(filter(None, [x["feature"], x["column"]]))),
}
_SCHEMA = pa.schema(
    dict.fromkeys(("section", "name", "value", "type"), pa.string())
    | {"levels": pa.int64(), "commonest": pa.string()}
)


@click.command(epilog=EXAMPLES)
@click.argument("encoder")
@options.option("--json", "Give JSON, on standard output or in the file of -o.", is_flag=True)
@options.table_output
def info(encoder: str, output: str | None, **flags: bool) -> None:
    """Tell what a saved encoder holds: parameters, columns, levels, rows learned and outputs."""
    check_outputs([output], [encoder])
    found = contents(saved.read(encoder))
    if flags["json"]:
        text = json.dumps(found, indent=2, allow_nan=False)
        if output is None or output == "-":
            click.echo(text)
        else:
            with replacing(output) as file:
                file.write(f"{text}\n".encode())
        return
    if output is not None:
        write_for_people(pa.Table.from_pylist(list(_entries(found)), _SCHEMA), output)
    if output != "-":
        _print(found)


def _facts(found: Entry) -> dict[str, Any]:
    target = found["target"] or {}
    return {
        "format_version": found["format_version"],
        "class": found["class"],
        "rows": found["rows"],
        "target": target.get("column"),
        "target_kind": target.get("kind"),
        "classes": ", ".join(map(str, from_json(target.get("classes", [])))) or None,
        "positive": from_json(target.get("positive")),
    } | {f"joint_{name}": rows for name, rows in (found["joint"] or {}).items()}


def _entries(found: Entry) -> Iterator[Entry]:
    """The rows of the table."""
    for name, value in _facts(found).items():
        yield {"section": "encoder", "name": name, "value": None if value is None else str(value)}
    for name, value in found["parameters"].items():
        yield {"section": "parameter", "name": name, "value": repr(from_json(value))}
    for section, (plural, describe) in _LISTS.items():
        for entry in found[plural]:
            commonest = ", ".join(entry.get("commonest", [])) or None
            yield entry | {"section": section, "value": describe(entry), "commonest": commonest}


def _print(found: Entry) -> None:
    facts = {name: "" if value is None else value for name, value in _facts(found).items()}
    target = f"{facts['target'] or '(given as values)'}, {facts['target_kind']}"
    lines = {
        "Rows learned": f"{found['rows']:,}",
        "Target": target if found["target"] else "none",
        "Classes": facts["classes"],
        "Positive class": str(facts["positive"]),
        "Joint effects": ", ".join(
            f"{rows:,} {name.replace('_', ' ')}"
            for name, rows in (found["joint"] or {}).items()
            if rows
        ),
    }
    headline = f"{shorten(found['class'])}, in format {found['format_version']}"
    print_summary(headline, {label: shorten(text, 200) for label, text in lines.items()})
    entries = (x for x in _entries(found) if x["section"] != "encoder")
    for section, own in groupby(entries, itemgetter("section")):
        rows = []
        # The indicators of a column take one line.
        for _, group in groupby(own, itemgetter("value" if section == "output" else "name")):
            first, *_ = alike = list(group)
            names = listing((entry["name"] for entry in alike), 2)
            levels = "" if first.get("levels") is None else f"{first['levels']:,} levels"
            rows.append([names, first["value"], first.get("type"), levels, first.get("commonest")])
        _print_rows(_LISTS.get(section, ["parameters"])[0].title(), rows)


def _print_rows(heading: str, rows: list[list[str | None]]) -> None:
    cells = [[shorten(cell or "", 80) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(["", *map(str.ljust, row, widths, strict=True)]).rstrip() for row in cells)
    click.echo("\n".join(["", heading, *lines]))
