"""Which words of a column's names raise and lower the joint feature."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.features.field import Field
from catfold.features.guess import FromName
from catfold.kernels.arrays import Floats, texts_to_arrow, to_arrow
from catfold.keys.names import name_of
from catfold.model.model import Model

MOST_NAMES = 50_000  # the commonest are read


def name_guess(model: Model, field: Field) -> FromName | None:
    return next((x for x in model.guesses if isinstance(x, FromName) and x.key == field.key), None)


def by_class(heading: str, model: Model, values: Floats) -> dict[str, pa.Array]:
    """A column of one of our tables or, for a multiclass target, one for each class."""
    target = model.tallies.target
    ends = [f"_{x}" for x in target.classes] if target and target.kind == "multiclass" else [""]
    return {heading + end: to_arrow(own) for end, own in zip(ends, values, strict=True)}


def word_table(model: Model, field: Field) -> pa.Table:
    """A word's effect is what its own grams add to a name, on average."""
    if (named := name_guess(model, field)) is None:
        raise CatfoldError(
            f"the names of column {field.name!r} are not read. That takes a single column with "
            "names, TableEncoder's 'joint' feature, and a gain out of fold or a place in `text`."
        )
    key, grams, rows = field.key, named.grams, model.tallies.counts[field.key].rows
    commonest = np.argsort(-rows, kind="stable")[:MOST_NAMES]
    levels = model.tallies.vocabulary.decode(key)[key[-1]].take(to_arrow(commonest))
    found: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for level, count in zip(levels.to_pylist(), rows[commonest].tolist(), strict=True):
        share = grams.one(name := name_of(level, grams.numbered))[1]
        for word in dict.fromkeys(name.split()):
            found[word].append((count, share))
    counts, shares = np.reshape([np.sum(own, axis=0) for own in found.values()], (-1, 2)).T
    names = np.array(list(map(len, found.values())), np.int64)
    weights = [named.weights[:, grams.one(f" {word} ")[0]].sum(axis=1) for word in found]
    effects = np.reshape(weights, (len(found), len(named.outputs))).T * shares / names
    columns = {"word": texts_to_arrow(list(found)), "levels": to_arrow(names)}
    columns["count"] = to_arrow(counts if (counts % 1).any() else counts.astype(np.int64))
    columns |= by_class("effect", model, effects)
    return pa.table(columns).take(to_arrow(np.argsort(-effects[0], kind="stable")))
