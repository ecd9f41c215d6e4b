"""A fitted encoder: what was planned, what was added up, and the lookup tables that came of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catfold.errors import CatfoldError, quote, warn
from catfold.features.feature import Feature
from catfold.features.field import Field
from catfold.features.guess import Guess
from catfold.features.mixes import FromPieces, Mixes
from catfold.features.output import Output
from catfold.kernels import threads
from catfold.kernels.arrays import UNSEEN, Codes, Floats, Key, Numbers, take
from catfold.kernels.limits import require_room, require_width
from catfold.keys.roles import NAME_THEM
from catfold.keys.vocabulary import Read, Vocabulary
from catfold.model.hindsight import Hindsight
from catfold.model.history import History
from catfold.model.overlap import Fingerprint
from catfold.model.plan import Plan
from catfold.model.unseen import Watch
from catfold.tallies.tallies import Tallies

_FITTED = History()


@dataclass(frozen=True, eq=False)
class Model:
    """Applying it reads the plan, the levels, the outputs, watches and guesses; never the sums."""

    plan: Plan
    tallies: Tallies
    outputs: tuple[Output, ...] = ()
    watches: tuple[Watch, ...] = ()
    guesses: tuple[Guess, ...] = ()
    fingerprint: Fingerprint | None = None
    history: History = _FITTED

    def __post_init__(self) -> None:
        names = self.names(self.plan.inputs)
        require_width(0 if self.plan.sparse else len(names))

    @classmethod
    def passing_through(cls, plan: Plan) -> Model:
        """For a plan without fields. It learns nothing, not even the kind of target."""
        warn(
            "the table has no text or categorical column to encode, so it passes through "
            f"unchanged. Numbers, booleans and dates are left alone. {NAME_THEM}."
        )
        return cls(plan.for_later_rows(), plan.no_tallies)

    @cached_property
    def hindsight(self) -> Hindsight | None:
        return Hindsight.of(self.plan.past, self.tallies.timeline)

    @cached_property
    def shown(self) -> Vocabulary:
        return self.plan.shown(self.tallies.vocabulary)

    def layout(self, present: Sequence[str]) -> list[str | Output]:
        """The result for a table of these columns: a name for one passed through, or an output."""
        return self._fitted_layout if tuple(present) == self.plan.inputs else self._layout(present)

    def names(self, present: Sequence[str]) -> list[str]:
        return names_in(self.layout(present))

    @cached_property
    def _fitted_layout(self) -> list[str | Output]:
        return self._layout(self.plan.inputs)

    def _layout(self, present: Sequence[str]) -> list[str | Output]:
        here, known = set(present), set(self.plan.inputs)
        singles = (field.name for field in self.plan.fields if not field.is_cross)
        in_place: dict[str | None, list[Output]] = {name: [] for name in singles if name in known}
        appended: list[Output] = []
        for output in self.outputs:
            in_place.get(output.field, appended).append(output)
        layout: list[str | Output] = []
        for name in self.plan.inputs:
            stays = name not in self.plan.dropped and (self.plan.keep or name not in in_place)
            if stays and name in here:
                layout.append(name)
            layout += in_place.get(name, [])
        layout += [*appended, *(name for name in present if name not in known)]
        names = names_in(layout)
        if len(set(names)) < len(names):
            clashes = [name for name, count in Counter(names).items() if count > 1]
            raise CatfoldError(
                f"the output would have two columns named {quote(clashes)}. "
                "Rename a column of the input."
            )
        return layout

    def codes(self, read: Read, rows: int) -> dict[Key, Codes]:
        """Each row's code under each key. This is where `unseen="error"` strikes."""
        codes = self.tallies.vocabulary.find(self.plan.keys_read, read, rows)
        for watch in self.watches:
            key = watch.field.key
            if len(unseen := np.flatnonzero(watch.unknown[codes[key]])):
                if not watch.warning:
                    cells = [take(read(name), unseen[:200]).to_pylist() for name in key]
                    raise watch.error(len(unseen), list(zip(*cells, strict=True)))
                watch.warn()
        return codes

    def level_count(self, key: Key) -> int:
        """Of pieces, if a row has several."""
        own = (x.vocabulary for x in self.guesses if isinstance(x, FromPieces) and x.key == key)
        return next(own, self.tallies.vocabulary).size(key)

    def in_pieces(self, field: Field) -> Model:
        """To look at one field. If its rows have several levels, the levels are the pieces."""
        if (part := self.plan.several(field.key)) is None:
            return self
        tallies = Mixes.of(part, field, self.tallies).tallies
        outputs = (x for own in field.features for x in own.all_outputs(field, tallies))
        return Model(self.plan, tallies, tuple(outputs))

    def outputs_of(self, field: Field, feature: Feature) -> list[Output]:
        wanted = field.name, feature.saved()[0]
        return [output for output in self.outputs if (output.field, output.feature) == wanted]

    def require_exportable(self, export: str) -> None:
        for guess in self.guesses:
            raise CatfoldError(f"{export} cannot {guess.remedy}")
        if not all(watch.warning for watch in self.watches):
            raise CatfoldError(
                f"{export} cannot raise an error for an unseen level. "
                "Fit with another `unseen`, such as 'nan'."
            )

    @cached_property
    def amended(self) -> list[str]:
        """The outputs that get something from a row's own cells, beside their lookups."""
        return [x.name for x in self.outputs if x.plus or x.name in self.guessed]

    @cached_property
    def guessed(self) -> set[str]:
        return {name for guess in self.guesses for name in guess.outputs}

    def added(self, codes: Mapping[Key, Codes], read: Read, rows: int) -> dict[str, Floats]:
        """What each of those gets."""
        added = {name: np.zeros(rows) for name in self.amended}
        for guess in self.guesses:
            if len(at := np.flatnonzero(codes[guess.key] == UNSEEN)):
                cells = {name: take(read(name), at) for name in guess.parts}
                for name, own in zip(guess.outputs, guess.values(cells), strict=True):
                    added[name][at] += own
        for output in (output for output in self.outputs if output.plus):
            added[output.name] += output.amounts(read)
        return added

    def values(self, codes: Mapping[Key, Codes], read: Read, rows: int) -> dict[str, Numbers]:
        """Each output for new rows."""
        require_room(rows, len(self.outputs))
        added = self.added(codes, read, rows)
        values = threads.spread(lambda x: x.values(codes, added.get(x.name)), self.outputs, rows)
        return {output.name: column for output, column in zip(self.outputs, values, strict=True)}


def names_in(layout: Sequence[str | Output]) -> list[str]:
    return [name for item in layout for name in ((item,) if isinstance(item, str) else item.names)]
