"""`forget` leaves the encoder that never saw the rows, or refuses."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from tables import close, plain, trips

import catfold as cf

DATA = trips().assign(
    far=lambda d: 1e9 + d.amount,
    sparse=lambda d: d.amount.where(d.id % 4 > 0),
    share=lambda d: (d.id % 7 + 1) / 10,
)
FIRST, SECOND = DATA[:300], DATA[300:450]
BAD = DATA[450:].replace({"c1": "new", "s2": "s9"})
NEW = pd.concat([trips(seed=1), BAD])[["state", "city", "shop"]]
COLUMNS = ["state", "city", ("city", "shop")]
FIXTURES = Path(__file__).parents[1] / "fixtures"
cases = pytest.mark.parametrize(
    ("encoder", "target", "weight"),
    [
        (cf.TargetEncoder(COLUMNS), "amount", "share"),
        (cf.TargetEncoder(COLUMNS), "kind", None),
        (cf.TargetEncoder(COLUMNS), "kind", "share"),
        (cf.TargetEncoder(COLUMNS), "sparse", "weight"),
        (cf.TargetEncoder(COLUMNS, statistic="std", min_count=5), "far", None),
        (cf.TargetEncoder(COLUMNS, weight_type="counts", min_count=3), "late", "share"),
        (cf.WoEEncoder("city", parents={"city": "state"}), "late", "weight"),
        (cf.FrequencyEncoder(COLUMNS), None, "share"),
    ],
    ids=repr,
)


def same(encoder, expected, rows=NEW, tolerance=1e-7):
    ours, theirs = encoder.transform(rows), expected.transform(rows)
    pd.testing.assert_frame_equal(ours, theirs, rtol=tolerance, atol=tolerance / 100)


def reloaded(encoder, folder):
    encoder.save(folder / "m")
    return cf.load(folder / "m")


@cases
@pytest.mark.parametrize("shuffled", [False, True])
def test_an_update_is_undone(tmp_path, encoder, target, weight, shuffled):
    expected = clone(encoder).fit(FIRST, target, weight).partial_fit(SECOND, target, weight)
    encoder = clone(encoder).fit(FIRST, target, weight).partial_fit(BAD, target, weight)
    encoder = reloaded(encoder.partial_fit(SECOND, target, weight), tmp_path)
    rows = BAD.sample(frac=1, random_state=0) if shuffled else BAD
    assert encoder.forget(rows, target, weight) is encoder
    same(encoder, expected)


@cases
def test_rows_of_the_fit_are_erased(encoder, target, weight):
    gone = (DATA.city == "c2") | (DATA.id % 3 == 0)
    fitted = clone(encoder)
    fitted.fit_transform(DATA, target, weight)
    before, encoding = fitted.transform(NEW), fitted.encoding_
    expected = clone(encoder).fit(DATA[~gone], target, weight)
    same(encoding.without(DATA[gone], target, weight), expected)
    assert encoding.transform(NEW).equals(before)


def test_lazy_rows_are_forgotten(lazy):
    encoder = cf.TargetEncoder(COLUMNS).fit(DATA, "amount", "share")
    encoder.forget(lazy(pa.table(DATA[300:].reset_index(drop=True))), "amount", "share")
    same(encoder, cf.TargetEncoder(COLUMNS).fit(FIRST, "amount", "share"))


@pytest.mark.parametrize("size", [1e6, 1e12, 1e25])
@pytest.mark.parametrize("huge", ["amount", "share"])
@pytest.mark.parametrize("weight_type", ["relative", "counts"])
def test_a_huge_batch_leaves_no_trace_or_is_refused(tmp_path, size, huge, weight_type):
    bad, given = BAD.assign(**{huge: BAD[huge] * size}), ("amount", "share")
    blank = cf.TargetEncoder(COLUMNS, weight_type=weight_type)
    expected = clone(blank).fit(DATA[:450], *given)
    encoder = clone(blank).fit(FIRST, *given).partial_fit(bad, *given)
    same(reloaded(encoder, tmp_path).forget(bad, *given), clone(blank).fit(FIRST, *given))
    encoder.partial_fit(SECOND, *given)
    in_fit = clone(blank).fit(pd.concat([DATA[:450], bad]), *given)
    for held, rows in ((encoder, bad), (encoder, bad[::-1]), (in_fit, bad)):
        try:
            same(held.encoding_.without(rows, *given), expected, tolerance=1e-5)
        except cf.CatfoldError as error:
            assert "lost in rounding" in str(error)
            assert not (held is encoder and rows is bad and size < 1e12)


def test_rounding_is_not_lost_a_step_at_a_time():
    X, y = pd.DataFrame({"x": ["a"] * 8}), np.array([0.1, 0.2, *1.1 * 100.0 ** np.arange(1, 7)])
    encoder = plain(statistic="std").fit(X, y)
    with pytest.raises(cf.CatfoldError, match="lost in rounding"):
        for row in range(7, 1, -1):
            encoder.forget(X[:1], y[row : row + 1])


def test_a_fit_far_from_the_later_rows_cannot_go():
    far = FIRST.assign(amount=FIRST.far)
    encoder = cf.TargetEncoder("city").fit(far, "amount").partial_fit(SECOND, "amount")
    with pytest.raises(cf.CatfoldError, match="lost in rounding"):
        encoder.forget(far, "amount")
    zeros = BAD.assign(city="broken", amount=0.0)
    with pytest.raises(cf.CatfoldError, match="lost in rounding"):
        encoder.fit(pd.concat([far, zeros]), "amount").forget(zeros, "amount")


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        (DATA.kind, ["zebra"]),
        (DATA.kind.replace("top", "low"), ["zebra"]),
        (DATA.late, [-999]),
        (DATA.late, [0.5]),
    ],
)
@pytest.mark.filterwarnings("ignore:the target has no rows of")
def test_the_target_narrows_again(good, bad):
    X, extra = DATA[["city"]], pd.DataFrame({"city": ["c1"]})
    encoder = cf.TargetEncoder().fit(pd.concat([X, extra]), [*good, *bad]).forget(extra, bad)
    expected = cf.TargetEncoder().fit(X, good)
    same(encoder, expected, NEW[["city"]])
    assert encoder.target_type_ == expected.target_type_
    assert b"zebra" not in pickle.dumps(encoder)


def test_weights_that_came_with_the_batch_go_with_it():
    encoder = cf.TargetEncoder(COLUMNS).fit(FIRST, "amount").partial_fit(BAD, "amount", "share")
    expected = cf.TargetEncoder(COLUMNS).fit(FIRST, "amount")
    same(encoder.forget(BAD, "amount", "share"), expected, tolerance=1e-12)


@pytest.mark.filterwarnings("ignore:the 'joint' feature keeps")
@pytest.mark.parametrize(
    "encoder",
    [
        cf.TableEncoder(["city", "shop"], crosses=[("city", "shop")]),
        cf.TargetEncoder([("shop", "city")]),
        cf.TargetEncoder("shop", parents={"shop": "city"}, unseen="error"),
        cf.TargetEncoder("city", cv=cf.Past("day", half_life=5)),
        cf.OneHotEncoder("city", drop="first"),
        cf.OrdinalEncoder("city"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("held", ["text", "category", "ordered", "enum", "no weight"])
def test_no_byte_holds_an_erased_name(tmp_path, encoder, held):
    data = DATA.replace("c2", "Mustermann")[["city", "shop", "day", "id", "amount"]]
    gone, weight = (data.city == "Mustermann").to_numpy(), None
    if held == "no weight":
        data, weight = data.assign(w=~gone * 1.0), "w"
    elif held != "text":
        data = data.assign(city=pd.Categorical(data.city, ordered=held == "ordered"))
    rows = data[gone]
    if held == "enum":
        data = pl.from_pandas(data).cast({"city": pl.Enum(list(data.city.cat.categories))})
        rows = data.filter(gone)
    encoder = clone(encoder).fit(data, "amount", weight)
    assert b"Mustermann" in pickle.dumps(encoder)
    encoder.forget(rows, "amount", weight).save(tmp_path / "m")
    assert b"Mustermann" not in pickle.dumps(encoder) + (tmp_path / "m").read_bytes()


@pytest.mark.parametrize(
    ("y", "rows", "labels", "weight", "message"),
    [
        ([1, 0, 0, 1], "z", [1], None, "'x', the level 'z' is unknown"),
        ([1, 0, 0, 1], "bb", [1, 1], None, "more rows than.*'b'"),
        ([1, 0, 0, 1], "aa", [1, 1], None, "more rows of a class"),
        ([1, 1, 0, 1], "aa", [0, 0], None, "more rows of a class"),
        ([1, 0, 0, 1], "b", [0], None, "class"),
        ([1, 0, 0, 1], "a", [7], None, "other than 0 and 1"),
        ([1, 0, 0, 1], "a", [0], [5], "other weights"),
        ([1, 0, 0, 1], "a", [None], None, "without a label"),
        ([1, None, None, 1], "aa", [1, 0], None, "more labelled rows"),
        ([1.5, 2, 3, 4], "a", [40], None, "other labels"),
        ([1.5, 2, 3, 4], "b", [3.5], None, "other labels"),
        ([*"pqrp"], "a", ["s"], None, "'s', which the encoder never learned"),
        ([*"pqrp"], "b", ["q"], None, "class"),
        ([1, 0, 0, 1], "aaab", [1, 0, 0, 1], None, "would have no labelled rows"),
    ],
)
def test_rows_that_were_not_learned_are_refused(y, rows, labels, weight, message):
    encoder = plain().fit(pd.DataFrame({"x": [*"aaab"]}), y)
    before = encoder.encoding_
    with pytest.raises(cf.CatfoldError, match=message):
        encoder.forget(pd.DataFrame({"x": [*rows]}), labels, weight)
    assert encoder.encoding_ is before


def test_a_batch_is_not_forgotten_twice():
    encoder = cf.FrequencyEncoder("shop").fit(FIRST).partial_fit(SECOND[:30]).forget(SECOND[:30])
    with pytest.raises(cf.CatfoldError, match="forgotten already"):
        encoder.forget(SECOND[:30])


@pytest.mark.parametrize("span", [{"half_life": 3}, {"window": 6}], ids=str)
@pytest.mark.parametrize("late", [False, True], ids=["same days", "2099"])
@pytest.mark.filterwarnings("ignore:the newest rows lie so far")
def test_rows_in_time(tmp_path, span, late):
    data = DATA.assign(when=pd.Timestamp("2024-01-01") + pd.to_timedelta(DATA.day, "D"))
    data = data.assign(known=data.when.where(data.id % 9 > 0) + pd.Timedelta(days=1))
    data = data.assign(amount=data.amount.where(data.known.notna()))  # pending rows
    spans = {name: pd.Timedelta(days=days) for name, days in span.items()}
    past = cf.Past("when", known_at="known", **spans)
    blank = cf.TableEncoder(COLUMNS, features=["target", "frequency"], crosses=None, cv=past)
    good, bad = data[:450], data[450:].replace("c1", "new")
    shift = pd.Timedelta(days=75 * 365 * late)
    bad = bad.assign(when=bad.when + shift, known=bad.known + shift)
    encoder = reloaded(clone(blank).fit(good, "amount").partial_fit(bad, "amount"), tmp_path)
    same(encoder.forget(bad, "amount"), clone(blank).fit(good, "amount"))
    gone = (good.city == "c2") | (good.day == 39) & (not late)
    same(encoder.forget(good[gone], "amount"), clone(blank).fit(good[~gone], "amount"))


def test_a_fit_on_copies_forgets_only_updates():
    copies = pd.concat([FIRST] * 3)
    with pytest.warns(cf.CatfoldWarning, match="copies"):
        encoder = cf.TargetEncoder(COLUMNS).fit(copies, "amount")
    before = encoder.encoding_
    same(encoder.partial_fit(BAD, "amount").forget(BAD, "amount"), before)
    merged = cf.TargetEncoder(COLUMNS).fit(SECOND, "amount").merge(encoder)
    for held in (encoder, merged):
        with pytest.raises(cf.CatfoldError, match="copies as one row"):
            held.forget(FIRST[:5], "amount")


def test_format_1_forgets_where_it_has_the_sums(tmp_path):
    encoder = cf.load(FIXTURES / "format1-learned-woe.catfold")
    plan = encoder.encoding_.model.plan
    rows, given = trips()[list(plan.inputs)], (plan.target, plan.weight)
    same(encoder.forget(rows[:99], *given), clone(encoder).fit(rows[99:], *given))
    encoder = reloaded(cf.load(FIXTURES / "format1-amount.catfold"), tmp_path)
    with pytest.raises(cf.CatfoldError, match="format 1"):
        encoder.forget(FIRST, "amount")
    expected = encoder.encoding_.updated(SECOND, "amount")
    same(
        encoder.partial_fit(BAD, "amount").partial_fit(SECOND, "amount").forget(BAD, "amount"),
        expected,
    )


@pytest.mark.filterwarnings("default::catfold.CatfoldWarning")
def test_joint_says_how_far_behind_it_is(catfold):
    data = DATA[["state", "city", "shop", "id", "amount"]]
    data[300:].replace("c1", "new").to_csv("b.csv", index=False)
    data[:20].to_csv("few.csv", index=False)
    first = cf.TableEncoder().fit(data[:300], "amount")
    first.save("m")
    assert "keeps the effects" in catfold("update m b.csv").output
    assert "300 rows not learned" in catfold("info m").output
    assert '"rows_not_learned": 300' in catfold("info m --json").output
    assert "joint" not in catfold("forget m b.csv").output.lower()
    close(cf.load("m").transform(NEW), first.transform(NEW))
    assert "20 rows not forgotten" in catfold("forget m few.csv --save n").output
    assert "20 rows not forgotten" in catfold("info n").output
    with pytest.warns(cf.CatfoldWarning, match="'joint'.*forgotten rows"):
        first.forget(data[:20], "amount")


def test_a_light_row_outlives_an_erasure_beside_a_heavy_batch():
    X = pd.DataFrame({"x": ["a"] * 4})
    encoder = plain().fit(X, [0, 1, 1, 0]).partial_fit(X[:1], [1], [1e14])
    encoder.forget(X[:1], [1], [1]).forget(X[:1], [1], [1e14])
    close(encoder.transform_one({"x": "a"})["x"], 1 / 3)


def test_a_batch_around_another_centre_leaves_a_doubt():
    """Its zeros cost the spread of its sound rows their digits."""
    zeros = BAD.assign(city="broken", far=0.0)
    mixed = pd.concat([SECOND[:99], zeros])
    encoder = cf.TargetEncoder("city", statistic="std").fit(FIRST, "far")
    before = encoder.encoding_
    with pytest.raises(cf.CatfoldError, match="lost in rounding"):
        encoder.partial_fit(mixed, "far").forget(zeros, "far")
    same(encoder.forget(mixed, "far"), before)
    encoder.forget(FIRST[:9], "far")


@pytest.mark.parametrize("span", [{"half_life": 3}, {"window": 6}], ids=str)
def test_lazy_rows_in_time(lazy, span):
    blank = cf.TargetEncoder(COLUMNS, cv=cf.Past("day", **span))
    encoder = clone(blank).fit(FIRST, "amount", "share").partial_fit(BAD, "amount", "share")
    encoder.forget(lazy(pa.table(BAD.reset_index(drop=True))), "amount", "share")
    same(encoder, clone(blank).fit(FIRST, "amount", "share"))


again = pytest.raises(cf.CatfoldError, match="forgotten already")


def test_a_retried_erasure_is_refused_until_the_rows_are_back(tmp_path):
    encoder = cf.FrequencyEncoder("shop").fit(FIRST).forget(FIRST[:20])
    encoder = reloaded(encoder.partial_fit(SECOND), tmp_path)
    for held in (encoder, cf.FrequencyEncoder("shop").fit(BAD).merge(encoder)):
        with again:
            held.forget(FIRST[:20][::-1])
    for batch in (FIRST[:20], pd.concat([BAD, FIRST[:20]])):
        encoder.partial_fit(batch).forget(FIRST[:20])
        with again:
            encoder.forget(FIRST[:20])


def test_a_retried_erasure_is_refused_in_the_shell(catfold):
    cf.TargetEncoder("shop").fit(DATA, "late").save("m")
    DATA[:20].to_csv("few.csv", index=False)
    assert "levels" not in catfold("forget m few.csv").output.lower()
    assert "forgotten already" in catfold("forget m few.csv", fails=True).output


def test_a_batch_that_lost_some_rows_cannot_go_whole():
    encoder = cf.FrequencyEncoder("shop").fit(FIRST).partial_fit(SECOND).forget(SECOND[5:15])
    with again:
        encoder.forget(SECOND)
    encoder.forget(SECOND.drop(SECOND.index[5:15]))
    same(encoder, cf.FrequencyEncoder("shop").fit(FIRST))


def test_coarse_requests_may_recur():
    X = pd.DataFrame({"x": [*"ab"] * 50})
    encoder = cf.FrequencyEncoder().fit(X).forget(X[:2]).forget(X[:30])
    with pytest.warns(cf.CatfoldWarning, match="forgotten before"):
        encoder.forget(X[:2])


@pytest.mark.parametrize("rows", [SECOND[["shop", "late"]], SECOND.assign(note="bad")])
def test_a_batch_goes_whichever_columns_pass_through(rows):
    encoder = cf.TargetEncoder("shop").fit(FIRST, "late").partial_fit(SECOND, "late")
    encoder.forget(rows, "late")
    for retried in (rows, SECOND):
        with again:
            encoder.forget(retried, "late")
    encoder.partial_fit(SECOND, "late").forget(rows, "late")
    same(encoder, cf.TargetEncoder("shop").fit(FIRST, "late"))


def test_a_retry_does_not_take_another_batch_with_the_same_tallies():
    first, second = SECOND.assign(exported="mon"), SECOND.assign(exported="tue")
    encoder = cf.TargetEncoder("shop").fit(FIRST, "late").partial_fit(first, "late")
    encoder.partial_fit(second, "late").forget(second, "late")
    with again:
        encoder.forget(second, "late")
    encoder.forget(SECOND.assign(exported="wed"), "late")
    with again:
        encoder.forget(first, "late")


def test_a_few_rows_are_not_taken_for_a_batch_that_adds_up_alike():
    old, new = (pd.DataFrame({"x": "a", "id": range(n, n + 10), "y": [0, 1] * 5}) for n in (0, 50))
    encoder = cf.TargetEncoder("x").fit(pd.concat([old, old.assign(x="b")]), "y")
    encoder.partial_fit(new, "y").forget(old, "y")
    with pytest.raises(cf.CatfoldError, match="count twice"):
        encoder.partial_fit(new, "y")
    assert encoder.forget(new, "y").table("x")["count"].tolist() == [10]


def test_a_retry_is_refused_after_many_requests_and_without_ids():
    rows = FIRST[["id", "shop"]]
    encoder = cf.FrequencyEncoder("shop").fit(rows)
    for start in range(0, 200, 10):
        encoder.forget(rows[start : start + 10])
    with again:
        encoder.forget(rows[:10])
    encoder = cf.FrequencyEncoder().fit(DATA[["shop"]]).partial_fit(SECOND[["shop"]])
    with again:
        encoder.forget(SECOND[["shop"]]).forget(SECOND[["shop"]])


def test_rows_at_other_times_are_refused():
    encoder = cf.TargetEncoder("shop", cv=cf.Past("day", half_life=30)).fit(DATA, "late")
    with pytest.raises(cf.CatfoldError, match=r"column 'day'.*same zone"):
        encoder.forget(SECOND.assign(day=SECOND.day + 1 / 24), "late")


def test_an_undone_update_that_had_the_last_events_warns():
    rows = DATA[["id", "shop"]].assign(y=DATA.id % 2)
    encoder = cf.WoEEncoder("shop").fit(rows[:300], "y").partial_fit(rows[300:], "y")
    encoder.forget(rows[:300].query("y == 1"), "y")
    with pytest.warns(cf.CatfoldWarning, match="no odds"):
        encoder.forget(rows[300:], "y")


@pytest.mark.parametrize("kind", ["relative", "counts"])
def test_weights_given_as_values_are_missed_too(catfold, kind):
    encoder = cf.TargetEncoder("shop", weight_type=kind).fit(FIRST, "late", FIRST.id % 2)
    encoder.save("m")
    SECOND.to_csv("b.csv", index=False)
    assert "--weight" in catfold("update m b.csv", fails=True).output
    with pytest.raises(cf.CatfoldError, match="weighted rows"):
        encoder.forget(FIRST[:20], "late")
    with pytest.warns(cf.CatfoldWarning, match="weighted rows"):
        encoder.partial_fit(SECOND, "late")


def test_weights_are_due_only_while_a_weighted_batch_is_held():
    encoder = cf.TargetEncoder("shop").fit(FIRST, "late").partial_fit(SECOND, "late", "weight")
    with pytest.raises(cf.CatfoldError, match="weighted rows"):
        encoder.forget(SECOND, "late")
    encoder.forget(SECOND, "late", "weight").forget(FIRST[:9], "late")
    same(encoder, cf.TargetEncoder("shop").fit(FIRST[9:], "late"))


def test_weights_are_not_left_out_in_silence(lazy):
    for table in (pd.DataFrame, lambda x: lazy(pa.table(x.reset_index(drop=True)))):
        encoder = cf.TargetEncoder("shop").fit(FIRST, "late", "weight")
        with pytest.raises(cf.CatfoldError, match="sample_weight='weight'"):
            encoder.forget(table(FIRST[:20]), "late")
        with pytest.warns(cf.CatfoldWarning, match="sample_weight='weight'"):
            encoder.partial_fit(table(SECOND), "late")
        encoder.forget(table(SECOND.assign(weight=1)), "late", "weight")


@pytest.mark.filterwarnings("default::catfold.CatfoldWarning")
def test_another_target_beside_the_fit_s_warns(catfold):
    encoder = cf.TargetEncoder("shop").fit(FIRST, "amount")
    encoder.save("m")
    with pytest.warns(cf.CatfoldWarning, match="'share'.*fitted on 'amount'"):
        encoder.partial_fit(SECOND, "share")
    SECOND.to_csv("b.csv", index=False)
    assert "'amount'" in catfold("update m b.csv --target share").output


def test_an_update_without_rows_changes_nothing(catfold):
    old = FIXTURES / "format1-amount.catfold"
    same(cf.load(old).partial_fit(FIRST[:0], "amount"), cf.load(old), tolerance=0)
    Path("m").write_bytes(old.read_bytes())
    FIRST[:0].to_parquet("none.parquet")
    catfold("update m none.parquet --target amount")
    assert Path("m").read_bytes() == old.read_bytes()
