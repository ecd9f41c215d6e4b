"""Which columns are encoded when none is named, and what is said about the others."""

import pickle
import sqlite3
import warnings
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engines import collected
from sklearn.base import BaseEstimator, clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from tables import B_Y, B, close, plain

import catfold as cf

named = pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
ENCODERS = [
    cf.TargetEncoder(),
    cf.TableEncoder(),
    cf.WoEEncoder(cv=cf.Folds(2, by="id")),
    cf.FrequencyEncoder(),
    cf.OrdinalEncoder(),
    cf.OneHotEncoder(drop="first"),
]


def warned_once(action, match):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", cf.CatfoldWarning)
        result = action()
    (message,) = [str(w.message) for w in caught if issubclass(w.category, cf.CatfoldWarning)]
    assert match in message
    assert "`columns`" in message
    return result


@pytest.mark.parametrize(
    ("cells", "skipped"),
    [
        ([1, 2, None], True),
        ([np.int8(1), np.nan, 3], True),
        ([2**70, None, 3], True),
        ([True, None, False], True),
        ([0.5, pd.NA, 2], False),
        ([Decimal("1.5"), None, Decimal(2)], False),
        ([Decimal(1), 0.5, np.nan], False),
    ],
    ids=str,
)
@pytest.mark.parametrize("as_array", [False, True])
def test_numbers_held_as_objects_are_numbers(cells, skipped, as_array):
    X = pd.DataFrame({"x0": B["x"], "x1": cells * 2}, dtype=object)
    X = X.to_numpy() if as_array else X
    encoder = cf.TableEncoder(cv=None).fit(X, B_Y)
    assert (encoder.columns_, encoder.skipped_) == (["x0"], ["x1"] * skipped)
    assert plain(columns="x1").fit(X, B_Y).columns_ == ["x1"]


def test_an_imputer_does_not_turn_amounts_into_levels():
    X = pd.DataFrame({**B, "age": [20, 30, 30, 40, 50, 60]})
    steps = make_pipeline(SimpleImputer(strategy="most_frequent"), plain())
    steps.set_output(transform="pandas").fit(X, B_Y)
    assert steps.transform(X.assign(age=77)).age.tolist() == [77] * 6


def test_an_imputers_word_for_a_gap_does_not_turn_amounts_into_levels():
    X = pd.DataFrame({**B, "price": [None, 2.5, 3, 4, 5, 6]})
    steps = make_pipeline(SimpleImputer(strategy="constant"), plain()).fit(X, B_Y)
    assert steps.transform(X.assign(price=7.5))[:, 1].tolist() == [7.5] * 6


def test_an_array_of_fractions_is_not_replaced_in_silence():
    encoder = warned_once(lambda: plain().fit(np.arange(6)[:, None] / 4, B_Y), "amounts")
    assert encoder.columns_ == ["x0"]


def test_intervals_match_and_sort_beside_a_word_for_gaps():
    def cut(values):
        return pd.DataFrame({"a": pd.cut(values, [0, 5, 10, 20])})

    steps = make_pipeline(SimpleImputer(strategy="constant"), cf.OrdinalEncoder())
    assert steps.fit(cut([1, 7, 12, np.nan])).transform(cut([1, 7, 12])).tolist() == [[0], [1], [2]]
    assert cf.OrdinalEncoder().fit_transform(cut([12, 1, 7]).astype(str)).a.tolist() == [2, 0, 1]


def test_ids_with_a_gap_are_listed_as_skipped(lazy, catfold):
    X = pd.DataFrame({"x": "a", "id": [np.nan, *range(1_199)], "price": [*range(1_199), 0.5]})
    for rows in (X, lazy(pa.table(X))):
        assert cf.FrequencyEncoder().fit(rows).skipped_ == ["id"]
    X.to_csv("a.csv", index=False)
    assert "id. If any holds categories" in catfold("encode a.csv -o b.csv").output


def test_to_give_a_column_a_parent_is_to_name_it():
    X = pd.DataFrame({**B, "zip": [1, 1, 2, 3, 3, 3], "age": range(6)})
    encoder = cf.TargetEncoder(parents={"zip": "x"}).fit(X, B_Y)
    assert (encoder.columns_, encoder.skipped_) == (["x", "zip"], ["age"])


DATES = [
    ["2024-01-31", " 2024-2-1 ", "9999-12-31"],
    ["2024-01-31T17:45:00.123Z", "2024-01-31 17:45:00+01:00", "2024-01-31 17:45:00 UTC"],
    ["01/02/2024", "13/2/2024 5:45 PM", "12/31/24"],
    ["31.01.2024", "1.2.2024", "31-01-2024"],
    ["2 Jan 2024", "02-JAN-24", "02JAN2024"],
    ["January 2nd, 2024", "Tue, 02 Jan 2024 17:45:00 GMT", "Tue Jan  2 17:45:00 2024"],
    ["17:45", "9:05:59", "5:45 pm"],
    ["2024-01", "Feb 2024", "20240131T174500"],
    ["", "NA", "2024/01/31"],
    ["Jan-24", "02-Jan", "2024-W01"],
    ["02-Jan-24 10.04.05.000000 AM", "2024-01-02-10.04.05.000000", "20240102_100405"],
    ["2024-01-02 10:04:05 +0000 UTC", "2024-01-02T10:04+01:00[Europe/Paris]", "2024-01-02 10"],
    ["1/2/2024, 10:04:05\u202fAM", "02. 01. 2024", "2024年01月02日"],
]
CODES = [
    ["250.01", "401.9", "V45.81"],
    ["1.2.3", "1.10.12", "10.11.12"],
    ["10-20", "1-5", "11-12"],
    ["Jan", "May", "December"],
    ["Mon", "Tuesday", "Sun"],
    ["12-34-5678", "10-11-5678", "01-02-0304"],
    ["1234-10-12", "5678-01-02", "4321-05-06"],
    ["ID20240131", "ID20240201", "A-2024-01-31"],
    ["1/2", "3/4", "16:9"],
    ["2024-01-31", "2024-02-01", "2024-13-01"],
    ["", "NA", "unknown"],
]


def dates_and_codes():
    """Every column starts with a long gap, and two show only at their end what they are."""
    columns = {f"date{at}": cells for at, cells in enumerate(DATES)}
    columns |= {f"code{at}": cells for at, cells in enumerate(CODES)}
    data = {name: [None] * 1_200 + cells * 100 for name, cells in columns.items()}
    data["date0"][-3:] = ["soon", "1900-01-00", "TBD"]
    return data | {"code_late": ["2024-01-31"] * 1_400 + ["soon"] * 100}


def check_dates_were_skipped(encoder):
    names = list(dates_and_codes())
    assert encoder.skipped_ == names[: len(DATES)]
    assert encoder.columns_ == names[len(DATES) :]


@named
@pytest.mark.parametrize("step", [1, -1])
def test_dates_held_as_text_are_left_alone(table, step):
    X = table({name: cells[::step] for name, cells in dates_and_codes().items()})
    check_dates_were_skipped(cf.FrequencyEncoder().fit(X))


def test_lazy_tables_skip_the_same_dates(lazy):
    check_dates_were_skipped(cf.FrequencyEncoder().fit(lazy(pa.table(dates_and_codes()))))


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("streamed", [False, True])
def test_files_skip_the_same_dates(catfold, monkeypatch, name, streamed):
    if streamed:
        monkeypatch.setattr("catfold.files.reading.table.KEPT_BYTES", 0)
        monkeypatch.setattr("catfold.files.reading.table.BATCH_BYTES", 1)
    X = pd.DataFrame(dates_and_codes())
    X.loc[0, "code0"] = "250"
    X.to_csv("t.csv", index=False)
    X.to_parquet("t.parquet", row_group_size=200)
    catfold(f"encode {name} -o out.parquet --save m")
    check_dates_were_skipped(cf.load("m"))


def test_dates_are_encoded_if_named_or_declared_categorical():
    X = pd.DataFrame({**B, "day": DATES[0] * 2})
    assert plain(columns="day").fit(X, B_Y).columns_ == ["day"]
    assert plain(columns="all").fit(X, B_Y).columns_ == ["x", "day"]
    assert plain().fit(X.astype("category"), B_Y).columns_ == ["x", "day"]
    categorical = pl.DataFrame(X.to_dict("list")).cast(pl.Categorical)
    assert plain().fit(categorical, B_Y).columns_ == ["x", "day"]
    assert cf.rank(X, B_Y, cv=2)["column"].tolist() == ["x"]


WHOLE = {"id": [1, 2, 3, 4, 5, 6], "gapped": [1.0, None, 1.0, 2.0, 2.0, 1.0]}


@named
def test_whole_numbers_alone_are_encoded_with_one_warning(table):
    encoder = plain()
    warned_once(lambda: encoder.fit_transform(table(WHOLE), B_Y), "'id', 'gapped'")
    assert encoder.partial_fit(table(WHOLE), B_Y, allow_repeat=True).columns_ == list(WHOLE)
    assert plain(columns="all").fit(table(WHOLE), B_Y).columns_ == list(WHOLE)


def test_lazy_whole_numbers_warn_too(lazy):
    encoder = warned_once(lambda: cf.FrequencyEncoder().fit(lazy(pa.table(WHOLE))), "'id'")
    assert encoder.columns_ == list(WHOLE)


def test_arrays_of_whole_numbers_are_encoded_whole_and_in_silence():
    for X in (np.array([[1, 5.0], [2, 1.0]]), [[1, 5], [2, None]]):
        assert cf.FrequencyEncoder().fit(X).columns_ == ["x0", "x1"]
    dated = [["2024-01-31", 50_000], ["2024-02-01", 60_000]]
    result = warned_once(lambda: cf.FrequencyEncoder().fit_transform(dated), "passes through")
    assert result.tolist() == dated


NOTHING = {
    "fractions": {"share": [0.5, -1.5] * 3},
    "decimals": {"price": [Decimal("1.50"), Decimal("2.00")] * 3},
    "dates": {"day": [date(2024, 1, 31)] * 6},
    "dates as text": {"day": DATES[0] * 2},
    "booleans": {"flag": [True, False] * 3},
}


def amounts(kind="fractions"):
    return {"id": WHOLE["id"], "income": [10, 20] * 3, **NOTHING[kind], "y": B_Y}


@named
@pytest.mark.parametrize("kind", NOTHING)
def test_a_table_with_nothing_to_encode_passes_through(table, kind):
    X, encoder = table(amounts(kind)), cf.TableEncoder()
    assert warned_once(lambda: encoder.fit_transform(X, "y"), "passes through").equals(X)
    assert encoder.transform(X).equals(X)
    assert encoder.columns_ == []


@pytest.mark.parametrize("kind", NOTHING)
def test_a_lazy_table_with_nothing_to_encode_passes_through(lazy, kind):
    X, encoder = lazy(pa.table(amounts(kind))), cf.TableEncoder()
    result = warned_once(lambda: encoder.fit_transform(X, "y"), "passes through")
    assert collected(result).equals(collected(X))
    assert collected(encoder.partial_fit(X, "y").transform(X)).equals(collected(X))


@pytest.mark.parametrize("encoder", ENCODERS, ids=repr)
def test_an_encoder_of_nothing_works_or_refuses(encoder, tmp_path):
    X = pd.DataFrame(amounts())
    warned_once(lambda: encoder.fit(X, "y"), "passes through").save(tmp_path / "m")
    encoder = pickle.loads(pickle.dumps(cf.load(tmp_path / "m")))
    assert encoder.partial_fit(X, "y").merge(encoder).transform(X).equals(X)
    assert encoder.transform_one({"share": 0.1, "id": 9}) == {"id": 9, "share": 0.1}
    assert list(encoder.get_feature_names_out()) == list(X)
    assert encoder.to_tables(tmp_path) == []
    database = sqlite3.connect(":memory:")
    X.to_sql("rows", database)
    assert pd.read_sql(encoder.to_sql("rows", "sqlite"), database).equals(X.drop(columns="y"))
    database.close()
    if hasattr(encoder, "inverse_transform"):
        assert encoder.inverse_transform(X).equals(X)
    for refused in (
        encoder.to_onnx,
        lambda: encoder.table("id"),
        lambda: encoder.plot("id"),
        lambda: encoder.drift(X),
        lambda: encoder.to_sql("rows", passthrough=[]),
        lambda: cf.rank(X, "y"),
        lambda: cf.report(X, "y", tmp_path / "report.html"),
    ):
        with pytest.raises(cf.CatfoldError, match=r"no column is encoded.*`columns`"):
            refused()


def test_only_the_target_is_left():
    X, encoder = pd.DataFrame({"y": B_Y}), plain().fit(pd.DataFrame(B), B_Y)
    assert warned_once(lambda: encoder.fit_transform(X, "y"), "passes through").equals(X)
    assert encoder.target_type_ is None
    with pytest.raises(cf.CatfoldError, match="no column to encode"):
        plain(columns=[]).fit(X, "y")
    with pytest.raises(cf.CatfoldError, match="0 rows"):
        plain().fit(X[:0], "y")


def test_a_named_cross_is_something_to_encode():
    encoder = cf.TableEncoder(crosses=[("id", "income")], cv=None)
    assert encoder.fit(pd.DataFrame(amounts()), "y").columns_ == [("id", "income")]


@pytest.mark.filterwarnings("always::catfold.errors.CatfoldWarning")
def test_the_shell_on_tables_without_text(catfold):
    X = pd.DataFrame(amounts())
    X.to_csv("t.csv", index=False)
    assert catfold("encode t.csv -t y -o a.parquet --save m").stderr.count("Warning") == 1
    assert "Warning" not in catfold("apply m t.csv -o b.parquet").stderr
    for name in ("a.parquet", "b.parquet"):
        close(pq.read_table(name).to_pandas(), X)
    for command in ("rank t.csv -t y", "report t.csv -t y", "update m t.csv", "drift m t.csv"):
        assert "--columns" in catfold(command, fails=True).stderr
    X.drop(columns="share").to_csv("t.csv", index=False)
    said = catfold("encode t.csv -o a.csv").stderr
    assert said.count("Warning") == 1
    assert "--columns" in said


IDS = pd.DataFrame({**B, "zip": WHOLE["id"], "flag": [True, False] * 3, "share": [0.5] * 6})


def test_the_repr_names_skipped_columns(tmp_path):
    encoder = cf.FrequencyEncoder().fit(IDS)
    assert encoder.skipped_ == ["zip", "flag"]
    for text in (repr(encoder), encoder._repr_mimebundle_()["text/html"].rpartition("<p>")[2]):
        assert all(word in text for word in ("skipped", "zip", "flag", "`columns`"))
    encoder.save(tmp_path / "m")
    assert repr(cf.load(tmp_path / "m")) == repr(encoder)
    assert repr(clone(encoder)) == repr(encoder.fit(IDS[["x"]])) == "FrequencyEncoder()"


def test_a_long_unfitted_repr_is_wrapped_as_scikit_learn_does():
    encoder = cf.TargetEncoder([f"column_{at}" for at in range(9)], smooth=1, min_count=5)
    assert "\n" in repr(encoder)
    assert repr(encoder) == BaseEstimator.__repr__(encoder)


def test_the_summary_names_skipped_columns(catfold):
    IDS.to_parquet("t.parquet")
    lines = catfold("encode t.parquet -o out.csv").stdout.splitlines()
    (line,) = [line for line in lines if "Skipped" in line]
    assert "zip, flag" in line
    assert "--columns" in line
