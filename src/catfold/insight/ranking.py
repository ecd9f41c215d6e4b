"""Ranking columns by what they predict out of fold, so that noise and IDs score nothing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from catfold import hints
from catfold.backends.frames.frames import as_frame, library_of, table_for
from catfold.features.feature import Feature
from catfold.features.field import Field
from catfold.features.mixes import Mixes
from catfold.features.target import TargetStatistic
from catfold.fit import fit
from catfold.holdouts.folds import within_groups
from catfold.kernels import threads
from catfold.kernels.arrays import TINY, UNSEEN, Codes, Column, Floats, Key, gather, take, to_arrow
from catfold.keys.parts import Plain
from catfold.keys.vocabulary import Coder
from catfold.model.plan import Plan
from catfold.model.rows import Rows
from catfold.model.settings import Settings
from catfold.publishing import public
from catfold.routes import plan_and_rows, require_target
from catfold.sources.memory import Memory
from catfold.tallies.tallies import Tallies
from catfold.tallies.target import Labels

RARE = 10  # a level with fewer rows
ID_LIKE = 0.9  # share of the rows that are alone in their level
TOO_GOOD = 0.9  # gain
BEYOND_CHANCE = 6  # gain x rows
FEW_LEVELS = 10


@public
def rank(
    X: hints.Table,
    y: hints.Vector,
    columns: hints.Columns = None,
    *,
    cv: hints.Holdout = 10,
    sample_weight: hints.Vector = None,
    groups: hints.Vector = None,
    **parameters: Unpack[hints.TargetParameters],
) -> Any:
    """Rank the categorical columns by what each alone predicts out of fold, best first.

    Noise and IDs rank last, however many levels they have.

    Parameters
    ----------
    X : table
        A pandas, Polars or PyArrow table, a 2-D array or a list of rows.
    y : array-like of shape (rows,) or column name
        The target.
    {columns, cv, sample_weight, groups, parameters}

    Returns
    -------
    table
        A row for each column; pandas or Polars if `X` is, and else PyArrow. `gain` is the share of
        the prior's squared error that target encoding removes, and `frequency_gain` that from
        knowing only how common a level is. `recommended` is "target", "frequency", "onehot" or
        "drop", with a `reason`. `flags` marks a constant, id-like or duplicate column, or a
        possible leak. There are also `levels`, `missing_share`, `rare_share`, `correlation` and
        `information_value`.

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"id": [f"u{i}" for i in range(200)], "plan": list("ab") * 100})
    >>> cf.rank(X, [1, 0, 1, 0, 1, 0, 0, 1] * 25)[["column", "levels", "recommended"]]
      column  levels recommended
    0   plan       2      onehot
    1     id     200        drop
    """
    settings = Settings("TargetEncoder", columns=columns, cv=cv, **parameters)
    with threads.limit(settings.checked().n_jobs):
        ranking = rank_rows(*to_explore(settings, X, y, sample_weight, groups))
    return table_for(ranking, library_of(X))


def to_explore(settings: Settings, X: Any, y: Any, weight: Any, groups: Any) -> tuple[Plan, Rows]:
    require_target(settings, y)
    return plan_and_rows(settings, as_frame(X), y, weight, groups)


def rank_rows(plan: Plan, rows: Rows) -> pa.Table:
    """Of a plan whose one feature is the target's. A column within groups scores nothing."""
    plan.require_fields("rank")
    own: Any = plan.fields[0].features[0]
    mean = TargetStatistic(min_count=own.min_count, smooth=own.smooth)
    fields = tuple(replace(x, features=(mean,), recencies=x.recencies[:1]) for x in plan.fields)
    plan = replace(plan, fields=fields, keep=False, searches=False, covariates=(), exploring=True)
    tallies, encoded = _out_of_fold(plan, rows)
    labels, codes = rows.labels, rows.coder.codes
    assert labels

    # Frequency is scored by target-encoding its bands, and the prior as a column of one level.
    bands = {
        str(at): _frequency_band(tallies.counts[field.key].rows, codes[field.key])
        for at, field in enumerate(fields)
    }
    bands["prior"] = _as_column(np.zeros(rows.size, np.int8), 1)
    by_band = _out_of_fold(*_on_bands(plan, rows, bands, TargetStatistic(smooth=own.smooth)))[1]
    scorer = _Scorer(labels, by_band["prior"])
    twins = _twins(plan, tallies, codes)

    def describe(at: int) -> dict[str, Any]:
        field = plan.fields[at]
        part, total = plan.several(field.key), tallies.counts[field.key].rows.sum()
        own = Mixes.of(part, field, tallies).tallies if part else tallies
        counts, missing = own.counts[field.key].rows, own.vocabulary.levels[field.key].missing
        entry = {
            "column": field.name,
            "levels": int(np.count_nonzero(counts)),
            "missing_share": 0.0 if missing == UNSEEN else counts[missing] / total,
            "rare_share": counts[counts < RARE].sum() / counts.sum(),
            "correlation": scorer.correlation(encoded[field.name]),
            "gain": scorer.gain(encoded[field.name]),
            "information_value": scorer.information_value(encoded[field.name]),
            "frequency_gain": scorer.gain(by_band[str(at)]),
        }
        if not entry["gain"]:  # what is left is the holdout's own pull on the prior
            entry |= {"correlation": 0.0, "information_value": 0.0}
        alone = np.count_nonzero(counts == 1) / counts.sum()
        flags = dict(_flags(entry, alone, twins.get(field)))
        recommended, reason = _recommend(entry, flags, scorer.rows, one_a_row=not part)
        return entry | {"recommended": recommended, "reason": reason, "flags": ", ".join(flags)}

    entries = threads.spread(describe, range(len(plan.fields)), rows.size)
    entries.sort(key=lambda entry: entry["flags"].startswith(("constant", "id-like")))  # in a tie
    entries.sort(key=lambda entry: (-entry["gain"], -entry["frequency_gain"]))
    table = pa.Table.from_pylist(entries)
    return table if labels.target.kind == "binary" else table.drop_columns("information_value")


def _out_of_fold(plan: Plan, rows: Rows) -> tuple[Tallies, dict[str | None, list[Floats]]]:
    model, found = fit(plan, source := Memory(rows), training=True), defaultdict(list)
    for output in model.outputs:
        found[output.field].append(source.values[output.name])
    return model.tallies, found


def _on_bands(plan: Plan, rows: Rows, bands: dict[str, Column], mean: Feature) -> tuple[Plan, Rows]:
    """The same labels and holdout, on other columns."""
    measure, first = plan.measure, plan.fields[0]
    if rows.labels and measure.target_type == "auto" and not rows.labels.target.zero_one:
        measure = replace(measure, target_type=rows.labels.target.kind)  # and so no second warning
    like = Field((), (), (mean,), first.holdout, recencies=first.recencies)
    fields = tuple(replace(like, columns=(name,), key=(name,)) for name in bands)
    parts = {name: Plain(name) for name in bands}
    plan = replace(plan, inputs=tuple(bands), parts=parts, fields=fields, measure=measure)
    coder = Coder(bands.__getitem__, rows.size, plan.spelling)

    def cells(name: str, at: Codes) -> Column:
        return take(bands[name], at) if name in bands else rows.take(name, at)

    return plan, replace(rows, coder=coder, take=cells, measure=measure)


def _frequency_band(counts: Floats, codes: Codes) -> pa.Array:
    """Counts 1, 2 and 3 each have a band; after that each is half as wide again as the last."""
    band = (np.log(np.maximum(counts, 1)) / np.log(1.5)).astype(np.int8)
    return _as_column(gather(band, codes), int(band.max()) + 1)


def _as_column(codes: Codes, levels: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(to_arrow(codes), to_arrow(np.arange(levels)), safe=False)


class _Scorer:
    """Scores out-of-fold values against the labels, over all classes together."""

    def __init__(self, labels: Labels, prior: list[Floats]) -> None:
        self.weight, self.center = labels.relative_weight(), labels.target.center
        self.binary = labels.target.kind == "binary"
        self.total = len(prior[0]) if self.weight is None else self.weight.sum()
        self.rows = self.total**2 / (self.total if self.weight is None else self._sum(self.weight))
        self.y = labels.values
        self.centred = [y - self._sum(y) / self.total for y in self.y]
        self.variance = sum(self._sum(y, y) for y in self.centred)
        self.prior, self.prior_error = prior, self._error(prior)

    def _sum(self, *factors: Floats) -> float:
        factors = factors if self.weight is None else (*factors, self.weight)
        return float(np.einsum(",".join("r" * len(factors)) + "->", *factors))

    def _error(self, encoded: list[Floats]) -> float:
        pairs = zip(encoded, self.y, strict=True)
        misses = ((values - self.center if self.center else values) - y for values, y in pairs)
        return sum(self._sum(miss, miss) for miss in misses)

    def gain(self, encoded: list[Floats]) -> float:
        """The share of the prior's squared error that is removed; never below 0."""
        gain = 1 - self._error(encoded) / self.prior_error if self.prior_error else 0.0
        return gain if gain > 1e-12 else 0.0

    def correlation(self, encoded: list[Floats]) -> float:
        spread = together = 0.0
        for values, y in zip(encoded, self.centred, strict=True):
            values = values - self._sum(values) / self.total
            spread, together = spread + self._sum(values, values), together + self._sum(values, y)
        return float(together / (np.sqrt(spread * self.variance) + TINY))

    def information_value(self, encoded: list[Floats]) -> float:
        """The mean log-odds that events were given, less that of the other rows."""
        if not (self.binary and self.variance):
            return 0.0
        least = 0.5 / (self.rows + 1)
        rate = np.clip(encoded[0], least, 1 - least)
        rate /= 1 - rate
        return max(self._sum(np.log(rate, out=rate), self.centred[0]) / self.variance, 0.0)


def _twins(plan: Plan, tallies: Tallies, codes: dict[Key, Codes]) -> dict[Field, Field]:
    """For each column that groups the rows just as an earlier one does, that earlier one."""
    twins, alike = {}, dict[bytes, list[Field]]()
    for field in plan.fields:
        counts, own = tallies.counts[field.key].rows, codes[field.key]
        if len(counts) in (1, len(own)) or plan.several(field.key):
            continue
        _, first, pattern = np.unique(own[:500], return_index=True, return_inverse=True)
        earlier = alike.setdefault(first[pattern].tobytes() + len(counts).to_bytes(8), [])
        if twin := next((other for other in earlier if within_groups(own, codes[other.key])), None):
            twins[field] = twin
        else:
            earlier.append(field)
    return twins


def _flags(entry: dict[str, Any], alone: float, twin: Field | None) -> Iterator[tuple[str, str]]:
    """Each flag, with its reason."""
    if entry["levels"] == 1:
        yield "constant", "it has one value in every row"
    elif alone >= ID_LIKE:
        yield "id-like", "nearly every row has a value of its own"
    if entry["gain"] >= TOO_GOOD:
        yield "possible leak", "it predicts almost perfectly, so it may hold the answer"
    if twin:
        yield "duplicate", f"it groups the rows just as {twin.name} does"


def _recommend(
    entry: dict[str, Any], flags: dict[str, str], rows: float, one_a_row: bool
) -> tuple[str, str]:
    if flags:
        return "drop", "; ".join(flags.values())
    if max(entry["gain"], entry["frequency_gain"]) * rows < BEYOND_CHANCE:
        return "drop", "on its own it predicts no better than chance"
    if entry["levels"] <= FEW_LEVELS and one_a_row:
        return "onehot", "it has few levels"
    if entry["frequency_gain"] >= 0.9 * entry["gain"]:
        return "frequency", "how common a level is says as much as its labels do"
    return "target", "it has many levels, and they differ in the target"
