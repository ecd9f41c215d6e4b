"""Every registered part and feature on every route, against the table in docs/reference.md.

A route returns the word for what it did, having checked that the values are those of that word.
"""

import pickle
import re
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engines import collected, run_onnx
from tables import close, trips

import catfold as cf
from catfold.features.feature import Need
from catfold.features.registry import FEATURES
from catfold.files.training import TrainingFile
from catfold.keys.parts import Part
from catfold.keys.registry import PARTS


def table(seed, hours):
    """With missing values in every key. More `hours` bring unseen levels to the dates."""
    data, rng = trips(300, seed), np.random.default_rng(seed)
    minutes = rng.integers(0, 3, 300) * 1440 + rng.integers(0, 60 * hours, 300)
    times = pd.Timestamp("2024-03-30") + pd.to_timedelta(minutes, unit="min")  # summer time begins
    places = zip(data.city.fillna("c3"), data.state, strict=True)
    times = pa.array(times.where(data.id % 19 > 0)).cast(pa.timestamp("us"))
    tags = [[city, state, f"t{seed}"][: at % 4] for at, (city, state) in enumerate(places)]
    columns = {
        "id": data.id,
        "day": data.day + 40 * seed,
        "city": pa.array(data.city.replace("c1", "new") if seed else data.city, pa.string()),
        "shop": pa.array(data.shop.where(data.id % 23 > 0), pa.string()),
        "naive": times,
        "zoned": times.cast(pa.timestamp("us", "UTC")),
        "size": pa.array(minutes % 1440 // 30 / 2, mask=data.id.to_numpy() % 17 == 0),
        "tags": pa.array(["|".join(own) or None for own in tags]),
        "list": pa.array(tags),
        "text": times.cast(pa.string()),
    }
    # The shops differ in spread as well, or "std" would be constant.
    amount = data.amount * np.where(data.shop < "p4", 1, 4) + 8 * (data.shop < "p2")
    return pa.table({**columns, "amount": amount, "late": data.late.to_numpy() > 0})


STATISTICS = ["mean", "std", "sum", "delta"]
TRAIN, NEW = table(0, hours=6), table(1, hours=8).drop_columns(["amount", "late"])
# The second half brings new levels of every key.
FIRST = TRAIN[:150].filter(pa.compute.field("city") != "c2")
FIRST = FIRST.filter(pa.compute.hour(FIRST["naive"]).to_numpy() != 2)
REST = TRAIN.filter(~np.isin(TRAIN["id"], FIRST["id"]))


@dataclass
class Case:
    thing: str  # that a refusal must name
    features: list[str]
    key: Any = "city"
    parameters: dict = field(default_factory=dict)
    span: dict = field(default_factory=dict)  # of `Past`, which then is the holdout
    others: tuple = ()  # that it may name instead
    level: Any = None  # of a cell, for a part: worked out without catfold

    @property
    def needs(self):
        return set(self.encoder()._settings().needs)

    @property
    def target(self):
        return "late" if Need.TWO_CLASSES in self.needs else "amount"

    def encoder(self, **changes):
        parameters = {
            "columns": [self.key, "shop"],
            "crosses": [(self.key, "shop")],
            "features": self.features,
            "cv": cf.Past("day", **self.span) if self.span else cf.Folds(3, by="id"),
        }
        return cf.TableEncoder(**parameters | self.parameters | changes)

    def flags(self):
        key = self.key
        if isinstance(key, Part):
            options = filter(None, (getattr(key, name) for name in key.options))
            words = ("/".join(map(str, x)) if isinstance(x, tuple) else x for x in options)
            key = f"{key.column}:{key.kind}={'@'.join(words).replace(',', 'comma')}"
        spelt = {"numeric": "", "aggregates": f"size={'/'.join(STATISTICS)}"}
        holdout = {"time": "day", **self.span} if self.span else {"cv": 3, "by": "id"}
        return (
            f"-t {self.target} --columns {key},shop --crosses {key}:shop "
            f"--features {','.join(self.features) or 'none'} "
        ) + " ".join(
            f"--{name.replace('_', '-')} {spelt.get(name, x)}"
            for name, x in (holdout | self.parameters).items()
        )

    @cached_property
    def fitted(self):
        return self.encoder().fit(TRAIN, self.target)

    @cached_property
    def training(self):
        return self.encoder().fit_transform(TRAIN, self.target)

    @cached_property
    def new(self):
        return self.fitted.transform(NEW)


def part(key, level):
    """Ordinal codes tell any two levels apart, and means show that the labels followed them."""
    return Case(repr(key), ["target", "ordinal"], key, level=level)


def statistic(value):
    return Case(f"statistic={value!r}", ["target"], parameters={"statistic": value})


CASES = {
    "`plain` part": part("city", lambda cell: cell),
    "`date` part": part(cf.DatePart("naive", "hour"), lambda cell: cell.hour),
    "`date` part with a zone": part(
        cf.DatePart("zoned", "hour", "Europe/Paris"),
        lambda cell: cell.hour + (2 if f"{cell:%m-%d %H}" >= "03-31 01" else 1),
    ),
    "`date` part of ISO text": part(cf.DatePart("text", "hour"), lambda cell: int(cell[11:13])),
    "`bins` part": part(
        cf.Bins("size", [2, 3.5, 7], [0]),
        lambda cell: -1 if cell == 0 else sum(cell >= edge for edge in (2, 3.5, 7)),
    ),
    **{f"`{name}`": Case(name, [name]) for name in FEATURES},
    "`words` part": Case("Words(column='tags')", ["target"], cf.Words("tags")),
    "`split` part": Case("Split(column='tags', separator='|')", ["target"], cf.Split("tags", "|")),
    "`split` part of lists": Case("Split(column='list')", ["target"], cf.Split("list", ",")),
    "`joint` with names": Case(
        "joint", ["joint"], "city", {"text": "city"}, others=("text=False",)
    ),
    "`numeric`": Case("joint_numeric", [], parameters={"numeric": True}),
    "`aggregates`": Case("aggregates", [], parameters={"aggregates": {"size": STATISTICS}}),
    '`target` as `"std"`': statistic("std"),
    "`target` as a quantile": statistic(0.9),
    "`target` with a half-life": Case("half_life", ["target"], span={"half_life": 9}),
    "`target` with a window": Case("window", ["target"], span={"window": 25}),
}
# Without smoothing, of the labels of one level.
FORMULAS = {
    "`target`": np.mean,
    '`target` as `"std"`': pd.Series.std,
    "`target` as a quantile": lambda y: y.quantile(0.9),
    "`woe`": lambda y: np.log(y.mean() / (1 - y.mean())),  # half of all rows are late
    "`frequency`": lambda y: len(y) / len(TRAIN),
    "`log_count`": lambda y: np.log1p(len(y)),
}


def outputs(result):
    """In the order of the rows' ids, since databases have none."""
    frame = result.to_pandas() if hasattr(result, "to_pandas") else pd.DataFrame(result)
    frame = frame.sort_values("id", ignore_index=True)
    return frame[[name for name in frame if name not in TRAIN.column_names]].astype(float)


def same(result, expected):
    assert outputs(expected).nunique().max() > 1
    pd.testing.assert_frame_equal(outputs(result), outputs(expected), rtol=1e-7, atol=1e-9)


def refuses(case, action):
    """Any refusal must name the thing, and end with a sentence that says what to do."""
    try:
        action()
    except cf.CatfoldError as error:
        assert any(thing in str(error) for thing in (case.thing, *case.others))
        assert re.search(r"\. (Add|Convert|Fit|Give|Leave|Set|Use) [^.]+\.$", str(error))
        return True
    return False


def memory(case):
    for convert in (pa.Table.to_pandas, pl.from_arrow):
        encoder = case.encoder()
        same(encoder.fit_transform(convert(TRAIN), case.target), case.training)
        same(encoder.transform(convert(NEW)), case.new)
    return "yes"


def batches(case, catfold, monkeypatch):
    pq.write_table(TRAIN, "train.parquet", row_group_size=100)
    pq.write_table(NEW, "new.parquet", row_group_size=100)
    monkeypatch.setattr("catfold.files.reading.table.KEPT_BYTES", 0)
    monkeypatch.setattr("catfold.files.reading.table.BATCH_BYTES", 1)
    sizes, rows = [], TrainingFile._bare_rows
    monkeypatch.setattr(TrainingFile, "_bare_rows", lambda *x: sizes.append(len(x[1])) or rows(*x))
    whole, held = TrainingFile.whole, []
    monkeypatch.setattr(TrainingFile, "whole", lambda self: held.append(self) or whole(self))
    catfold(f"encode train.parquet -o out.parquet --save model {case.flags()}")
    same(pq.read_table("out.parquet"), case.training)
    catfold("apply model new.parquet -o out.parquet")
    same(pq.read_table("out.parquet"), case.new)
    if held:
        return "whole"
    assert sizes.count(100) >= 6  # three batches to learn, and again to encode
    return "yes"


def changed(case, change, first_rows=FIRST, last_rows=TRAIN):
    """A part's case has ordinal codes beside its means, and is judged by the means."""
    first = case.encoder().fit(first_rows, case.target)
    before, expected = (
        x.transform(NEW) for x in (first, case.encoder().fit(last_rows, case.target))
    )
    assert not outputs(before).equals(outputs(expected))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", cf.CatfoldWarning)
        after = change(first).transform(NEW)
    if said := [str(x.message) for x in caught if issubclass(x.category, cf.CatfoldWarning)]:
        assert all(re.search(f"{case.thing}.* keeps the effects of the first fit", x) for x in said)
        kept = pa.compute.is_in(NEW["city"], last_rows["city"])  # an erased level's effect goes
        same(after.filter(kept), before.filter(kept))
        return "stays"
    if Need.ORDER not in case.needs:
        same(after, expected)
        return "yes"
    alike = (pd.factorize(outputs(x).round(6).apply(tuple, axis=1))[0] for x in (after, expected))
    assert np.array_equal(*alike)
    if not case.level:
        return "codes"
    close(*(outputs(x).filter(like="target") for x in (after, expected)))
    return "yes"


def update(case):
    return changed(case, lambda first: first.partial_fit(REST, case.target))


def merge(case):
    return changed(case, lambda first: first.merge(case.encoder().fit(REST, case.target)))


def forget(case):
    return changed(case, lambda whole: whole.forget(REST, case.target), TRAIN, FIRST)


def engine(case, lazy, monkeypatch):
    same(collected(case.fitted.transform(lazy(NEW))), case.new)
    encoder = case.encoder()

    def fit():
        same(collected(encoder.fit_transform(lazy(TRAIN), case.target)), case.training)

    if refuses(case, fit):
        return "serves"
    same(encoder.transform(NEW), case.new)
    if Need.JOINT_FIT not in case.needs:
        return "yes"
    monkeypatch.setattr("catfold.model.sample.MOST_ROWS", 250)
    here, there = (
        outputs(case.encoder().fit(rows, case.target).transform(NEW)).to_numpy().ravel()
        for rows in (TRAIN, lazy(TRAIN))
    )
    assert np.corrcoef(here, there)[0, 1] > 0.8
    return "yes" if np.allclose(here, there) else "sampled"


def record(case):
    same(list(map(case.fitted.transform_one, NEW.to_pylist())), case.new)
    return "yes"


def sql(case, database):
    query = case.fitted.to_sql("t", database.dialect, passthrough="id")
    database.load("t", NEW.drop_columns("list"))
    same(database.run(query), case.new)
    return "yes"


def onnx(case):
    close(run_onnx(case.fitted.to_onnx(), NEW), outputs(case.new))
    return "yes"


def saved(case, tmp_path):
    case.fitted.save(tmp_path / "model")
    for copy in (cf.load(tmp_path / "model"), pickle.loads(pickle.dumps(case.fitted))):
        same(copy.transform(NEW), case.new)
        same(copy.fit_transform(TRAIN, case.target), case.training)  # from its parameters
    return "yes"


def documented():
    text = (Path(__file__).parent.parent / "docs/reference.md").read_text()
    lines = re.search(r"\n## Routes\n.*?\n((?:\|[^\n]*\n)+)", text, re.DOTALL)[1].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    cells = {(row[0], route): x for row in rows for route, x in zip(header, row, strict=True)}
    assert len(cells) == len(rows) * len(header)
    return {at: word for at, word in cells.items() if at[1] != header[0]}


WORDS = documented()
HERE = {
    "memory": memory,
    "update": update,
    "merge": merge,
    "forget": forget,
    "record": record,
    "ONNX": onnx,
}
ENGINES = {"polars": "Polars", "duckdb": "DuckDB", "spark": "Spark"}
rows = pytest.mark.parametrize("row", CASES)


def check(row, column, route, *fixtures):
    case, words = CASES[row], []
    word = "no" if refuses(case, lambda: words.append(route(case, *fixtures))) else words[0]
    assert word == WORDS[row, column]


def test_the_table_has_every_part_feature_and_route():
    columns = [*HERE, *ENGINES.values(), "batches", "SQL", "saved"]
    assert set(WORDS) == {(row, column) for row in CASES for column in columns}
    examples = {getattr(case.key, "kind", "plain") for case in CASES.values()}
    assert examples == set(PARTS)


@pytest.mark.parametrize("row", [row for row, case in CASES.items() if case.level])
def test_a_part_equals_a_column_of_its_levels(row):
    case = CASES[row]
    source, name = getattr(case.key, "source", case.key), getattr(case.key, "name", case.key)

    def derived(table):
        levels = [None if x is None else case.level(x) for x in table[source].to_pylist()]
        return table.drop_columns(source).append_column(name, pa.array(levels))

    train, new = derived(TRAIN), derived(NEW)
    assert None in train[name].to_pylist()
    assert set(new[name].to_pylist()) - set(train[name].to_pylist())
    encoder = case.encoder(columns=[name, "shop"], crosses=[(name, "shop")]).fit(train, case.target)
    expected = outputs(case.new)
    close(outputs(encoder.transform(new))[list(expected)], expected)


@pytest.mark.parametrize("row", FORMULAS)
def test_a_feature_equals_its_formula(row):
    case, data = CASES[row], TRAIN.to_pandas()
    encoder = case.encoder(columns="shop", crosses=None, smooth=0, cv=None)
    expected = data.groupby("shop", dropna=False)[case.target].transform(FORMULAS[row])
    close(outputs(encoder.fit(TRAIN, case.target).transform(TRAIN)).squeeze(), expected)


@rows
@pytest.mark.parametrize("column", HERE)
def test_in_this_process(row, column):
    check(row, column, HERE[column])


@rows
def test_batches(row, catfold, monkeypatch):
    check(row, "batches", batches, catfold, monkeypatch)


@rows
def test_lazy(row, lazy, monkeypatch, request):
    check(row, ENGINES[request.node.callspec.params["lazy"]], engine, lazy, monkeypatch)


@rows
def test_sql(row, database):
    check(row, "SQL", sql, database)


@rows
def test_saved(row, tmp_path):
    check(row, "saved", saved, tmp_path)
