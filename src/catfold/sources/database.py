"""Fitting on DuckDB and Spark: the engine groups and adds up, and only the sums come back."""

from dataclasses import replace
from functools import reduce
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from catfold.backends.lazy.engine import FOLD, Engine, Lazy
from catfold.backends.lazy.expressions import LabelColumns, level
from catfold.backends.lazy.on_sql import SqlEngine
from catfold.errors import CatfoldError
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Floats, Key, sum_by, to_arrow, to_numpy
from catfold.kernels.limits import MAX_CLASSES, MAX_DRIVER_LEVELS, too_many_for_driver
from catfold.keys.vocabulary import Vocabulary
from catfold.model.settings import Settings
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts, Terms, unit_for
from catfold.tallies.target import read_labels, read_weights, warn_if_class_codes


def survey(
    settings: Settings, engine: Engine, y: str | None, weight: str | None
) -> tuple[LabelColumns, int]:
    """Learn the kind of target and check the weights, from a few values that stand for all rows."""
    numeric = y is not None and engine.types[y].is_numeric() and settings.positive is None
    numeric = y is not None and (
        settings.target_kind == "continuous" or (numeric and settings.target_kind == "auto")
    )
    for name in filter(None, (weight, y if numeric else None)):
        if not (engine.types[name].is_numeric() or engine.types[name] == nw.Boolean):
            raise CatfoldError(
                f"column {name!r} holds {engine.types[name]} values. Cast it to numbers."
            )
    facts = {"rows": nw.len()}
    if y is not None and numeric:
        value = level(engine, y).cast(nw.Float64)
        facts |= {"low": value.min(), "high": value.max(), "fraction": (value % 1).abs().max()}
    if weight is not None:
        value = level(engine, weight).cast(nw.Float64)
        facts |= {"lightest": value.fill_null(-1.0).min(), "heaviest": value.max()}
    found = engine.collect(engine.frame.select(**facts)).to_pylist()[0]
    lessons = LabelColumns(engine, y, weight, counted=settings.counted)
    if weight is not None and found["rows"]:
        read_weights(to_arrow(np.array([found["lightest"], found["heaviest"]], float)))
        lessons = replace(lessons, unit=unit_for(found["heaviest"]))
    if y is None or (numeric and found["low"] is None):
        return lessons, found["rows"]
    few = numeric and not found["fraction"] and found["low"] in (0, 1) and 2 <= found["high"] <= 20
    if numeric and not few:
        between = (found["low"] + found["high"]) / 2 if found["fraction"] else found["low"]
        values = to_arrow(np.array([found["low"], between, found["high"]]))
        target = read_labels(values, None, settings.target_kind, None, settings.counted).target
        return replace(lessons, target=target), found["rows"]
    counted = engine.frame.select(y=level(engine, y)).drop_nulls().group_by("y").agg(rows=nw.len())
    table = engine.collect(counted.head(MAX_CLASSES + 1))
    if not len(table):
        return lessons, found["rows"]
    values = table["y"]
    if engine.types[y] == nw.Enum:
        order = pa.array(engine.types[y].categories)
        values = pa.DictionaryArray.from_arrays(
            pa.compute.index_in(values, order).combine_chunks(), order, ordered=True
        )
    repeats = np.repeat(np.arange(len(table)), np.minimum(to_numpy(table["rows"]), 80))
    labels = read_labels(
        values.take(to_arrow(repeats)), None, settings.target_kind, settings.positive
    )
    if settings.target_kind == "auto":
        warn_if_class_codes(labels)
    native: list[Any] = []
    for member in labels.values if labels.target.classes else []:
        native.append(values[int(repeats[member.argmax()])].as_py() if member.any() else None)
    return replace(lessons, target=labels.target, labels=tuple(native)), found["rows"]


def require_few_levels(engine: SqlEngine, keys: list[Key], rows: int) -> None:
    if rows > MAX_DRIVER_LEVELS and keys:
        for key, levels in zip(keys, engine.estimate_levels(keys), strict=True):
            if levels > MAX_DRIVER_LEVELS:
                raise too_many_for_driver(" x ".join(key))


def add_up(
    settings: Settings, lessons: LabelColumns, frame: Lazy, keys: list[Key], folds: int = 1
) -> Tallies:
    engine, sums = lessons.engine, lessons.counts() | lessons.terms(squares=True)
    if lessons.weight is None:
        del sums["total"]  # the same as "rows"
    frame, queries = frame.with_columns(**sums), {}
    for key in keys:
        parts = _parts(engine, key)
        queries[key] = (
            frame.with_columns(**parts)
            .group_by(*parts, *[FOLD] * (folds > 1))
            .agg(nw.col(*sums).sum())
        )
    # Spark overlaps the jobs of several threads. A DuckDB connection runs one query at a time.
    overlap = 0 if engine.has_row_order else threads.WORTH_A_THREAD
    tallies_list = threads.spread(
        lambda key: _ledger(settings, lessons, key, engine.collect(queries[key]), folds),
        keys,
        overlap,
    )
    empty = Tallies(Vocabulary({}, settings.spelling), {}, {})
    return reduce(lambda ours, theirs: ours.merge(theirs, settings), tallies_list, empty)


def inside_groups(engine: Engine, tallies: Tallies, key: Key, by: str) -> bool:
    """Whether each level lies in one group. A level in two folds settles it without a query."""
    if np.count_nonzero(tallies.labelled[key].weight, axis=0).max() > 1:
        return False
    parts = _parts(engine, key)
    pairs = engine.frame.select(**parts, group=level(engine, by)).unique()
    return bool(
        engine.collect(pairs.group_by(*parts).agg(n=nw.len()).select(nw.col("n").max()))["n"][
            0
        ].as_py()
        == 1
    )


def _parts(engine: Engine, key: Key) -> dict[str, nw.Expr]:
    return {f"part{at}": level(engine, name) for at, name in enumerate(key)}


def _ledger(
    settings: Settings, lessons: LabelColumns, key: Key, table: pa.Table, folds: int
) -> Tallies:
    """From an engine's row for each level and fold. Each goes into the tally as one heavy row."""

    def floats(name: str) -> Floats:
        return to_numpy(table[name].cast(pa.float64()))

    codes: dict[Key, Codes] = {}
    columns = {name: table[f"part{at}"] for at, name in enumerate(key)}
    vocabulary = Vocabulary({}, settings.spelling).learn([key], columns, codes, len(table))
    size, labelled = vocabulary.size(key), {}
    fold = to_numpy(table[FOLD]) if folds > 1 else None
    counts = Counts.of(codes[key], floats("rows"), size, True, fold, folds)
    if lessons.weight is not None:
        counts = replace(counts, weight=sum_by(codes[key], floats("total"), size))
    if lessons.target is not None:
        terms = {name: floats(name) for name in lessons.terms(squares=True)}
        labelled[key] = lessons.assemble(Terms, terms, np.stack).tally(
            codes[key], size, fold, folds
        )
    return Tallies(vocabulary, {key: counts}, labelled, lessons.target)
