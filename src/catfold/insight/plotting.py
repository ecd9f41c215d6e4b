"""The chart of one column: a row for each level if they are few, and else a point for each."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from catfold.errors import CatfoldError, needs_extra, quote
from catfold.features.field import Field
from catfold.features.smoothed import Smoothed
from catfold.features.smoothing.statistic import Mean, Spread
from catfold.features.target import TargetStatistic
from catfold.insight.wording import level_names, shorten
from catfold.kernels.arrays import TINY, Codes, Floats
from catfold.model.model import Model
from catfold.tallies.periods import tally_now

MOST_ROWS, MOST_POINTS, MOST_INTERVALS = 25, 4_000, 25
RAW, SMOOTHED, PRIOR = "#7b8794", "#0b66c3", "#c2410c"
Z = NormalDist().inv_cdf(0.975)
_PRIOR_LINE = {"color": PRIOR, "linewidth": 1, "linestyle": "--", "label": "prior"}
_ABOVE = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3}
_TIGHT = {"borderaxespad": 0.2, "handlelength": 1.2, "columnspacing": 1, "handletextpad": 0.4}


@dataclass(frozen=True)
class _Levels:
    codes: Codes
    count: Floats
    mean: Floats
    low: Floats
    high: Floats
    smoothed: Floats
    prior: float
    quantity: str


def plot(model: Model, field: Field, axes: Any = None, label: Any = None) -> Any:
    if axes is None:
        with needs_extra("plot"):
            from matplotlib import pyplot
        axes = pyplot.subplots(layout="constrained")[1]
    model = model.in_pieces(field)
    counts = model.tallies.counts[field.key].rows
    if field.key not in model.tallies.labelled:
        _counts(axes, model, field, counts)
    else:
        levels = _describe(model, field, label)
        if len(levels.codes) <= MOST_ROWS:
            _rows(axes, model, field, levels)
        else:
            _points(axes, levels)
        axes.legend(frameon=False, fontsize="small", **_ABOVE, **_TIGHT)
    # parse_math=False keeps a dollar sign in a name from starting a formula.
    title = f"{shorten(field.name, 30)}: {np.count_nonzero(counts):,} levels"
    axes.set_title(title, loc="left", pad=22, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _describe(model: Model, field: Field, label: Any) -> _Levels:
    target, tally = model.tallies.target, tally_now(model.tallies, field.key, field.recency)
    assert target
    tally = tally if tally.weight.any() else model.tallies.labelled[field.key]
    row = int(tally.sums.sum(axis=(1, 2)).argmax())
    if label is not None and target.kind == "multiclass":
        if label not in target.classes:
            raise CatfoldError(
                f"{label!r} is not a class of the target. Choose one of {quote(target.classes)}."
            )
        row = target.classes.index(label)
    # Any encoder of labels is shown on the scale of the mean.
    own = next((x for x in field.features if isinstance(x, Smoothed)), TargetStatistic())
    chain = TargetStatistic(min_count=own.min_count, smooth=own.smooth).learn(field, model.tallies)
    smoothed, prior = chain.links[-1].values[row, 0], chain.prior[row, 0, 0]
    for feature in (x for x in field.features_for(model.tallies) if x.is_mean):
        lookups = model.outputs_of(field, feature)[row].lookups  # which may be of an older fit
        smoothed = lookups[0].values
        prior = lookups[-1].values[-1] if feature.unseen_or(np.inf) == np.inf else prior
    evidence, codes = Mean().evidence(tally), np.flatnonzero(tally.weight[0])
    mean = evidence.estimate[row, 0, codes] + target.center
    rows = (tally.weight / (tally.row_weight() + TINY))[0, codes]
    if target.kind == "continuous" and not target.rates:
        # With no repeated level, the spread of all rows stands in for that within a level.
        within = Spread().observations(tally if (rows - 1).sum() >= 1 else tally.overall)
        variance = Mean().overall(within)[row, 0, 0]
        middle, reach = mean, Z * np.sqrt(variance / rows)
        quantity = f"mean of {shorten(model.plan.target or 'the target', 30)}"
    else:  # Wilson's interval, which stays within 0 and 1
        middle = (mean + Z**2 / (2 * rows)) / (1 + Z**2 / rows)
        variance = np.maximum(mean * (1 - mean), 0) / rows + Z**2 / (4 * rows**2)
        reach = Z * np.sqrt(variance) / (1 + Z**2 / rows)
        event = shorten(str(target.reported[row] if target.classes else 1), 24)
        quantity = f"share with {shorten(model.plan.target or 'target', 20)} = {event}"
    count = model.tallies.counts[field.key].rows[codes]
    low, high = middle - reach, middle + reach
    return _Levels(codes, count, mean, low, high, smoothed[codes], float(prior), quantity)


def _rows(axes: Any, model: Model, field: Field, levels: _Levels) -> None:
    order = np.argsort(levels.smoothed, kind="stable")
    places = np.arange(len(order))
    axes.hlines(places, levels.low[order], levels.high[order], color=RAW, linewidth=1)
    ring = {"color": RAW, "markerfacecolor": "white", "markersize": 7}
    axes.plot(levels.mean[order], places, "o", label="raw mean, 95%", **ring)
    axes.plot(levels.smoothed[order], places, "o", color=SMOOTHED, markersize=4, label="smoothed")
    axes.axvline(levels.prior, **_PRIOR_LINE)
    names = level_names(model.shown, field.key, levels.codes[order], 18)
    ticks = [f"{name} ({rows:,.0f})" for name, rows in zip(names, levels.count[order], strict=True)]
    axes.set_yticks(places, ticks, fontsize="small", parse_math=False)
    axes.set_ylim(-0.7, len(order) - 0.3)
    axes.locator_params(axis="x", nbins=4)
    axes.set_ylabel("level (rows)")
    axes.set_xlabel(levels.quantity, parse_math=False)


def _points(axes: Any, levels: _Levels) -> None:
    by_count = np.argsort(-levels.count, kind="stable")
    # The largest levels, and an even spread of the rest.
    step = max(1, len(by_count) // MOST_POINTS)
    shown, top = np.concatenate([by_count[:500], by_count[500::step]]), by_count[:MOST_INTERVALS]
    style = {"linewidths": 0, "alpha": 0.8 if len(shown) < 300 else 0.45, "rasterized": True}
    lows, highs = levels.low[top], levels.high[top]
    axes.vlines(levels.count[top], lows, highs, color=RAW, linewidth=0.7, alpha=0.6)
    # A wild mean of one or two rows would flatten the rest, so it is drawn as an arrow at the edge.
    usual = np.quantile(levels.mean, [0.03, 0.97])
    firm = np.concatenate([levels.smoothed, lows[:5], highs[:5], usual])
    margin = 0.12 * np.ptp(firm) or 0.5
    low, high = firm.min() - margin, firm.max() + margin
    count, mean = levels.count[shown], levels.mean[shown]
    drawn = mean.clip(low, high)
    markers = {"o": (low <= mean) & (mean <= high), "v": mean < low, "^": mean > high}
    for marker, chosen in markers.items():
        label = "raw mean, 95%" if marker == "o" else None
        axes.scatter(count[chosen], drawn[chosen], 18, RAW, marker=marker, label=label, **style)
    axes.scatter(count, levels.smoothed[shown], 9, SMOOTHED, label="smoothed", zorder=3, **style)
    axes.set_ylim(low - margin / 4, high + margin / 4)
    if margin > 100:
        axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.axhline(levels.prior, zorder=4, **_PRIOR_LINE)
    _log_counts(axes, "x", levels.count)
    axes.set_xlabel("rows in the level")
    axes.set_ylabel(levels.quantity, parse_math=False)


def _counts(axes: Any, model: Model, field: Field, counts: Floats) -> None:
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(order) <= MOST_ROWS:
        places = -np.arange(len(order))
        names = level_names(model.shown, field.key, order, 18)
        axes.barh(places, counts[order], color=SMOOTHED)
        axes.set_yticks(places, names, parse_math=False)
        axes.set_xlabel("rows")
        return
    axes.plot(np.arange(1, len(order) + 1), counts[order], color=SMOOTHED)
    _log_counts(axes, "x", np.array([1, len(order)]))
    _log_counts(axes, "y", counts[order])
    axes.set(xlabel="level, commonest first", ylabel="rows")


def _log_counts(axes: Any, side: str, counts: Floats) -> None:
    from matplotlib import ticker

    low, high = counts.min() / 1.6, counts.max() * 1.6
    axes.set(**{f"{side}scale": "log", f"{side}lim": (low, high)})
    axis = getattr(axes, f"{side}axis")
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 150 * low else (1,)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    axis.set_minor_locator(ticker.NullLocator())
