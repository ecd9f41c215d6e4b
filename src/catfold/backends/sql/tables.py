"""Lookup tables as exports see them: one for each key."""

import os
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from catfold.atomic import replacing
from catfold.errors import CatfoldError
from catfold.features.output import Output
from catfold.kernels.arrays import UNSEEN, Codes, Floats, Key, texts_to_arrow, to_arrow
from catfold.keys.guide import Answers, Guide
from catfold.keys.values import matches, type_name
from catfold.keys.vocabulary import with_parts
from catfold.model.model import Model

# The roles of rows: how a cell finds one.
LEVEL, MEANING, AMBIGUOUS = "level", "meaning", "ambiguous"
# Loaders take an empty cell of a CSV file for NULL, 0 or "" as they please, so none is relied on.
EMPTY, NO_VALUE = "empty", -(2.0**53 - 1)


@dataclass(frozen=True)
class KeyTable:
    """Its columns are `level`, `role`, `meaning`, any `code` for crosses, `value0`, `value1`..."""

    number: int
    key: Key
    guide: Guide
    is_computed: bool  # its levels are integers that the query itself works out
    has_code: bool
    values: list[Floats] = field(default_factory=list)  # with a last entry for an unseen level
    outputs: list[tuple[str, ...]] = field(default_factory=list)  # that each is for

    @property
    def answers(self) -> dict[str, Answers]:
        """The rows of each role, but for those of missing and unseen values."""
        guide = self.guide
        if self.is_computed:
            return {LEVEL: guide.known}
        if not guide.is_possible:
            raise CatfoldError(
                f"column {guide.levels.name!r} holds {type_name(guide.levels.values.type)}, which "
                "SQL cannot match exactly. Fit on it as text."
            )
        by_meaning = {MEANING: guide.meanings, AMBIGUOUS: guide.ambiguous} if guide.kind else {}
        return ({LEVEL: guide.texts} if guide.texts else {}) | by_meaning

    @property
    def rest(self) -> dict[str, int]:
        """The roles of a missing and an unseen value, and their codes.

        They end in a stamp of what the text of a query depends on, so that it fails beside tables
        that it would misread.
        """
        guide, spelling = self.guide, self.guide.levels.spelling
        facts = [self.key, self.outputs, self.has_code, spelling]
        if not self.is_computed:
            facts += [list(self.answers)[:1], guide.is_typed, guide.reads_text and guide.kind]
            facts += [spelling.ignore_case and guide.capitals]
        stamp = f"{zlib.crc32(repr(facts).encode()):08x}"
        return {f"missing {stamp}": guide.levels.if_missing, f"unseen {stamp}": UNSEEN}

    def fields(self, codes: Codes, no_value: float = np.nan) -> dict[str, pa.Array]:
        """What the rows with these codes give."""
        found = (np.where(np.isnan(x[codes]), no_value, x[codes]) for x in self.values)
        coded = {"code": to_arrow(codes.astype(np.int64))} if self.has_code else {}
        return coded | {f"value{at}": to_arrow(x, np.isnan(x)) for at, x in enumerate(found)}

    def to_arrow(self, no_value: float) -> pa.Table:
        """Each level is in one row's `level`. A word in the others keeps a CSV's `007` text."""
        guide, answers, pieces = self.guide, self.answers, []
        filler = (
            pa.nulls(1, guide.known[0].type) if guide.is_typed else texts_to_arrow(["<catfold>"])
        )
        meaning_type = pa.large_string() if guide.kind == "datetime" else pa.float64()
        rest = {role: (None, np.array([code])) for role, code in self.rest.items()}
        for role, (cells, codes) in {**answers, **rest}.items():
            same = to_arrow(np.zeros_like(codes))
            level = cells if role == LEVEL else filler.take(same)
            if role == MEANING and LEVEL not in answers:
                level = guide.levels.values.take(to_arrow(codes))
            is_empty = np.zeros(len(codes)) if guide.is_typed else ~matches(level, "(?s).")
            meaning = cells if role in (MEANING, AMBIGUOUS) else pa.nulls(len(codes), meaning_type)
            columns = {
                "level": level,
                "role": texts_to_arrow([role, EMPTY]).take(to_arrow(is_empty.astype(np.int8))),
                "meaning": meaning,
            }
            pieces.append(pa.table(columns | self.fields(codes, no_value)))
        return pa.concat_tables(pieces)


def key_tables(model: Model) -> tuple[dict[Key, KeyTable], dict[str, list[tuple[Key, str]]]]:
    """The tables, and for each output the key and value column of each of its lookups."""
    keys = with_parts(model.plan.keys_read)
    in_crosses = {part for key in keys if len(key) > 1 for part in (key[:-1], key[-1:])}
    levels, tables = model.tallies.vocabulary.levels, {}
    for at, key in enumerate(keys):
        is_computed = len(key) > 1 or (
            key[0] not in model.plan.inputs and levels[key].values.type == pa.int64()
        )
        tables[key] = KeyTable(at, key, Guide(levels[key]), is_computed, key in in_crosses)
    reads: dict[str, list[tuple[Key, str]]] = {}
    for output in model.outputs:
        for lookup in output.lookups:
            table = tables[lookup.key]
            reads.setdefault(output.name, []).append((lookup.key, f"value{len(table.values)}"))
            table.values.append(_rounded(output, lookup.values))
            table.outputs.append(output.names)
    return tables, reads


def _rounded(output: Output, values: Floats) -> Floats:
    narrow = output.dtype == "float32" and not output.is_sum
    return values.astype(np.float32).astype(np.float64) if narrow else values


def write_tables(
    model: Model, folder: str | os.PathLike[str], format: str, prefix: str
) -> list[Path]:
    import pyarrow.csv
    import pyarrow.parquet

    for guess in model.guesses:
        raise CatfoldError(f"a query of lookup tables cannot {guess.remedy}")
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
            writers[format](table.to_arrow(NO_VALUE if format == "csv" else np.nan), file)
    return paths
