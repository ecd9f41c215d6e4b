"""A fitted encoder: what was asked, what was added up, and the lookup tables that came of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from catfold.errors import CatfoldError, quote, warn
from catfold.features.information import information_value
from catfold.features.output import Output
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Column, Key, Numbers
from catfold.kernels.limits import require_room, require_width
from catfold.keys.roles import NAME_THEM
from catfold.keys.vocabulary import Vocabulary
from catfold.model.overlap import Fingerprint
from catfold.model.plan import Plan
from catfold.model.settings import Settings
from catfold.model.unseen import Watch, collisions, watches
from catfold.tallies.tallies import Tallies


@dataclass(frozen=True, eq=False)
class Model:
    settings: Settings
    plan: Plan
    tallies: Tallies
    outputs: tuple[Output, ...]
    fingerprint: Fingerprint | None = None

    def __post_init__(self) -> None:
        names = self.names(self.plan.inputs)
        require_width(0 if self.settings.sparse else len(names))

    @classmethod
    def passing_through(cls, settings: Settings, plan: Plan) -> "Model":
        """For a plan without fields. It learns nothing, not even the kind of target."""
        warn(
            "the table has no text or categorical column to encode, so it passes through "
            f"unchanged. Numbers, booleans and dates are left alone. {NAME_THEM}."
        )
        return cls(settings, plan, Tallies(Vocabulary({}, settings.spelling), {}, {}), ())

    def for_new_rows(self) -> "Model":
        """Without the folds, which only training needs."""
        outputs = tuple(output.for_new_rows() for output in self.outputs)
        return replace(self, tallies=self.tallies.only(self.plan.keys), outputs=outputs)

    def layout(self, present: Sequence[str]) -> list[str | Output]:
        """The result for a table of these columns: a name for one passed through, or an output."""
        if self._fitted_layout[0] == tuple(present):
            return self._fitted_layout[1]
        return self._layout(present)

    def names(self, present: Sequence[str]) -> list[str]:
        return _names(self.layout(present))

    @cached_property
    def _fitted_layout(self) -> tuple[tuple[str, ...], list[str | Output]]:
        return self.plan.inputs, self._layout(self.plan.inputs)

    def _layout(self, present: Sequence[str]) -> list[str | Output]:
        here, known = set(present), set(self.plan.inputs)
        in_place: dict[str | None, list[Output]] = {
            s.name: [] for s in self.plan.fields if not s.is_cross
        }
        appended: list[Output] = []
        for output in self.outputs:
            in_place.get(output.field, appended).append(output)
        layout: list[str | Output] = []
        for name in self.plan.inputs:
            if name in here and (self.settings.keep or name not in in_place):
                layout.append(name)
            layout += in_place.get(name, [])
        layout += [*appended, *(name for name in present if name not in known)]
        names = _names(layout)
        if len(set(names)) < len(names):
            clashes = [name for name, count in Counter(names).items() if count > 1]
            raise CatfoldError(
                f"the output would have two columns named {quote(clashes)}. "
                "Rename a column of the input."
            )
        return layout

    def codes(self, columns: Mapping[str, Column], rows: int) -> dict[Key, Codes]:
        """Each row's code under each key. This is where `unseen="error"` strikes."""
        codes = self.tallies.vocabulary.find(self.plan.keys, columns, rows)
        for watch in self.watches:
            key = watch.field.key
            if len(unseen := np.flatnonzero(watch.unknown[codes[key]])):
                if watch.strict:
                    first = unseen[:200].tolist()
                    cells = [[columns[name][row].as_py() for name in key] for row in first]
                    raise watch.error(len(unseen), cells)
                watch.warn()
        return codes

    @cached_property
    def watches(self) -> tuple[Watch, ...]:
        """The errors come before the warnings."""
        return tuple(watches(self.settings, self.plan, self.tallies, self.outputs))

    def require_free_unseen_code(self, before: "Model | None" = None) -> None:
        """A saved file may come with a collision, so an update is refused only for a new one."""
        old = before._collisions if before else []
        if new := [name for name in self._collisions if name not in old]:
            raise CatfoldError(
                f"unseen={self.settings.unseen!r} {'would become' if before else 'is'} the ordinal "
                f"code of a known level of column {quote(new)}, so the two could not be told "
                "apart. Fit with unseen=-1, 'nan' or 'error'."
            )

    @property
    def _collisions(self) -> list[str]:
        return list(collisions(self.settings, self.plan, self.tallies, self.outputs))

    def information_values(self) -> dict[str, float]:
        return {f.name: information_value(self.tallies, f, self.settings) for f in self.plan.fields}

    def values(self, codes: Mapping[Key, Codes], rows: int) -> dict[str, Numbers]:
        """Each output for new rows."""
        require_room(rows, len(self.outputs))
        values = threads.spread(lambda output: output.values(codes), self.outputs, rows)
        return {output.name: column for output, column in zip(self.outputs, values, strict=True)}


def _names(layout: Sequence[str | Output]) -> list[str]:
    return [name for item in layout for name in ((item,) if isinstance(item, str) else item.names)]
