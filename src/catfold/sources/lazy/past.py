"""`Past` on a lazy table: the engine keeps running tallies, and the core's formulas read them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v2 as nw

from catfold.backends.lazy.expressions import Functions
from catfold.backends.lazy.joining import Joined
from catfold.backends.lazy.reruns import Change
from catfold.features.feature import Need
from catfold.features.output import Output
from catfold.holdouts.row_sums import Formula
from catfold.kernels.arrays import Codes, Key
from catfold.model.model import Model
from catfold.sources.lazy.labels import LabelColumns, named
from catfold.sources.lazy.running import RunningSums
from catfold.sources.lazy.times import ASKED, LazyTimes
from catfold.tallies.measure import Terms, alone
from catfold.tallies.recency import Decay, Recency
from catfold.tallies.tally import Tally

_OTHER_ROWS = "catfold: the table gives other rows each time that it is read. Store them first."


def encode_in_time(
    model: Model, outputs: list[Output], labels: LabelColumns, times: LazyTimes
) -> Any:
    """The training result, from the `outputs` that the fit emitted."""
    engine, sums, terms, needs = labels.engine, labels.counts(), labels.terms(), model.plan.needs
    read = Need.ROW_SQUARES in needs, Need.ROW_WEIGHTS in needs
    unweighted = replace(labels, plan=replace(labels.plan, weight=None), pending=None).terms()
    terms |= {alone(name): unweighted[name] for name in labels.amounts}
    measures = {name: named(own.only(*read), sums) for name, own in terms.items()}
    frame = times.frame.with_columns(**sums, everything=nw.lit(0))
    joined, running = Joined(engine, model, frame), RunningSums(times, frame, labels)
    scopes = {None: "everything"} | {key: joined.code[key] for key in model.plan.keys}
    seen = _Seen(running, scopes, measures, Need.ROW_WEIGHTS in needs)
    joined.values |= {output.name: output.by_row(seen) for output in outputs if output.by_row}
    for scope, table in running.tables(joined.frame).items():
        joined.frame = engine.join(joined.frame, table, [scope, ASKED])
        if engine.change() >= Change.UNKNOWN:  # the query reads its source several times
            joined.frame = engine.require(joined.frame, table.columns[-1], _OTHER_ROWS)
    joined.frame = joined.frame.with_columns(**seen.columns)
    return joined.result()


@dataclass
class _Seen:
    """`RowSums`, as expressions."""

    running: RunningSums
    scopes: dict[Key | None, str]
    measures: dict[str | None, Terms]  # which hold their names
    reads_uneven: bool
    amount: str | None = None
    columns: dict[str, nw.Expr] = field(default_factory=dict)  # a formula reads a sum many times
    xp: Any = Functions

    def of(self, amount: str) -> _Seen:
        return replace(self, amount=amount)

    def itself(self) -> Tally:
        return self.measures[alone(self.amount)].each(nw.col).as_tally()

    def tally(
        self, key: Key | None, recency: Recency | None = None, slots: Codes | None = None
    ) -> Tally:
        terms = self.measures[self.amount]
        fades = isinstance(recency, Decay) and self.reads_uneven
        uneven = terms.uneven or (terms if fades else None)
        even = replace(terms, uneven=None).each(self._adder(key, recency, terms.weight))
        uneven = uneven and uneven.each(self._adder(key, recency, terms.weight, 2))
        return replace(even, uneven=uneven).as_tally()

    def apply(self, formula: Formula, tallies: list[Tally], counts: list[Any]) -> Any:
        return formula(tallies, counts)

    def rows(self, key: Key | None, recency: Recency | None = None) -> nw.Expr:
        return self._adder(key, recency, "rows")("rows")

    def weight(self, key: Key | None, recency: Recency | None = None) -> nw.Expr:
        return self._adder(key, recency, "rows")("total")

    def _adder(
        self, key: Key | None, recency: Recency | None, weight: str, power: int = 1
    ) -> Callable[[str], nw.Expr]:
        scopes = self.scopes[key], self.scopes[None]

        def add(term: str) -> nw.Expr:
            name = f"seen{len(self.columns)}"
            self.columns[name] = self.running.sum(term, *scopes, recency, weight, power)
            return nw.col(name)

        return add
