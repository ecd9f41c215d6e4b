"""Copies that resampling made share a fold. Natural repeats do not."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines import collected
from hard_tables import HardTable
from sklearn.model_selection import KFold
from tables import close

import catfold as cf
from catfold.files.reading import table


def resampled(how, rows=2_000):
    """A table with its label in y, and each row's original."""
    drawn, rng = HardTable("ids", 0, rows, 1).train, np.random.default_rng(0)
    data = drawn.X.rename(columns={"id": "ticket"}).assign(y=drawn.y * (rng.random(rows) < 0.4))
    events = np.flatnonzero(data.y)
    original = {
        "oversampled": np.append(data.index, rng.choice(events, rows - 2 * len(events))),
        "side by side": np.repeat(data.index, 1 + 3 * data.y),
        "bootstrap": rng.choice(rows, rows),
        "five times": np.tile(data.index, 5),
    }[how]
    return data.iloc[original].reset_index(drop=True), original


def assert_copies_are_alike(values, original):
    assert (values.groupby(original).nunique() == 1).all().all()


@pytest.mark.parametrize("rows", [2_000, 60_000])
@pytest.mark.parametrize("how", ["oversampled", "side by side", "bootstrap", "five times"])
def test_copies_share_a_fold_with_one_warning(how, rows):
    data, original = resampled(how, rows)
    with pytest.warns(cf.CatfoldWarning, match="copies") as caught:
        values = cf.TableEncoder(crosses=None).fit_transform(data, "y")
    assert len(caught) == 1
    assert_copies_are_alike(values, original)
    assert values.ticket_target.nunique() == values.ticket_log_count.nunique() == 1


@pytest.mark.parametrize("target", ["amount", "class"])
def test_other_targets_and_a_row_number_hide_no_copies(target):
    data, original = resampled("bootstrap")
    y = data["size"] + data.pop("y")
    y = y if target == "amount" else pd.qcut(y, 3, list("abc"))
    with pytest.warns(cf.CatfoldWarning, match="copies"):
        values = cf.TargetEncoder(["shop", "item", "ticket"]).fit_transform(
            data.assign(row=data.index), y
        )
    assert_copies_are_alike(values.drop(columns="row"), original)


@pytest.mark.parametrize("columns", [None, ["shop", "item", "user"]])
def test_ids_given_after_oversampling_hide_no_copies(columns):
    data, original = resampled("oversampled")
    data = data.assign(uid=[f"r{row}" for row in data.index], serial=7 * data.index)
    with pytest.warns(cf.CatfoldWarning, match="copies"):
        values = cf.TargetEncoder(columns).fit_transform(data, "y")
    assert_copies_are_alike(values.select_dtypes(float), original)


def test_copies_of_the_highest_amounts():
    data = resampled("five times")[0][:2_000].assign(y=lambda d: np.exp(d.pop("size")))
    original = np.repeat(data.index, np.where(data.y > data.y.quantile(0.9), 9, 1))
    with pytest.warns(cf.CatfoldWarning, match="copies"):
        values = cf.TargetEncoder().fit_transform(data.loc[original], "y")
    assert_copies_are_alike(values, original)


def test_groups_settle_it_and_other_holdouts_warn():
    data, original = resampled("oversampled")
    columns = ["kind", "shop", "item"]
    values = cf.TargetEncoder(columns).fit_transform(data, "y", groups=original)
    assert_copies_are_alike(values, original)
    apart = cf.TargetEncoder(columns).fit_transform(data, "y", groups=data.index)
    assert apart.shop.groupby(original).nunique().max() > 1
    cf.TargetEncoder(cv=None).fit_transform(data, "y")
    for cv in (KFold(5, shuffle=True, random_state=0), "ordered"):
        with pytest.warns(cf.LeakageWarning, match="copies.*number of folds"):
            cf.TargetEncoder(cv=cv).fit_transform(data, "y")


def natural(kind, rng, rows=6_000):
    a, b = rng.integers(0, 60, (2, rows))
    user = rng.zipf(1.5, rows) % 3_000
    return {
        "few columns": ({"a": a, "b": b}, rng.random(rows) < 0.05 + a / 200),
        "a rule decides": ({"a": a, "b": b}, (a + b) % 10 == 0),
        "a price list": ({"item": a * 5 + b % 5, "range": a}, a * 1.7 + b % 5),
        "few orders an item": ({"item": a * 60 + b, "brand": a}, np.sqrt(a * 60 + b)),
        "users keep their class": ({"user": user, "town": user % 50}, user % 7 < 2),
        "pairs disagree": ({"a": np.arange(rows) // 2, "b": np.arange(rows) // 60}, a % 2 == b % 2),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        "few columns",
        "a rule decides",
        "a price list",
        "few orders an item",
        "users keep their class",
        "pairs disagree",
    ],
)
def test_natural_repeats_are_dealt_as_any_rows(kind):
    columns, y = natural(kind, np.random.default_rng(0))
    X = pd.DataFrame(columns).astype(str).assign(label=y)
    apart = X.assign(noise=np.random.default_rng(1).random(len(X)))
    encoder = cf.TargetEncoder(smooth=3)
    close(*(encoder.fit_transform(rows, y)[list(columns)] for rows in (X, apart)))


@pytest.mark.parametrize("rows", [1_000, 9_000])
@pytest.mark.parametrize("by", [None, "id"])
def test_lazy_tables_give_what_memory_does(request, lazy, by, rows):
    if by is None and request.node.callspec.params["lazy"] == "spark":
        pytest.skip("Spark has no positions")
    data, original = resampled("oversampled", rows)
    data = pa.table(data.assign(id=data.index, shop=data.shop.where(original % 9 > 0)))
    encoder = cf.TableEncoder(["kind", "shop", "item"], crosses=None, cv=cf.Folds(5, by))
    with pytest.warns(cf.CatfoldWarning, match="copies"):
        expected = encoder.fit_transform(data, "y").to_pandas()
    with pytest.warns(cf.CatfoldWarning, match="copies") as caught:
        result = collected(encoder.fit_transform(lazy(data), "y"))
    assert len([w for w in caught if w.category is cf.CatfoldWarning]) == 1
    assert_copies_are_alike(result.drop(columns="id"), original)
    pd.testing.assert_frame_equal(result, expected, check_dtype=False, rtol=1e-6)


@pytest.mark.filterwarnings("always::catfold.errors.CatfoldWarning")
@pytest.mark.parametrize("streamed", [False, True])
def test_the_shell_gives_what_memory_does(catfold, monkeypatch, streamed):
    data, _ = resampled("oversampled", 5_000)
    data.to_csv("a.csv", index_label="row")
    data = pd.read_csv("a.csv")
    if streamed:
        monkeypatch.setattr(table, "KEPT_BYTES", 0)
    assert (
        catfold("encode a.csv -t y --features target -o b.parquet").stderr.count("copies of") == 1
    )
    with pytest.warns(cf.CatfoldWarning, match="copies"):
        expected = cf.TableEncoder(features=["target"]).fit_transform(data, "y")
    close(pd.read_parquet("b.parquet")[list(expected)], expected)


@pytest.mark.filterwarnings("ignore:.*copies of rows")
def test_copies_are_one_heavy_row(lazy):
    data, original = resampled("oversampled")
    once = data.groupby(original).first().assign(weight=np.bincount(original))
    new, encoder = HardTable("ids", 1, 200, 1).train.X, cf.TableEncoder(["colour", "item", "user"])
    encoder.set_params(features=["target", "woe", "log_count"], crosses=None)
    expected = encoder.fit(once, "y", "weight").transform(new).select_dtypes(float)
    for rows in (data, lazy(pa.table(data))):
        close(encoder.fit(rows, "y").transform(new).select_dtypes(float), expected, 1e-7)


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.int64()), pa.duration("us"), pa.timestamp("us")], ids=str
)
def test_rows_that_differ_in_any_kind_of_column_are_no_copies(lazy, kind):
    rng = np.random.default_rng(0)
    user, row = rng.integers(0, 1_000, 3_000), rng.permutation(3_000)
    other = pa.array(row[:, None].tolist() if pa.types.is_list(kind) else row, kind)
    data = {"id": np.arange(3_000), "user": user, "age": user % 50, "other": other, "y": user % 2}
    encoder = cf.TargetEncoder("user", cv=cf.Folds(10, by="id"))
    values = encoder.fit_transform(pa.table(data), "y")["user"]
    assert np.corrcoef(values, data["y"])[0, 1] > 0.9
    close(collected(encoder.fit_transform(lazy(pa.table(data)), "y")).user, values)


def test_a_column_that_arrow_cannot_hold_passes_through():
    X = pd.DataFrame({"x": list("ab") * 50, "limit": [Decimal(1), Decimal("Infinity")] * 50})
    assert cf.TableEncoder().fit_transform(X, np.arange(100) % 3 > 0).limit.equals(X.limit)


@pytest.mark.filterwarnings("always::catfold.errors.CatfoldWarning")
@pytest.mark.parametrize(
    ("how", "flags"),
    [
        ("oversampled", ""),
        ("bootstrap", "--weight n --features target,log_count"),
        ("oversampled", "--by id --features target"),
        ("cells", "--weight n --weight-type counts --features target"),
    ],
)
def test_a_folder_in_many_batches_equals_one_file(catfold, monkeypatch, how, flags):
    data, original = resampled("five times" if how == "cells" else how, 1_200)
    data = data.assign(n=1 + original % 4, id=data.index)
    if how == "cells":
        data = data[:2_400].assign(y=data.index[:2_400] // 1_200).drop(columns="id")
    data.to_parquet("all.parquet")
    Path("parts").mkdir()
    for part in range(7):
        data[350 * part : 350 * part + 350].to_parquet(f"parts/{part}.parquet", index=False)
    whole = catfold(f"encode all.parquet -t y -o whole.parquet --save whole {flags}")
    monkeypatch.setattr(table, "KEPT_BYTES", 0)
    monkeypatch.setattr(table, "BATCH_BYTES", 1)
    if "--by" not in flags:
        monkeypatch.delattr(table.Table, "whole")
    streamed = catfold(f"encode parts -t y -o streamed.parquet --save streamed {flags}")
    assert streamed.stderr == whole.stderr
    assert ("copies" in whole.stderr) == (how != "cells")
    pd.testing.assert_frame_equal(*map(pd.read_parquet, ("streamed.parquet", "whole.parquet")))
    assert repr(cf.load("streamed")) == repr(cf.load("whole"))
