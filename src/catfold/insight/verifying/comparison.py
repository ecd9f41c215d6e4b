"""One output over all batches: its findings, and the causes that only the whole column shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from catfold.errors import quote
from catfold.insight.verifying.causes import Diagnosis, Differing
from catfold.insight.verifying.closeness import Closeness
from catfold.insight.verifying.findings import Cause, Example, Findings
from catfold.insight.verifying.outputs import NONE, SEVERAL, SURPLUS, Located
from catfold.kernels.arrays import UNSEEN, Codes, Column, Floats, Key, Mask, take, to_numpy, whole
from catfold.keys.hashes import row_hashes
from catfold.model.model import Model

_SAMPLE, _HEAD = 4_000, 50
# A cause that can fit by chance gives way to a wider one, if that has more rows.
_GIVES_WAY = {
    Cause.UNSEEN: (Cause.TYPE, Cause.UNICODE),
    Cause.FOREIGN: (Cause.OTHER_LEVEL, Cause.ROUNDED, Cause.ZERO, Cause.OTHER_DEFAULT),
    Cause.ROUNDED: (Cause.OTHER_LEVEL,),
    Cause.OTHER_LEVEL: (Cause.NOT_ENCODED,),
    Cause.NOT_ENCODED: (Cause.NULL, Cause.NULL_IF_MISSING, Cause.NULL_IF_UNSEEN),
    Cause.NULL: (Cause.NULL_IF_MISSING, Cause.NULL_IF_UNSEEN),
}
# What one output shows of the encoder behind the whole table also explains these in the others.
_ELSEWHERE = (Cause.OTHER_LEVEL, Cause.FOLLOWS, Cause.FOREIGN)
_AS_UNSEEN = (
    Cause.UNSEEN,
    Cause.UNSEEN_IF_MISSING,
    Cause.SPACES,
    Cause.CASE,
    Cause.TYPE,
    Cause.UNICODE,
)
_SPREADS = {
    Cause.TRAINING: (*_ELSEWHERE, *_AS_UNSEEN, Cause.OTHER_ENCODER, Cause.MISSING, Cause.ROUNDED),
    Cause.OTHER_ENCODER: _ELSEWHERE,
}


@dataclass(frozen=True)
class Batch:
    """Rows to encode, each beside one of production's."""

    labels: Column  # their keys, or their numbers
    codes: Mapping[Key, Codes]
    cells: Mapping[str, Column]
    added: Mapping[str, Floats]  # to some outputs, from those cells
    differing: Mask  # in any output so far


class Comparison:
    def __init__(self, model: Model, located: Located, tolerance: float | None) -> None:
        self.output = output = located.output
        self.close = Closeness.of(output, tolerance)
        self.diagnosis = Diagnosis(model, output, self.close)
        self.findings, self.holds_out = Findings(), model.plan.holds_out
        self.absent = [at for at, name in enumerate(located.columns) if name is None]
        self.is_absent = len(self.absent) == len(located.columns)
        self.refusals = [x for x in model.watches if x.field.name == output.field and not x.warning]
        self.rows = self.unseen = 0
        self.largest = 0.0
        self.head = np.empty((2, 0))  # expected, and got
        # Of the first rows that agree and that differ: a hash of their levels, and what they got.
        self.samples = [np.empty((0, 2), np.uint64)] * 2
        # Over the rows that differ: by how much the sums, the squares and the nulls do, and may.
        self.excess, self.slack, self.distance = np.zeros(3), np.zeros(3), 0.0

    def add(self, batch: Batch, got: Floats, text: Column) -> None:
        codes = {key: batch.codes[key] for key in self.diagnosis.keys}
        self.rows += len(got)
        self.unseen += int(np.count_nonzero(codes[self.output.lookups[0].key] == UNSEEN))
        if self.is_absent:
            return
        expected = self.output.values(codes, batch.added.get(self.output.name)).astype(np.float64)
        if self.absent:
            expected[np.isin(expected, self.absent)] = NONE
        refused = np.zeros(len(got), np.bool_)
        for watch in self.refusals:
            refused |= watch.unknown[batch.codes[watch.field.key]]
        differs = ~self.close.agree(got, expected) | to_numpy(text.is_valid()) | refused
        self._sample(codes, expected, got, differs)
        if not len(at := np.flatnonzero(differs)):
            return
        cells = {x.source: whole(take(batch.cells[x.source], at)) for x in self.diagnosis.parts}
        values = expected[at], got[at], whole(take(text, at)), refused[at], batch.differing[at]
        rows = Differing({key: own[at] for key, own in codes.items()}, cells, *values)
        batch.differing[at] = True
        self._weigh(rows.expected, rows.got)
        for cause, found in self.diagnosis.explain(rows):
            shown = found[: _HEAD * self.findings.wants_examples(cause)].tolist()
            examples = (self._example(rows, x, batch.labels[int(at[x])].as_py()) for x in shown)
            self.findings.add(cause, len(found), examples)

    def settle(self, others: Sequence[Comparison], moved: Cause, out_of_step: bool) -> None:
        findings, rows = self.findings, self.findings.rows
        # Nearly all training rows differ, and none of them is unseen.
        trained = 2 * findings.total > self.rows and not rows[Cause.OTHER_DEFAULT]
        if findings.total and (twin := self._twin(others)):
            findings.merge(rows, Cause.OTHER_COLUMN)
            findings.examples[Cause.OTHER_COLUMN] = {"": f"they are those of {twin!r}"}
        elif findings.total and self._are_moved(out_of_step):
            findings.merge(rows, moved)
        for wider, causes in _GIVES_WAY.items():
            findings.merge((cause for cause in causes if 0 < rows[cause] < rows[wider]), wider)
        if (varies := _varies(self.samples[1])) is not None:
            varying = Cause.TRAINING if trained and self.holds_out else Cause.VARYING
            findings.merge([Cause.FOREIGN], varying if varies else Cause.OTHER_ENCODER)

    def _sample(
        self, codes: Mapping[Key, Codes], expected: Floats, got: Floats, differs: Mask
    ) -> None:
        if (room := _HEAD - self.head.shape[1]) > 0:
            self.head = np.hstack([self.head, [expected[:room], got[:room]]])
        for side, sample in enumerate(self.samples):
            if len(sample) < _SAMPLE and (chosen := differs == side).any():
                # Unseen levels share a code, though a newer encoder tells them apart.
                chosen &= np.all([own != UNSEEN for own in codes.values()], axis=0)
                at = np.flatnonzero(chosen)[:_SAMPLE]
                levels = row_hashes(own[at] for own in codes.values())
                values = got[at].astype(np.float32).view(np.uint32)
                self.samples[side] = np.vstack([sample, np.column_stack([levels, values])])

    def _weigh(self, expected: Floats, got: Floats) -> None:
        gaps = np.abs(got - expected)
        self.largest = max(self.largest, float(gaps[~np.isnan(gaps)].max(initial=0)))
        ours, theirs = (np.where(np.isfinite(x), x, 0) for x in (expected, got))
        nulls = np.count_nonzero(np.isnan(got)) - np.count_nonzero(np.isnan(expected))
        allowed = self.close.allowed(expected)
        self.excess += [(theirs - ours).sum(), (theirs**2 - ours**2).sum(), nulls]
        self.slack += [allowed.sum(), (allowed * (np.abs(ours) + np.abs(theirs))).sum(), 0]
        self.distance += float(np.abs(theirs - ours).sum())

    def _are_moved(self, out_of_step: bool) -> bool:
        """Whether the column holds the right values, but in the wrong rows."""
        rows, total = self.findings.rows, self.findings.total
        if _varies(np.vstack(self.samples)) is False or rows[Cause.REFUSED]:
            return False
        if out_of_step:
            return 2 * rows[Cause.OTHER_LEVEL] > total
        held = 2 * (rows[Cause.FOREIGN] + rows[Cause.ROUNDED]) < total
        balanced = total > 1 and bool((np.abs(self.excess) <= self.slack).all())
        return balanced and (held or self.distance > 1_000 * self.slack[0])

    def _twin(self, others: Sequence[Comparison]) -> str | None:
        """The output whose values the first rows got."""
        expected, got = self.head
        if len(np.unique(got)) > 2 and not self.close.agree(got, expected).all():
            for other in (x for x in others if x.head.shape == self.head.shape):
                far = abs(got[0] - other.head[0, 0]) > 0.01 * (1 + abs(got[0]))  # a quick no
                if not far and other.close.agree(got, other.head[0]).all():
                    return other.output.name
        return None

    def _example(self, rows: Differing, at: int, label: str | int) -> Example:
        cells = tuple(own[at].as_py() for own in rows.cells.values())
        where = f"row {label:,}" if isinstance(label, int) else f"key {quote([label])}"
        text = rows.text[at].as_py()
        got = self._shown(rows.got[at]) if text is None else quote([text])
        expected = "an error" if rows.refused[at] else self._shown(rows.expected[at])
        return cells, f"{where}: {quote(cells, 3)} should give {expected}, but got {got}"

    def _shown(self, value: float) -> str:
        if np.isnan(value):
            return "null"
        if self.output.indicators is None:
            return f"{value:.10g}"
        odd = {NONE: "all zeros", SEVERAL: "other indicators", SURPLUS: "a new indicator"}
        return odd.get(int(value)) or quote([self.output.indicators[int(value)]])


def conclude(comparisons: Sequence[Comparison], moved: Cause, out_of_step: bool) -> None:
    """`moved` is the cause for values that belong to other rows."""
    for own in comparisons:
        own.settle(comparisons, moved, out_of_step)
    for wider, causes in _SPREADS.items():
        if any(2 * own.findings.rows[wider] > own.rows for own in comparisons):
            for own in comparisons:
                own.findings.merge(causes, wider)


def _varies(sample: np.ndarray) -> bool | None:
    """Whether rows of one level got different values. None if no level came twice."""
    levels = len(np.unique(sample[:, 0]))
    return None if levels == len(sample) else len(np.unique(sample, axis=0)) > levels
