"""From the tallies of mixes to those of their pieces."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from catfold.kernels.arrays import Floats, Key, sum_by, to_arrow
from catfold.keys.pieces import Pieces
from catfold.keys.several import Several
from catfold.keys.vocabulary import Coder, with_parts
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts, Tally


def in_pieces(
    tallies: Tallies, part: Several, keys: Sequence[Key]
) -> tuple[Tallies, dict[Key, Pieces]]:
    """Of these keys, with a piece wherever they had a mix. Also gives the pieces of each level."""
    mixes, name = tallies.vocabulary, part.name
    vocabulary = mixes.only(key for key in with_parts(keys) if name not in key)
    (cut, values), found = Pieces.cut(part, mixes.levels[name,].values), {}
    for key in (key for key in keys if name in key):
        members = mixes.members(key)
        own = cut.take(members[name])
        codes = {x: own.codes if x == name else members[x][own.owners] for x in key}
        levels = {x: values if x == name else mixes.levels[x,].values for x in key}
        cells = {x: pa.DictionaryArray.from_arrays(to_arrow(codes[x]), levels[x]) for x in key}
        coder = Coder(cells.__getitem__, len(own.codes), mixes.spelling)
        vocabulary, moved = vocabulary.merge(coder.learn([key]))
        found[key] = replace(own, codes=moved[key][coder.codes[key]])

    def added_up(key: Key, sums: Floats) -> Floats:
        own, size = found[key], vocabulary.size(key)
        rows = [
            sum_by(own.codes, row[own.owners], size) for row in sums.reshape(-1, sums.shape[-1])
        ]
        return np.reshape(rows, (*sums.shape[:-1], size))

    def shared_out[Sums: (Counts, Tally)](sums: Mapping[Key, Sums]) -> dict[Key, Sums]:
        own = {key: sums[key] for key in keys if key in sums}
        return own | {key: own[key].each(partial(added_up, key)) for key in own if key in found}

    counted = replace(tallies, vocabulary=vocabulary, counts=shared_out(tallies.counts))
    counted = replace(counted, orders={}, rows=None, of_mixes=tallies)
    return counted.each_measure(
        lambda x: replace(counted.of(x), labelled=shared_out(tallies.of(x).labelled))
    ), found
