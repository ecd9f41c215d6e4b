"""The same batch is refused, and another never is."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import trips

import catfold as cf

DATA = trips().assign(
    when=lambda d: pd.Timestamp("2024-01-01") + pd.to_timedelta(d.id, "h"),
    flag=lambda d: d.id % 2 == 0,
    long=lambda d: d.id + 2**60,
)
FIRST, LATER = DATA[:300], DATA[300:].reset_index(drop=True)
twice = pytest.raises(cf.CatfoldError, match=r"would count twice.*allow_repeat=True")


def shuffled(rows):
    return rows.sample(frac=1, random_state=0, ignore_index=True)[list(rows)[::-1]]


def learned(encoder):
    return np.asarray(encoder.table("city")["count"]).sum()


@pytest.fixture(params=["whole", "in part"])
def hashed(request, monkeypatch):
    if request.param == "in part":
        monkeypatch.setattr("catfold.updating.batch.FIT_ROWS", 100)
        monkeypatch.setattr("catfold.routes.lazy.FIT_ROWS", 100)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.from_pandas, pa.table])
def test_the_same_rows_are_refused(hashed, table):
    encoder = cf.TargetEncoder("city").fit(table(FIRST), "kind").partial_fit(LATER, "kind")
    encoder = pickle.loads(pickle.dumps(encoder))
    for rows in (shuffled(FIRST), shuffled(LATER)):
        with twice:
            encoder.partial_fit(table(rows), "kind")
        with twice:
            encoder.encoding_.updated(rows.drop(columns="kind"), rows.kind)
    assert learned(encoder) == 600
    assert learned(encoder.partial_fit(LATER, "kind", allow_repeat=True)) == 900


def test_lazy_rows_are_known(hashed, lazy):
    encoder = cf.TargetEncoder("city").fit(lazy(pa.table(FIRST)), "amount")
    encoder.partial_fit(LATER, "amount")
    for rows in (FIRST, LATER):
        with twice:
            encoder.partial_fit(lazy(pa.table(shuffled(rows))), "amount")


def test_the_shell_knows_them_in_any_format(hashed, catfold):
    cf.TargetEncoder("city").fit(FIRST, "amount", "weight").save("m")
    shuffled(FIRST).to_csv("first.csv", index=False)
    LATER.to_parquet("later.parquet")
    shuffled(LATER).to_csv("later.tsv", sep="\t", index=False)
    catfold("update m later.parquet")
    for name in ("first.csv", "later.tsv"):
        assert "--allow-repeat" in catfold("update m", name, fails=True).output
    with twice:
        cf.load("m").partial_fit(LATER, "amount", "weight")
    assert "Added" in catfold("update m later.tsv --allow-repeat").output


def test_the_shell_knows_the_rows_of_its_fit(catfold):
    FIRST.to_csv("a.csv", index=False)
    shuffled(FIRST).to_parquet("a.parquet")
    catfold("encode a.csv -t amount --columns city --features target -o out.csv --save m")
    assert "in its fit" in catfold("update m a.parquet", fails=True).output


def test_a_merge_does_not_count_a_batch_twice(hashed):
    first = cf.TargetEncoder("city").fit(FIRST, "late")
    both = cf.TargetEncoder("city").fit(LATER, "late").merge(first)
    for ours, theirs in ((first, first), (first, both), (both, first)):
        with twice:
            ours.merge(theirs)
    with twice:
        both.partial_fit(FIRST, "late")
    assert learned(both.merge(first, allow_repeat=True)) == 900


@pytest.mark.parametrize("pieces", [[slice(None)], [slice(100), slice(100, None)]])
def test_a_forgotten_batch_may_be_learned_again(pieces):
    encoder = cf.TargetEncoder("city").fit(FIRST, "late").partial_fit(LATER, "late")
    for piece in pieces:
        encoder.forget(LATER[piece], "late")
    assert learned(encoder.partial_fit(LATER, "late")) == 600
    with twice:
        encoder.forget(LATER[:9], "late").partial_fit(LATER, "late")


def test_forgetting_other_rows_of_the_same_few_kinds_leaves_a_batch_known():
    rows = DATA[["flag", "late"]]
    encoder = cf.TargetEncoder("flag").fit(rows[:400], "late").partial_fit(rows[400:], "late")
    with twice:
        encoder.forget(rows[:250], "late").partial_fit(rows[400:], "late")


@pytest.mark.parametrize("day", [pd.Timestamp("2024-01-01").date(), 7, "monday", 2**60])
def test_the_days_of_a_panel_are_different(hashed, day):
    step = {str: "!", int: 1}.get(type(day), pd.Timedelta(days=1))
    days = [FIRST[["city"]].assign(day=x) for x in (day, day + step, day + step + step)]
    encoder = cf.FrequencyEncoder("city").fit(days[0]).partial_fit(days[1])
    assert learned(encoder.merge(cf.FrequencyEncoder("city").fit(days[2]))) == 900
    with twice:
        encoder.partial_fit(days[0])


@pytest.mark.parametrize("column", ["id", "amount", "weight", "long"])
def test_one_cell_makes_another_batch(column):
    other = LATER.copy()
    other.loc[123, column] += 1
    cf.TargetEncoder("city").fit(LATER, "amount", "weight").partial_fit(other, "amount", "weight")


def test_small_batches_repeat_by_chance():
    rng, encoder = np.random.default_rng(0), cf.TargetEncoder("city")
    for _ in range(5):
        encoder.partial_fit(pd.DataFrame({"city": ["a"]}), [1])
    with pytest.warns(cf.CatfoldWarning, match="may be chance"):
        for _ in range(40):
            rows = pd.DataFrame({"city": rng.choice(["a", "b"], 4)})
            encoder.partial_fit(rows, rng.integers(0, 2, 4))
    assert learned(encoder) == 165


def test_an_array_of_the_fit_only_warns():
    """As scikit-learn's checks demand."""
    X = FIRST[["city", "shop"]].to_numpy()
    with pytest.warns(cf.CatfoldWarning, match="learned before"):
        encoder = cf.TargetEncoder().fit(X, FIRST.late).partial_fit(X, FIRST.late)
    with twice:
        encoder.partial_fit(X, FIRST.late)


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([1, 2**62], pa.timestamp("us")),
        pa.array([1, 2**62], pa.duration("s")),
        pa.array([[1], [2**62]], pa.list_(pa.timestamp("us"))),
        pa.array([b"\xff", None]),
    ],
    ids=lambda cells: str(cells.type),
)
def test_any_column_may_pass_through(cells):
    rows = pa.table({"city": ["a", "b"], "other": cells})
    encoder = pickle.loads(pickle.dumps(cf.FrequencyEncoder("city").fit(rows)))
    assert learned(encoder.partial_fit(rows[1:])) == 3


@pytest.mark.parametrize("flags", ["", "-t late --features target"])
@pytest.mark.parametrize("streamed", [False, True])
def test_the_shell_tells_the_days_of_a_panel_apart(catfold, monkeypatch, flags, streamed):
    if streamed:
        monkeypatch.setattr("catfold.files.reading.table.KEPT_BYTES", 0)
    for day in (1, 2):
        rows = FIRST[["id", "city", "late"]].assign(day=f"2024-01-0{day}")
        rows.to_csv(f"{day}.csv", index=False)
    catfold(f"encode 1.csv --columns city -o out.csv --save m {flags}")
    catfold("update m 2.csv")
    assert "in its fit" in catfold("update m 1.csv", fails=True).output
