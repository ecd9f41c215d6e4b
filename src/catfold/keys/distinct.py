"""The distinct values of a column, and which of them each row holds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.kernels import threads
from catfold.kernels.arrays import (
    Codes,
    Column,
    chunks,
    empty,
    gather,
    ordinary,
    to_arrow,
    to_numpy,
    whole,
    with_room,
)
from catfold.kernels.compiled import table as compiled
from catfold.keys.values import Spelling, is_list, is_text, not_a_level, standard, without_views


def distinct(column: Column, name: str, spelling: Spelling) -> tuple[pa.Array, Codes]:
    """Levels in their standard type, with null for missing, and each row's code."""
    column = ordinary(column)
    is_dictionary = pa.types.is_dictionary(column.type)
    kind = column.type.value_type if is_dictionary else column.type
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise not_a_level(name, "list" if is_list(kind) else kind)
    values, codes = _used_entries(column) if is_dictionary else _by_hashing(column)
    may_repeat = is_dictionary or pa.types.is_floating(kind) or (spelling and is_text(kind))
    values = standard(values, spelling)
    if may_repeat:
        unique, merged = _by_hashing(values)
        if len(unique) < len(values):
            return standard(unique, Spelling()), gather(merged, codes)
    return values, codes


def dictionary_parts(column: Column) -> tuple[pa.Array, Codes]:
    """A dictionary column's entries, then a null if it needs one, and each row's entry."""
    entries: list[pa.Array] = []
    parts: list[Codes] = []
    start, previous = 0, None
    for chunk in chunks(column):
        dictionary = chunk.dictionary
        addresses = [buffer and buffer.address for buffer in dictionary.buffers()]
        identity = dictionary.offset, len(dictionary), addresses
        if identity != previous:
            start += len(entries[-1]) if entries else 0
            entries.append(dictionary)
        previous, indices = identity, chunk.indices
        if start or indices.null_count:
            indices = indices.cast(pa.int32())
            parts.append(to_numpy(indices, -1 - start) + np.int32(start))
        else:
            parts.append(to_numpy(indices))
    codes = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.int32), *parts])
    if column.null_count or not entries:
        entries.append(pa.nulls(1, column.type.value_type))
        codes = np.where(codes < 0, np.int32(sum(map(len, entries)) - 1), codes)
    return without_views(whole(ordinary(pa.chunked_array(entries)))), codes


def _used_entries(column: Column) -> tuple[pa.Array, Codes]:
    values, codes = dictionary_parts(column)
    if len(values) > 4 * len(codes):
        used, codes = np.unique(codes, return_inverse=True)
        return values.take(to_arrow(used)), codes.astype(np.int32)
    seen = np.zeros(len(values), np.bool_)
    seen[codes] = True
    if seen.all():
        return values, codes.astype(np.int32, copy=False)
    return values.filter(to_arrow(seen)), gather(np.cumsum(seen, dtype=np.int32) - 1, codes)


def _by_hashing(column: Column) -> tuple[pa.Array, Codes]:
    """Values in order of first appearance, however many threads share the rows."""
    if column.null_count == len(column):
        return pa.nulls(min(1, len(column))), np.zeros(len(column), np.int32)
    if threads.is_shared() or _mostly_distinct(column):
        return _hash_part(column)
    parts = threads.over_rows(lambda rows: _hash_part(column[rows]), len(column))
    if len(parts) == 1:
        return parts[0]
    values, merged = _hash_part(pa.chunked_array([values for values, _ in parts]))
    edges = np.cumsum([0] + [len(values) for values, _ in parts])
    codes = empty(len(column), np.int32)
    rows = np.cumsum([0] + [len(part) for _, part in parts])

    def renumber(part: int) -> None:
        renumbered = merged[edges[part] : edges[part + 1]]
        gather(renumbered, parts[part][1], codes[rows[part] : rows[part + 1]])

    threads.spread(renumber, range(len(parts)), len(column))
    return values, codes


def _mostly_distinct(column: Column) -> bool:
    """Whether joining the threads' vocabularies would cost as much as the threads save."""
    sample = threads.WORTH_A_THREAD
    if len(column) < 8 * sample or threads.available() < 2:
        return False
    return len(_hash_part(column[:sample])[0]) > 0.9 * sample


def _hash_part(column: Column) -> tuple[pa.Array, Codes]:
    if compiled.takes(column):
        table = compiled.HashTable(column.type)
        codes = table.learn(column)
        return table.values(), codes
    # Arrow's own null_encoding="encode" turns the null of a string_view into "".
    encoded = chunks(with_room(pc.dictionary_encode, column))
    values = without_views(encoded[-1].dictionary)
    codes = to_numpy(pa.chunked_array([chunk.indices for chunk in encoded]), len(values))
    if column.null_count:
        # Null takes the place of its first appearance, as it does in the compiled table.
        place = codes[: np.argmax(codes == len(values))].max(initial=-1) + 1
        order = np.insert(np.arange(len(values)), place, len(values))
        values = pa.concat_arrays([values, pa.nulls(1, values.type)]).take(to_arrow(order))
        codes = gather(np.argsort(order).astype(np.int32), codes)
    return values, codes
