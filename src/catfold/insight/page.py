"""The report as one self-contained HTML page. Its markup and wording are in report.html."""

import base64
import io
import warnings
from collections.abc import Iterator
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np

from catfold.errors import needs_extra
from catfold.features.field import Field
from catfold.insight.plotting import MOST_ROWS, plot
from catfold.insight.ranking import RARE
from catfold.insight.wording import cell, level_names, shorten
from catfold.kernels.arrays import to_arrow, to_numpy
from catfold.model.model import Model
from catfold.model.name_parts import name_guess, word_table

if TYPE_CHECKING:
    from jinja2 import Template

# With names cut short, these keep the page under 5 MB.
MOST_RANKED, MOST_WARNINGS, MOST_CHARTS, CHART_BYTES = 500, 40, 100, 3_500_000
TOP_LEVELS, TOP_WORDS = 8, 5


def load_template() -> Template:
    """The page's template, which escapes every value. Raises if Jinja2 is not installed."""
    with needs_extra("plot"):
        from jinja2 import Environment, StrictUndefined
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters.update(number=format, shorten=shorten)
    source = files(__package__).joinpath("report.html").read_text("utf-8")
    return environment.from_string(source, {"cell": cell})


def render(template: Template, model: Model, ranking: list[dict[str, Any]], rows: int) -> str:
    target, size = model.tallies.target, model.tallies.vocabulary.size
    assert target
    doubtful = [e for e in ranking if e["flags"] or max(e["missing_share"], e["rare_share"]) > 0.5]
    doubtful.sort(key=lambda entry: ("leak" not in entry["flags"], not entry["flags"]))
    crosses = [field for field in model.plan.fields if field.gain is not None]
    return template.render(
        rows=rows,
        target={"name": model.plan.target, "kind": target.kind, "event": target.event},
        classes=len(target.classes),
        doubtful=doubtful,
        ranking=ranking,
        crosses=[{"columns": c.columns, "gain": c.gain, "levels": size(c.key)} for c in crosses],
        cards=list(_cards(model, ranking)),
        limits={"ranked": MOST_RANKED, "warnings": MOST_WARNINGS, "rare": RARE},
    )


def _cards(model: Model, ranking: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    size = 0
    for entry in ranking[:MOST_CHARTS]:
        field = model.plan.field(entry["column"])
        chart = _chart(model, field, entry["levels"])
        if (size := size + len(chart)) > CHART_BYTES:
            return
        commonest = list(_top_levels(model.in_pieces(field), field))
        yield {**entry, "chart": chart, "commonest": commonest, "words": _top_words(model, field)}


def _chart(model: Model, field: Field, levels: int) -> str:
    """An image, so that nothing in a chart can act on the page."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    height = max(2.0, 1.1 + 0.19 * levels) if levels <= MOST_ROWS else 3.3
    figure, content = Figure((4.6, height), layout="constrained"), io.BytesIO()
    plot(model, field, figure.subplots()).set_title("", loc="left")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "catfold"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        figure.savefig(content, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    return base64.b64encode(content.getvalue()).decode()


def _top_words(model: Model, field: Field) -> list[dict[str, Any]]:
    """Those that raise the commonest class most, and those that lower it most."""
    if not name_guess(model, field):
        return []
    words, row = word_table(model, field), _commonest_class(model, field)
    words = words.select([0, 1, 3 + row]).rename_columns(["word", "levels", "effect"])
    # A word of one name only repeats that level.
    shared = words.filter(to_arrow(to_numpy(words["levels"]) > 1)) or words
    found: list[dict[str, Any]] = shared.sort_by([("effect", "descending")]).to_pylist()
    return found if len(found) <= 2 * TOP_WORDS else found[:TOP_WORDS] + found[-TOP_WORDS:]


def _commonest_class(model: Model, field: Field) -> int:
    return int(model.tallies.labelled[field.key].sums.sum(axis=(1, 2)).argmax())


def _top_levels(model: Model, field: Field) -> Iterator[dict[str, Any]]:
    target, tally = model.tallies.target, model.tallies.labelled[field.key]
    assert target
    counts = model.tallies.counts[field.key].rows
    top = np.argsort(-counts, kind="stable")[:TOP_LEVELS]
    row = _commonest_class(model, field)
    outputs = [output for output in model.outputs if output.field == field.name]
    encoded = outputs[row].lookups[0].values
    for name, code in zip(level_names(model.shown, field.key, top), top, strict=True):
        weight = tally.weight[0, code]
        mean = tally.sums[row, 0, code] / weight + target.center if weight else None
        yield {"name": name, "rows": counts[code], "mean": mean, "encoded": encoded[code]}
