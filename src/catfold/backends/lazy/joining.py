"""Encoding a lazy table by joining lookup tables to it: one join for each key."""

from collections.abc import Sequence

import narwhals.stable.v2 as nw
import numpy as np

from catfold.backends.lazy.coding import join_levels
from catfold.backends.lazy.engine import Engine, Lazy
from catfold.backends.lazy.expressions import Reading, numbers
from catfold.backends.lazy.guessing import with_guess
from catfold.features.output import Lookup, Output
from catfold.kernels.arrays import Key, Numbers
from catfold.keys.vocabulary import with_parts
from catfold.model.model import Model


class Joined:
    """A table with each key's lookups joined on.

    Given the outputs that a fit emitted for `training`, `frame` must have FOLD if there are folds.
    """

    def __init__(
        self, engine: Engine, model: Model, frame: Lazy, training: Sequence[Output] = ()
    ) -> None:
        self.engine, self.model, self.training = engine, model, bool(training)
        keys = with_parts(model.plan.keys_read)
        self.code = {key: f"code{at}" for at, key in enumerate(keys)}
        self.columns: dict[Key, dict[str, Numbers]] = {key: {} for key in keys}
        for at, watch in enumerate(model.watches):
            known = np.where(watch.unknown[None, :-1], np.nan, 1.0)
            self.columns[watch.field.key][f"known{at}"] = known
        self.values = {output.name: self._value(output) for output in training or model.outputs}
        vocabulary = model.tallies.vocabulary
        for key in keys:
            columns = {self.code[key]: np.arange(vocabulary.size(key))[None], **self.columns[key]}
            levels = vocabulary.levels[key]
            if len(key) == 1:
                frame = join_levels(engine, frame, model.plan.parts[key[0]], levels, columns)
            else:
                packed = nw.col(self.code[key[:-1]]) * (1 << 32) + nw.col(self.code[key[-1:]])
                frame = engine.look_up(frame, packed, levels.values, columns)
        for at, guess in enumerate(() if training else model.guesses):
            aliases = [f"guess{at}_{row}" for row in range(len(guess.outputs))]
            frame = with_guess(engine, frame, model, guess, self.code[guess.key], aliases)
            for name, alias in zip(guess.outputs, aliases, strict=True):
                self.values[name] = self.values[name] + nw.col(alias)
        self.frame = frame

    def _value(self, output: Output) -> nw.Expr:
        if output.additive:
            terms = [self._lookup(x).fill_null(float(x.values[-1])) for x in output.lookups]
            return sum(terms[1:], terms[0])
        if output.name in self.model.guessed:  # what an unseen level starts from is no fallback
            (lookup,) = output.lookups
            found_or_nan = self._lookup(lookup).fill_null(np.nan)
            return (
                nw.when(nw.col(self.code[lookup.key]).is_null()).then(0.0).otherwise(found_or_nan)
            )
        found = map(self._lookup, output.lookups[:1] if self.training else output.lookups)
        return nw.coalesce(*found, nw.lit(float(output.lookups[-1].values[-1]), nw.Float64))

    def _lookup(self, lookup: Lookup) -> nw.Expr:
        tables = lookup.values[None, :-1] if lookup.training is None else lookup.training
        own = self.columns[lookup.key]
        alias = f"{self.code[lookup.key]}_{len(own)}"
        own[alias] = tables
        return nw.col(alias)

    def check_unseen(self) -> None:
        """This runs a query now, since a lazy result could not raise or warn later."""
        watches = {f"known{at}": watch for at, watch in enumerate(self.model.watches)}
        if watches and self.engine.is_endless:
            watches = {alias: watch for alias, watch in watches.items() if not watch.warning}
        if not watches:
            return
        counted = self.frame.select(nw.col(*watches).is_null().cast(nw.Int64).sum())
        for alias, count in self.engine.collect(counted).to_pylist()[0].items():
            watch = watches[alias]
            if count and not watch.warning:
                raise watch.error(int(count), self._examples(watch.field.key, alias))
            if count:
                watch.warn()

    def _examples(self, key: Key, known: str) -> list[Sequence[object]]:
        readings = [Reading.of(self.engine, self.model.plan.parts[name]) for name in key]
        unseen = self.frame.filter(nw.col(known).is_null())
        unseen = unseen.select(**{f"part{at}": x.expr for at, x in enumerate(readings)})
        found = zip(readings, self.engine.collect(unseen.unique().head(5)).columns, strict=True)
        return list(zip(*(x.finish(cells).to_pylist() for x, cells in found), strict=True))

    def result(self) -> object:
        """The native table: outputs and untouched columns."""
        names: dict[str, str] = {}
        added = {}
        for item in self.model.layout(self.engine.names):
            if isinstance(item, str):
                names[self.engine.inner[item]] = item
                continue
            value = self.values[item.name]
            if item.plus:
                value = value + numbers(self.engine, item.plus).fill_null(np.nan)
            dtype = getattr(nw, item.dtype.capitalize()) if item.indicators is None else nw.Int8
            for place, name in enumerate(item.names):
                alias = f"out{len(names)}"
                names[alias] = name
                added[alias] = (value if item.indicators is None else value == place).cast(dtype)
        return self.engine.finish(self.frame.with_columns(**added) if added else self.frame, names)
