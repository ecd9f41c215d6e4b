"""Later rows as every route hands them over: their tallies, and hashes by which to know them."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import exp, lgamma, log
from threading import Lock

import numpy as np
import pyarrow as pa

from catfold.features.feature import Need
from catfold.kernels import threads
from catfold.kernels.arrays import Column, Floats, Numbers, texts_to_arrow, to_arrow
from catfold.keys.contents import in_column, level_contents, mixed
from catfold.keys.hashes import row_hashes
from catfold.model.history import History, Mark, Request
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import named
from catfold.tallies.target import Target

PROBES = 8
# A fit hashes a table of up to so many rows whole, and of a longer one only a few.
FIT_ROWS, FEW_ROWS = 5_000, 64
_LEAST_IDS = 8  # rows; fewer cells may all differ by chance
SEARCHED = 250_000  # rows of a batch, among which forgotten ones are looked for


@dataclass(frozen=True)
class Cells:
    """Some rows of a table."""

    size: int
    columns: Mapping[str, Column]
    y: Column | None
    weight: Floats | None

    def hashed(self, names: list[str], learned: Collection[str]) -> tuple[Numbers, bool, bool]:
        """Each row's hash, whether a column rules out chance, and whether one could not be read."""
        own = {} if self.y is None else {"\0y": self.y}
        if self.weight is not None:
            own["\0weight"] = to_arrow(self.weight, self.weight == 1)
        total, lock = np.zeros(self.size, np.uint64), Lock()

        def add(name: str) -> bool | None:
            try:
                column = own[name] if name in own else self.columns[name]
                hashes = in_column(name, column)
            except KeyError, OverflowError, ValueError, pa.ArrowException:
                return None  # any column may pass through
            with lock:
                np.add(total, hashes, out=total)
            return _is_fine(column) or (name not in (*own, *learned) and _are_ids(hashes))

        are_fine = threads.spread(add, (*names, *own), self.size)
        return mixed(total), any(are_fine), None in are_fine


@dataclass(frozen=True)
class Seen:
    """What one reading of a batch found."""

    mark: Mark
    hits: frozenset[int] = frozenset()  # of the probes that were looked for
    chance: float = 0.0  # at most, that other rows of the same kind come out the same
    has_others: bool = False  # columns that are not learned, but tell batches apart
    head: Numbers = field(default_factory=lambda: np.empty(0, np.uint64))  # its first rows' hashes

    @classmethod
    def of(
        cls,
        plan: Plan,
        pieces: Iterable[Cells],
        given: Collection[str | None] = (),
        wanted: Collection[int] = (),
    ) -> Seen:
        """`given` are the columns that labels and weights came from."""
        apart = {*given, plan.weight, plan.target if Need.LABELS in plan.needs else None}
        apart -= set(plan.columns_read)
        rows, kinds, total, chance, has_others = 0, 0, 0, 1.0, False
        probes, hits = np.empty(0, np.uint64), set[int]()
        head, names = np.empty(0, np.uint64), list[str]()
        for piece in (piece for piece in pieces if piece.size):
            names = [x for x in piece.columns if not (x in apart or x.startswith("__index_level_"))]
            hashes, is_fine, is_blind = piece.hashed(names, plan.columns_read)
            has_others = len(names) > len(plan.columns_read)
            rows, total = rows + piece.size, (total + int(hashes.sum())) % 2**64
            head = np.append(head, hashes[: SEARCHED - len(head)])
            short, counts = np.unique(hashes >> 32, return_counts=True)
            kinds, probes = kinds + len(short), np.union1d(probes, short[:PROBES])[:PROBES]
            hits.update(short[np.isin(short, np.array(wanted, np.uint64))].tolist())
            if not is_blind:
                chance = 0.0 if is_fine else min(chance, chance_of(counts))
        columns = zlib.crc32(ascii(sorted(names)).encode())
        mark = Mark("update", rows, total, tuple(probes.tolist()), columns, 2 * kinds < rows)
        return cls(mark, frozenset(hits), chance, has_others, head)

    def runs(self, requests: Collection[Request]) -> dict[Request, Numbers]:
        """Those that are this batch, or rows that stand together in it, with their hashes."""
        found = {x: self.head for x in requests if x.total == self.mark.total}
        sums, totals = np.append(np.uint64(0), self.head).cumsum(), defaultdict(list)
        for rows, total in requests:
            totals[rows].append(total)
        for rows in (rows for rows in totals if 0 < rows < len(sums)):
            own = sums[rows:] - sums[:-rows]
            for at in np.flatnonzero(np.isin(own, np.array(totals[rows], np.uint64))):
                found[Request(rows, int(own[at]))] = self.head[at : at + rows]
        return found

    def in_part(self) -> Seen:
        """If the batch had more rows than were read."""
        return replace(self, mark=replace(self.mark, total=None))


@dataclass(frozen=True)
class Batch:
    tallies: Tallies
    read: Callable[[Collection[int]], Seen]  # given the probes to look for
    weighted: bool

    def seen_by(self, model: Model, history: History) -> Seen:
        seen = self.read([x for mark in history.marks for x in mark.probes])
        mark = _with_sums(seen.mark, model, self.tallies)
        return replace(seen, mark=replace(mark, weighted=self.weighted))

    @cached_property
    def rows(self) -> float:
        return rows_in(self.tallies)


def rows_in(tallies: Tallies) -> float:
    """Keys with periods come last."""
    return next((float(counts.rows.sum()) for counts in tallies.counts.values()), 0.0)


def fitted_on(model: Model, read: Callable[[], Seen], weighted: bool = False) -> Model:
    """The model of a fit, which will `read` its rows once it is saved or updated."""
    weighted = weighted or model.plan.weight is not None
    history = History(first=lambda: replace(read().mark, origin="fit", weighted=weighted))
    return replace(model, history=history)


def positions_to_hash(rows: int) -> Numbers:
    return np.linspace(0, rows - 1, rows if rows <= FIT_ROWS else FEW_ROWS).round().astype(np.intp)


def history_of(model: Model) -> History:
    """With all that can be known of the fit's rows, before its tallies change."""
    history = model.history.settled
    if history.changed:
        return history
    mark = _with_sums(history.marks[0] if history.marks else Mark(), model, model.tallies)
    return replace(history, marks=(mark,), changed=True)


def chance_of(counts: Numbers) -> float:
    """That as many rows, drawn at the shares that make it likeliest, have just these counts."""
    rows = float(counts.sum())
    sizes, times = (x.tolist() for x in np.unique(counts[counts > 0], return_counts=True))
    terms = (n * (k * log(k / rows) - lgamma(k + 1)) for k, n in zip(sizes, times, strict=True))
    return exp(min(lgamma(rows + 1) + sum(terms), 0.0))


def _is_fine(column: Column) -> bool:
    """Whether it holds measurements or moments, which do not recur as a few kinds of row do."""
    if not (pa.types.is_floating(column.type) or pa.types.is_timestamp(column.type)):
        return False
    head = column[:8].drop_null()
    if pa.types.is_timestamp(column.type):
        ticks = head.cast(pa.timestamp("s", column.type.tz), safe=False).cast(pa.int64())
        return len({x for x in ticks.to_pylist() if x % 60}) > 1
    return len({x for x in head.to_pylist() if x == x and x != round(x, 3)}) > 1


def _are_ids(hashes: Numbers) -> bool:
    """Whether the first cells are too many to be all different by chance, and recur so."""
    return len(hashes) >= _LEAST_IDS and len(np.unique(hashes[:FEW_ROWS])) == len(hashes[:FEW_ROWS])


def _with_sums(mark: Mark, model: Model, tallies: Tallies) -> Mark:
    measures = map(tallies.of, (None, *tallies.amounts))
    arrays = (named(x, y.labelled.get(key)) for y in measures for key, x in y.counts.items())
    bits = sum(int((x + 0.0).view(np.uint64).sum()) for own in arrays for x in own.values())
    sketch = _sketch(model.plan, tallies, model.tallies.target) if tallies.counts else ()
    return replace(mark, sketch=sketch, bits=bits % 2**64)


def _sketch(plan: Plan, tallies: Tallies, target: Target | None) -> tuple[float, ...]:
    """Of the weights and of the labels, as `target` reads them."""
    vocabulary, weights, labels = tallies.vocabulary, 0.0, 0.0
    levels = {name: vocabulary.levels[name,].values for key in plan.keys for name in key}
    found = threads.spread(level_contents, levels.values(), max(map(len, levels.values())))
    hashes = dict(zip(levels, found, strict=True))
    for key in plan.keys:
        members = vocabulary.members(key).items()
        factors = _factors(row_hashes(hashes[name][codes] for name, codes in members))
        weights += float((factors * tallies.counts[key].weight).sum())
        if target and tallies.target and bool(target.classes) == bool(tallies.target.classes):
            sums = tallies.labelled[key].retarget(tallies.target, target).sums[:, 0]
            classes = _factors(level_contents(texts_to_arrow(list(map(str, target.reported)))))
            labels += float((classes[:, None] * sums * factors).sum())
    return weights, labels


def _factors(hashes: Numbers) -> Floats:
    return 1 + hashes / 2.0**64
