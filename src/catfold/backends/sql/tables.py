"""Lookup tables as exports see them: one for each key, with a row for each level but missing."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from catfold.atomic import replacing
from catfold.errors import CatfoldError
from catfold.features.output import Output
from catfold.kernels.arrays import Floats, Key, to_arrow, to_numpy
from catfold.keys.levels import Levels
from catfold.keys.vocabulary import with_parts
from catfold.model.model import Model


@dataclass(frozen=True)
class KeyTable:
    """Its columns are `level`, then `code` if a cross is built on it, then `value0`, `value1`..."""

    number: int
    key: Key
    levels: Levels
    has_code: bool
    values: list[Floats]  # each with a last entry for an unseen level

    def to_arrow(self) -> pa.Table:
        known = np.flatnonzero(to_numpy(self.levels.values.is_valid()))
        levels = self.levels.values.take(to_arrow(known))
        columns = {"level": levels if len(known) else levels.cast(pa.large_string())}
        if self.has_code:
            columns["code"] = to_arrow(known)
        for at, values in enumerate(self.values):
            columns[f"value{at}"] = to_arrow(values[known], np.isnan(values[known]))
        return pa.table(columns)


def key_tables(model: Model) -> tuple[dict[Key, KeyTable], dict[str, list[tuple[KeyTable, int]]]]:
    """The tables, and for each output the table and value column of each of its lookups."""
    keys = with_parts(model.plan.keys)
    parts = {part for key in keys if len(key) > 1 for part in (key[:-1], key[-1:])}
    levels = model.tallies.vocabulary.levels
    tables = {key: KeyTable(at, key, levels[key], key in parts, []) for at, key in enumerate(keys)}
    reads: dict[str, list[tuple[KeyTable, int]]] = {}
    for output in model.outputs:
        for lookup in output.lookups:
            table = tables[lookup.key]
            reads.setdefault(output.name, []).append((table, len(table.values)))
            table.values.append(_rounded(output, lookup.values))
    return tables, reads


def _rounded(output: Output, values: Floats) -> Floats:
    narrow = output.dtype == "float32" and not output.additive
    return values.astype(np.float32).astype(np.float64) if narrow else values


def write_tables(
    model: Model, folder: str | os.PathLike[str], format: str, prefix: str
) -> list[Path]:
    import pyarrow.csv
    import pyarrow.parquet

    writers = {"parquet": pyarrow.parquet.write_table, "csv": pyarrow.csv.write_csv}
    if format not in writers:
        raise CatfoldError(f"format={format!r} is not valid. Give 'parquet' or 'csv'.")
    if os.path.basename(prefix) != prefix:
        raise CatfoldError(
            f"prefix={prefix!r} is not part of a file name. Put folders in `folder`."
        )
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = []
    for table in key_tables(model)[0].values():
        paths.append(Path(folder, f"{prefix}_{table.number}.{format}"))
        with replacing(paths[-1]) as file:
            writers[format](table.to_arrow(), file)
    return paths
