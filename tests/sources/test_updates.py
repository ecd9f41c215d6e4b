"""`partial_fit`, `merge`, `catfold update` and streamed files give what one fit in memory does."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from tables import close, plain, trips

import catfold as cf
from catfold.files.reading import columnar, table
from catfold.model import sample

DATA = (
    trips()
    .sort_values(["kind", "city"])
    .assign(far=lambda d: 1e9 + d.amount, sparse=lambda d: d.amount.where(d.kind != "mid"))
)
NEW = trips(seed=1).replace("c1", "new")[["state", "city", "shop"]]
COLUMNS = ["state", "city", ("city", "shop")]


@pytest.mark.parametrize(
    ("encoder", "target", "weight"),
    [
        (cf.TargetEncoder(COLUMNS), "amount", "weight"),
        (cf.TargetEncoder(COLUMNS), "kind", None),
        (cf.TargetEncoder(COLUMNS), "kind", "weight"),
        (cf.TargetEncoder(COLUMNS, statistic="std"), "far", "weight"),
        (cf.TargetEncoder(COLUMNS, weight_type="counts", min_count=3), "late", "weight"),
        (cf.TargetEncoder(COLUMNS), "late", None),
        (cf.TargetEncoder(COLUMNS), "sparse", None),
        (cf.TargetEncoder(COLUMNS, statistic="std", min_count=5), "far", None),
        (cf.WoEEncoder("city", parents={"city": "state"}), "late", "weight"),
        (cf.FrequencyEncoder(COLUMNS), None, "weight"),
    ],
    ids=repr,
)
def test_updates_and_merges_equal_one_fit(tmp_path, encoder, target, weight):
    expected = clone(encoder).fit(DATA, target, weight).transform(NEW)
    stepwise = clone(encoder)
    for rows in (slice(20), slice(20, 20), slice(20, 200), slice(200, 400), slice(400, None)):
        stepwise.partial_fit(DATA[rows], target, weight).save(tmp_path / "m")
        stepwise = cf.load(tmp_path / "m")
    first, second = (
        clone(encoder).partial_fit(part, target, weight) for part in (DATA[:100], DATA[100:])
    )
    before = first.transform(NEW)
    for updated in (stepwise, first.merge(second), second.merge(first)):
        pd.testing.assert_frame_equal(updated.transform(NEW), expected, rtol=1e-6)
    assert first.transform(NEW).equals(before)


def test_levels_of_another_type_join_by_value():
    encoder = plain(columns="x").fit(pd.DataFrame({"x": [1, 2]}), [1.0, 2.0])
    encoder.partial_fit(pd.DataFrame({"x": ["1", "3"]}), [3.0, 5.0]).partial_fit(
        pd.DataFrame({"x": [2.0, 2.5, np.nan]}), [4.0, 7.0, 9.0]
    )
    close(encoder.transform(pd.DataFrame({"x": [1, 2, 2.5, 3, None]})).x, [2, 3, 7, 5, 9])


@pytest.mark.parametrize(
    ("other", "target", "message"),
    [
        (cf.TargetEncoder("city", smooth=3), "late", "differ in smooth: 'auto' and 3"),
        (cf.TargetEncoder("shop"), "late", "only one.*'city', 'shop'"),
        (cf.WoEEncoder("city"), "late", "differ in encoder"),
        (cf.TargetEncoder("city"), DATA.kind, "target was numbers"),
        (cf.TargetEncoder("city"), "amount", "different targets: 'late', 'amount'"),
    ],
)
def test_encoders_that_do_not_match(other, target, message):
    with pytest.raises(cf.CatfoldError, match=message):
        cf.TargetEncoder("city").fit(DATA, "late").merge(other.fit(DATA, target))


def test_what_cannot_be_updated_says_so():
    with pytest.raises(cf.CatfoldError, match="quantiles"):
        cf.TargetEncoder(statistic="median").partial_fit(DATA, "amount")
    data = trips()[[*NEW, "amount", "kind"]]
    encoder = cf.TableEncoder(list(NEW)).fit(data[:300], "amount")
    before = encoder.transform(NEW)
    with pytest.warns(cf.CatfoldWarning, match="'joint'.*first fit"):
        after = encoder.partial_fit(data[300:], "amount").transform(NEW)
    close(after.pop("joint"), before.joint)
    close(
        after,
        clone(encoder)
        .set_params(crosses=encoder.crosses_)
        .fit(data, "amount")
        .transform(NEW)
        .drop(columns="joint"),
    )
    with pytest.raises(cf.CatfoldError, match="new class"):
        encoder.set_params(target_type="multiclass").fit(data[data.kind != "top"], "kind")
        encoder.partial_fit(data, "kind")


def test_update_command(catfold):
    DATA[:300].to_csv("a.csv", index=False)
    DATA[300:].assign(kind=DATA.kind.str.upper().where(DATA.kind == "mid", DATA.kind)).to_csv(
        "b.csv", index=False
    )
    catfold(
        "encode a.csv -t kind --weight weight --columns city --features target -o out.csv --save m",
        "--target-type=multiclass",
    )
    assert "New levels" in catfold("update m b.csv").output
    expected = (
        cf.TableEncoder("city", features=["target"]).fit(DATA, "kind", "weight").transform(NEW)
    )
    pd.testing.assert_frame_equal(cf.load("m").transform(NEW), expected)
    whole = Path("m").read_bytes()
    Path("b.csv").write_text(Path("b.csv").read_text() + "too,few\n")
    assert "line 302" in catfold("update m b.csv", fails=True).output
    assert Path("m").read_bytes() == whole


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-t amount",
        "-t kind --weight weight --noise 0.2",
        "-t far --by school --parents city=state",
        "-t late --by id --cv 4 --features woe,log_count,joint",
        "-t late --by state --crosses none",
        "-t sparse --cv none --statistic std",
        "-t amount --time day",
        "-t amount --weight weight --weight-type counts",
    ],
)
def test_a_streamed_folder_equals_one_file_in_memory(catfold, monkeypatch, flags):
    data = DATA.assign(town=DATA.state + "t").reset_index(drop=True)
    data = data.drop(
        columns=[name for name in ("amount", "far", "sparse", "kind", "late") if name not in flags]
    )
    data.to_parquet("all.parquet", index=False)
    Path("parts").mkdir()
    for part in range(6):
        data[100 * part : 100 * part + 100].to_parquet(
            f"parts/{part}.parquet", index=False, row_group_size=70
        )
    monkeypatch.setattr(sample, "MOST_ROWS", 450)
    catfold(f"encode all.parquet -o whole.parquet --save whole {flags}")
    monkeypatch.setattr(table, "KEPT_BYTES", 0)
    monkeypatch.setattr(table, "BATCH_BYTES", 1)
    assert len(columnar.parquet_files("parts/*.parquet")) == 6
    catfold(f"encode parts -o streamed.parquet --save streamed {flags}")
    pd.testing.assert_frame_equal(
        pd.read_parquet("streamed.parquet"), pd.read_parquet("whole.parquet"), rtol=1e-9
    )
    catfold("apply streamed parts/*.parquet -o new.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet("new.parquet"),
        cf.load("whole").transform(data),
        rtol=1e-9,
        check_dtype=False,
    )
