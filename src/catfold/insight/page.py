"""The report as one self-contained HTML page."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from catfold.insight.plotting import MOST_ROWS, plot
from catfold.insight.ranking import RARE
from catfold.insight.wording import cell, level_names, shorten
from catfold.model.model import Model
from catfold.model.plan import Field

# With names cut short, these keep the page under 5 MB.
MOST_RANKED, MOST_WARNINGS, MOST_CHARTS, CHART_BYTES = 500, 40, 100, 3_500_000
TOP_LEVELS = 8

_ADVICE = {
    "drop": "Leave it out",
    "onehot": "Use one-hot encoding",
    "frequency": "Use frequency encoding",
    "target": "Use target encoding",
}
_HEADINGS = {
    "column": "Column",
    "gain": "Gain",
    "recommended": "Encode with",
    "levels": "Levels",
    "missing_share": "Missing",
    "rare_share": "In rare levels",
    "correlation": "Correlation",
    "information_value": "Information value",
    "frequency_gain": "Gain from frequency",
}


def render(model: Model, ranking: list[dict[str, Any]], rows: int) -> str:
    cards = list(_cards(model, ranking))
    return Template(files(__package__).joinpath("report.html").read_text("utf-8")).substitute(
        summary=_summary(model, rows, len(ranking)),
        warnings=_warnings(ranking),
        ranking=_ranking(ranking, len(cards)),
        rare=RARE,
        crosses=_crosses(model),
        columns="".join(cards)
        + _rest(len(ranking) - len(cards), "lower-ranked columns have no chart"),
    )


def _text(value: Any, most: int = 60) -> str:
    return escape(shorten(str(value), most))


def _rest(count: int, what: str) -> str:
    return f'<p class="note">{count:,} {what}.</p>' if count > 0 else ""


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "".join("<tr>" + "".join(f"<td>{value}</td>" for value in row) + "</tr>" for row in rows)
    return f'<div class="scroll"><table><thead><tr>{head}</thead><tbody>{body}</table></div>'


def _summary(model: Model, rows: int, columns: int) -> str:
    target = model.tallies.target
    assert target
    kind = {
        "continuous": "is a number",
        "binary": f"is binary, and the event is <b>{_text(target.event)}</b>",
        "multiclass": f"has {len(target.classes):,} classes; charts show the commonest",
    }[target.kind]
    name = f" column, <b>{_text(model.plan.target)}</b>," if model.plan.target else ""
    return f"{rows:,} rows and {columns:,} categorical columns. The target{name} {kind}."


def _warnings(ranking: list[dict[str, Any]]) -> str:
    found = []
    for entry in sorted(
        ranking, key=lambda entry: ("leak" not in entry["flags"], not entry["flags"])
    ):
        name = f"<b>{_text(entry['column'])}</b>"
        if entry["flags"]:
            advice = (
                "Check that it is known before the outcome is"
                if "leak" in entry["flags"]
                else "Leave it out"
            )
            found.append(f"{name}: {_text(entry['reason'], 160)}. {advice}.")
        elif entry["missing_share"] > 0.5:
            found.append(
                f"{name} is missing in {entry['missing_share']:.0%} of the rows. "
                "Missing is a level of its own."
            )
        elif entry["rare_share"] > 0.5:
            found.append(
                f"{name} has {entry['rare_share']:.0%} of its rows in rare levels. "
                "Expect many unseen values."
            )
    items = "".join(f"<li>{item}</li>" for item in found[:MOST_WARNINGS])
    if not items:
        return "<p>None. No column is an ID, a constant, a duplicate or too good to be true.</p>"
    return f'<ul class="warnings">{items}</ul>' + _rest(
        len(found) - MOST_WARNINGS, "more are not shown"
    )


def _ranking(ranking: list[dict[str, Any]], charted: int) -> str:
    names, best = [name for name in _HEADINGS if name in ranking[0]], ranking[0]["gain"] or 1
    rows = []
    for at, entry in enumerate(ranking[:MOST_RANKED]):
        cells = {name: escape(cell(name, entry[name])) for name in names}
        cells["column"] = (
            f'<a href="#column{at}">{_text(entry["column"])}</a>'
            if at < charted
            else _text(entry["column"])
        )
        cells["gain"] = (
            '<span class="bar" '
            f'style="--share:{entry["gain"] / best:.0%}">{entry["gain"]:.2%}</span>'
        )
        cells["frequency_gain"] = f"{entry['frequency_gain']:.2%}"
        rows.append(list(cells.values()))
    return _table([_HEADINGS[name] for name in names], rows) + _rest(
        len(ranking) - MOST_RANKED, "more columns rank lower"
    )


def _crosses(model: Model) -> str:
    found = sorted(
        (s for s in model.plan.fields if s.gain is not None), key=lambda s: -(s.gain or 0)
    )
    if not found:
        return "<p>No combination of columns explains more than its parts do.</p>"
    size = model.tallies.vocabulary.size
    rows = [
        [" &times; ".join(map(_text, s.columns[:8])), f"{s.gain:.2%}", f"{size(s.key):,}"]
        for s in found
    ]
    lead = "These say more together. Gain is the share of what single columns leave unexplained."
    return f"<p>{lead}</p>" + _table(["Columns", "Gain", "Levels"], rows)


def _cards(model: Model, ranking: list[dict[str, Any]]) -> Iterator[str]:
    size = 0
    for at, entry in enumerate(ranking[:MOST_CHARTS]):
        field = model.plan.field(entry["column"])
        chart = _chart(model, field, entry["levels"])
        if (size := size + len(chart)) > CHART_BYTES:
            return
        advice = _ADVICE[entry["recommended"]]
        yield (
            f'<section class="card" id="column{at}"><h3>{at + 1}. {_text(field.name)}</h3>'
            f'<p>{advice}: {_text(entry["reason"], 160)}.</p><div class="pair">'
            f'<img alt="Raw and smoothed target by level of {_text(field.name)}" '
            f'src="data:image/svg+xml;base64,{chart}">'
            f"{_top_levels(model, field)}</div></section>"
        )


def _chart(model: Model, field: Field, levels: int) -> str:
    """An image, so that nothing in a chart can act on the page."""
    import matplotlib
    from matplotlib.figure import Figure

    figure, content = (
        Figure(
            (4.6, max(2.0, 1.1 + 0.19 * levels) if levels <= MOST_ROWS else 3.3),
            layout="constrained",
        ),
        io.BytesIO(),
    )
    plot(model, field, figure.subplots()).set_title("", loc="left")
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "catfold"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        figure.savefig(content, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    return base64.b64encode(content.getvalue()).decode()


def _top_levels(model: Model, field: Field) -> str:
    target, counts, tally = (
        model.tallies.target,
        model.tallies.counts[field.key].rows,
        model.tallies.labelled[field.key],
    )
    assert target
    top, row = (
        np.argsort(-counts, kind="stable")[:TOP_LEVELS],
        int(tally.sums.sum(axis=(1, 2)).argmax()),
    )
    encoded = (
        [output for output in model.outputs if output.field == field.name][row].lookups[0].values
    )
    rows = []
    for name, code in zip(level_names(model.tallies.vocabulary, field.key, top), top, strict=True):
        weight = tally.weight[0, code]
        mean = tally.sums[row, 0, code] / weight + target.center if weight else None
        rows.append(
            [
                escape(name),
                f"{counts[code]:,.0f}",
                cell("mean", mean),
                cell("encoded", encoded[code]),
            ]
        )
    return _table(["Commonest levels", "Rows", "Raw mean", "Smoothed"], rows)
