"""The entries of format 2 for what gives unseen levels their values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from catfold.features.guess import FromName, Guess
from catfold.kernels.arrays import Key
from catfold.keys.names import Grams
from catfold.saving.arrays import Arrays, expect

Entry = dict[str, Any]


def describe_guess(guess: Guess, number: Mapping[Key, int], arrays: Arrays) -> Entry:
    assert isinstance(guess, FromName)
    return {
        "kind": "name",
        "key": number[guess.key],
        "outputs": guess.outputs,
        "numbered": guess.grams.numbered,
        "grams": arrays.store(guess.grams.packed),
        "weights": arrays.store(guess.weights),
    }


def read_guess(entry: Entry, keys: list[Key], arrays: Arrays) -> Guess:
    key, outputs = keys[entry["key"]], tuple(entry["outputs"])
    grams = Grams(arrays.codes(entry["grams"], 2**63 - 1), bool(entry["numbered"]))
    expect(entry["kind"] == "name" and bool(np.all(np.diff(grams.packed) > 0)))
    weights = arrays.floats(entry["weights"], len(outputs), len(grams) + 1)
    return FromName(key, outputs, grams, weights)
