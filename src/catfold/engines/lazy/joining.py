"""Encoding a lazy table by joining lookup tables to it: one join for each key."""

from collections.abc import Mapping

import narwhals as nw
import numpy as np
import pyarrow as pa

from catfold.core.arrays import UNSEEN, Floats, Key, Numbers, to_arrow, to_numpy, whole
from catfold.core.levels.levels import Levels
from catfold.core.levels.vocabulary import with_parts
from catfold.core.limits import MAX_DRIVER_LEVELS, too_many_for_driver
from catfold.core.model import Model, unseen_error
from catfold.core.output import Lookup, Output
from catfold.engines.lazy.backends import Backend, Lazy
from catfold.engines.lazy.expressions import Functions, by_fold, level, role_of

FOLD = "fold"


def distinct_values(backend: Backend, name: str) -> pa.Array:
    values = backend.frame.select(value=level(backend, name)).unique().head(MAX_DRIVER_LEVELS + 1)
    found = whole(backend.collect(values).column(0))
    if len(found) > MAX_DRIVER_LEVELS:
        raise too_many_for_driver(name)
    return found


def join_levels(
    backend: Backend, frame: Lazy, name: str, levels: Levels, columns: Mapping[str, Numbers]
) -> Lazy:
    """Add `columns`, which have an entry for each level. An unseen level gets nulls."""
    role, values = role_of(backend.types[name]), levels.values
    same = (role, values.type) in (("text", pa.large_string()), ("integer", pa.int64()))
    if not same or backend.types[name] == nw.UInt64 or (levels.spelling and role == "text"):
        # Only the core knows the conversions, so the engine's distinct values are put to it.
        values = distinct_values(backend, name)
        codes = levels.find(values)
        values = values.filter(to_arrow(codes != UNSEEN))
        columns = {alias: column[codes[codes != UNSEEN]] for alias, column in columns.items()}
    known = values.drop_null()
    keys, table = {"key": level(backend, name)}, {"key": values}
    if values.null_count:  # null equals nothing in a join, so it goes as a flag beside any value
        keys, table = {"absent": keys["key"].is_null()}, {"absent": values.is_null()}
        if len(known):
            keys["key"] = Functions.where(
                keys["absent"], nw.lit(known[0].as_py()), level(backend, name)
            )
            table["key"] = values.fill_null(known[0])
    return _join(backend, frame, keys, table, columns)


def _join(
    backend: Backend,
    frame: Lazy,
    keys: dict[str, nw.Expr],
    table: dict[str, pa.Array],
    columns: Mapping[str, Numbers],
) -> Lazy:
    entries = {alias: to_arrow(column, np.isnan(column)) for alias, column in columns.items()}
    lookup = backend.lookup(pa.table(table | entries))
    return backend.join(frame.with_columns(**keys), lookup, list(keys)).drop(*keys)


class Joined:
    """A table with each key's lookups joined on. With `training`, `frame` must have FOLD if
    there are folds.
    """

    def __init__(
        self,
        backend: Backend,
        model: Model,
        frame: Lazy,
        training: bool,
        extra: Mapping[Key, Mapping[str, Numbers]] | None = None,
    ) -> None:
        self.backend, self.model, self.training = backend, model, training
        keys = with_parts(model.plan.keys)
        self.code = {key: f"code{at}" for at, key in enumerate(keys)}
        self.columns: dict[Key, dict[str, Numbers]] = {
            key: dict((extra or {}).get(key, {})) for key in keys
        }
        self.values = {output.name: self._value(output) for output in model.outputs}
        vocabulary = model.ledger.vocabulary
        for key in keys:
            columns = {self.code[key]: np.arange(vocabulary.size(key)), **self.columns[key]}
            if len(key) == 1:
                frame = join_levels(backend, frame, key[0], vocabulary.levels[key], columns)
            else:
                packed = nw.col(self.code[key[:-1]]) * (1 << 32) + nw.col(self.code[key[-1:]])
                frame = _join(
                    backend, frame, {"key": packed}, {"key": vocabulary.levels[key].values}, columns
                )
        self.frame = frame

    def _value(self, output: Output) -> nw.Expr:
        used = output.lookups if output.additive or not self.training else output.lookups[:1]
        first, *others = parts = [self._lookup(lookup) for lookup in used]
        if not output.additive:
            return nw.coalesce(*parts, nw.lit(float(output.lookups[-1].values[-1]), nw.Float64))
        first, *others = (
            part.fill_null(float(x.values[-1])) for part, x in zip(parts, used, strict=True)
        )
        return sum(others, first)

    def _lookup(self, lookup: Lookup) -> nw.Expr:
        tables: Floats = (
            lookup.training
            if self.training and lookup.training is not None
            else lookup.values[None, :-1]
        )
        own, aliases = self.columns[lookup.key], []
        for table in tables:
            aliases.append(f"{self.code[lookup.key]}_{len(own)}")
            own[aliases[-1]] = table
        return by_fold(nw.col(FOLD), [nw.col(alias) for alias in aliases])

    def refuse_unseen(self) -> None:
        """With unseen="error". This runs a query now, since a lazy result could not raise later."""
        for subject in self.model.strict_subjects:
            unseen = self.frame.filter(nw.col(self.code[subject.key]).is_null())
            if count := int(to_numpy(self.backend.collect(unseen.select(nw.len())).column(0))[0]):
                examples = (
                    unseen.select(*(self.backend.inner[name] for name in subject.key))
                    .unique()
                    .head(5)
                )
                raise unseen_error(
                    subject,
                    count,
                    [list(row.values()) for row in self.backend.collect(examples).to_pylist()],
                )

    def result(self) -> object:
        """The native table: outputs and untouched columns."""
        types = {"float64": nw.Float64, "float32": nw.Float32, "int32": nw.Int32}
        names: dict[str, str] = {}
        added: dict[str, nw.Expr] = {}
        for item in self.model.layout(self.backend.names):
            if isinstance(item, str):
                names[self.backend.inner[item]] = item
                continue
            value = self.values[item.name]
            for place, name in enumerate(item.names):
                alias = f"out{len(names)}"
                names[alias] = name
                added[alias] = (
                    value.cast(types[item.dtype])
                    if item.indicators is None
                    else (value == place).cast(nw.Int8)
                )
        return self.backend.finish(self.frame.with_columns(**added), names)
