"""The entries of format 2 for what gives unseen levels their values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from catfold.features.guess import FromName, Guess
from catfold.features.mixes import FromPieces
from catfold.features.output import Lookup, Output
from catfold.kernels.arrays import Key, Mask
from catfold.keys.levels import Levels
from catfold.keys.names import Grams
from catfold.keys.vocabulary import Vocabulary, with_parts
from catfold.model.plan import Plan
from catfold.saving.arrays import Arrays, expect

Entry = dict[str, Any]


def describe_guess(guess: Guess, number: Mapping[Key, int], arrays: Arrays) -> Entry:
    entry, store = {"key": number[guess.key], "outputs": guess.outputs}, arrays.store
    if isinstance(guess, FromName):
        grams = {"grams": store(guess.grams.packed), "numbered": guess.grams.numbered}
        return entry | {"kind": "name", "weights": store(guess.weights)} | grams
    assert isinstance(guess, FromPieces)
    return entry | {
        "kind": "pieces",
        "levels": [store(guess.vocabulary.levels[key].values) for key in with_parts([guess.key])],
        "lookups": [
            [{"key": number[x.key], "values": store(x.values)} for x in output.lookups]
            for output in guess.of_pieces
        ],
        "known": None if guess.unknown is None else store(np.flatnonzero(~guess.unknown)),
    }


def read_guess(entry: Entry, plan: Plan, keys: list[Key], arrays: Arrays) -> Guess:
    key, names = keys[entry["key"]], tuple(entry["outputs"])
    if entry["kind"] == "name":
        grams = Grams(arrays.codes(entry["grams"], 2**63 - 1), bool(entry["numbered"]))
        expect(bool(np.all(np.diff(grams.packed) > 0)))
        return FromName(
            key, names, grams, arrays.floats(entry["weights"], len(names), len(grams) + 1)
        )
    part, stored = plan.several(key), zip(with_parts([key]), entry["levels"], strict=True)
    assert part
    levels = {own: Levels(" x ".join(own), arrays.arrow(x), plan.spelling) for own, x in stored}
    vocabulary = Vocabulary(levels, plan.spelling)
    outputs = tuple(
        Output(name, "", None, read_lookups(lookups, keys, vocabulary, arrays))
        for name, lookups in zip(names, entry["lookups"], strict=True)
    )
    unknown = entry["known"] and read_unknown(entry["known"], vocabulary.size(key), arrays)
    return FromPieces(key, names, part, vocabulary, outputs, unknown)


def read_lookups(
    entries: list[Entry], keys: list[Key], vocabulary: Vocabulary, arrays: Arrays
) -> tuple[Lookup, ...]:
    return tuple(
        Lookup(keys[x["key"]], arrays.floats(x["values"], vocabulary.size(keys[x["key"]]) + 1))
        for x in entries
    )


def read_unknown(known: str, size: int, arrays: Arrays) -> Mask:
    unknown = np.ones(size + 1, np.bool_)
    unknown[arrays.codes(known, size)] = False
    return unknown
