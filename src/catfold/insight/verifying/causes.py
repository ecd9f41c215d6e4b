"""Why a row differs: what the encoder would have given, had production made each usual mistake."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.features.output import Output
from catfold.insight.verifying.cells import as_numbers, as_text
from catfold.insight.verifying.closeness import Closeness, are_float32_of
from catfold.insight.verifying.findings import Cause
from catfold.insight.verifying.outputs import SEVERAL
from catfold.kernels.arrays import UNSEEN, Codes, Floats, Key, Mask, to_arrow, to_numpy
from catfold.keys.parts import Part
from catfold.keys.values import NUMBER, SPACES, Spelling, matches
from catfold.keys.vocabulary import pack, with_parts
from catfold.model.model import Model

_TYPED = rf"(?i)^({NUMBER.pattern}|true|false|\d{{4}}-\d\d-\d\d.*)$"
_LOOSE = Spelling(trim=True, ignore_case=True)
Candidates = Iterator[tuple[Cause, Mask]]


@dataclass(frozen=True)
class Differing:
    """The rows of a batch in which one output differs."""

    codes: Mapping[Key, Codes]
    cells: Mapping[str, pa.Array]  # as text, by column
    expected: Floats
    got: Floats
    text: pa.Array  # production's cell, where it is no number
    refused: Mask
    elsewhere: Mask  # an earlier output differs too


class Diagnosis:
    def __init__(self, model: Model, output: Output, closeness: Closeness) -> None:
        self.output, self.close = output, closeness
        self.levels = model.tallies.vocabulary.levels
        self.keys = with_parts(lookup.key for lookup in output.lookups)
        self.parts = [model.plan.parts[key[0]] for key in self.keys if len(key) == 1]

    def explain(self, rows: Differing) -> Iterator[tuple[Cause, Codes]]:
        """Each row has the first cause that fits it."""
        left = np.ones(len(rows.got), np.bool_)
        for cause, fits in self._candidates(rows):
            if len(found := np.flatnonzero(fits & left)):
                yield cause, found
                left[found] = False
                if not left.any():
                    return
        yield Cause.FOREIGN, np.flatnonzero(left)

    def _candidates(self, rows: Differing) -> Candidates:
        got, is_block = rows.got, self.output.indicators is not None
        for cells in [] if is_block else rows.cells.values():
            yield Cause.NOT_ENCODED, (as_numbers(cells)[0] == got) | _equal(cells, rows.text)
        yield Cause.TEXT, to_numpy(rows.text.is_valid())
        yield Cause.REFUSED, rows.refused
        yield Cause.INDICATORS, (got == SEVERAL) & is_block
        yield Cause.FOLLOWS, rows.elsewhere & self.output.additive
        for part in reversed(self.parts):  # a column before its parents
            yield from self._misread(part, rows)
        own = [(rows.codes[x.name,], self.levels[x.name,].missing) for x in self.parts]
        unseen = np.any([rows.codes[x.key] == UNSEEN for x in self.output.lookups], axis=0)
        missing = np.any([codes == absent for codes, absent in own], axis=0)
        yield Cause.NULL_IF_UNSEEN, np.isnan(got) & unseen
        yield Cause.NULL_IF_MISSING, np.isnan(got) & missing
        yield Cause.NULL, np.isnan(got)
        held = self._is_held(got)
        if not self.close.exact:
            yield Cause.ZERO, (got == 0) & ~held
            yield Cause.ROUNDED, _are_rounded(got, rows.expected) & ~held
        yield Cause.OTHER_LEVEL, held
        yield Cause.OTHER_DEFAULT, unseen

    def _misread(self, part: Part, rows: Differing) -> Candidates:
        """Production took this part's cell for another level."""

        def fits(codes: Codes | int) -> Mask:
            return self.close.agree(rows.got, self._values_if(rows, part, codes))

        levels, cells = self.levels[part.name,], rows.cells[part.source]
        codes = rows.codes[part.name,]
        if (unseen := fits(UNSEEN)).any():
            yield Cause.UNSEEN_IF_MISSING, unseen & (codes == levels.missing)
            if part.name == part.source:
                own = as_text(levels.values.take(to_arrow(codes, codes == UNSEEN)))
                respelt, trimmed = unseen & ~_equal(cells, own), pc.utf8_trim(cells, SPACES)
                yield Cause.SPACES, respelt & ~_equal(cells, trimmed)
                yield Cause.TYPE, unseen & matches(cells, _TYPED)
                yield Cause.CASE, respelt & _equal(pc.utf8_lower(cells), own)
                yield Cause.UNICODE, unseen & matches(cells, r"[^\x00-\x7f]")
            yield Cause.UNSEEN, unseen
        if levels.missing != UNSEEN:
            yield Cause.MISSING, fits(levels.missing)
        if part.name == part.source and levels.kind == "text" and (codes == UNSEEN).any():
            alike = to_numpy(pc.index_in(_LOOSE.tidy(cells), _LOOSE.tidy(levels.values)), UNSEEN)
            yield Cause.TIDIED, (codes == UNSEEN) & fits(alike)

    def _values_if(self, rows: Differing, part: Part, own: Codes | int) -> Floats:
        codes = {**rows.codes, (part.name,): np.full(len(rows.got), own, np.int32)}
        for key in (key for key in self.keys if len(key) > 1 and part.name in key):
            codes[key] = self.levels[key].find(pack(codes[key[:-1]], codes[key[-1:]]))
        return self.output.values(codes).astype(np.float64)

    @cached_property
    def _held(self) -> Floats:
        tables = [] if self.output.is_sum else [x.values for x in self.output.lookups]
        values = np.concatenate([[], *tables]).astype(self.output.dtype).astype(np.float64)
        return np.unique(values[~np.isnan(values)])

    def _is_held(self, got: Floats) -> Mask:
        """Whether some level has this value."""
        if not len(self._held):
            return np.zeros(len(got), np.bool_)
        above = np.searchsorted(self._held, got)
        lower, upper = (self._held.take(at, mode="clip") for at in (above - 1, above))
        return self.close.agree(got, lower) | self.close.agree(got, upper)


def _equal(first: pa.Array, second: pa.Array) -> Mask:
    return to_numpy(pc.equal(first, second))


def _are_rounded(got: Floats, expected: Floats) -> Mask:
    """To 16 bits, or to any number of decimal places, or cut off at one."""
    found: Mask = got == expected.astype(np.float16)
    rows = np.flatnonzero(np.abs(got - expected) <= np.abs(expected))
    for scale in 10.0 ** np.arange(-6, 13):
        rows = rows[~found[rows]]
        for cut in (np.round, np.trunc, lambda x: np.trunc(x + np.copysign(0.5, x))):
            short = cut(expected[rows] * scale) / scale
            found[rows] |= np.isclose(got[rows], short, 1e-14, 0) | are_float32_of(got[rows], short)
    return found
