"""Statistics of another column in each level, against pandas and plain loops."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines import collected
from tables import close, trips

import catfold as cf

ALL = ["mean", "std", "sum", "delta"]
DATA = trips(400).drop(columns=["state", "kind", "school"])
DATA["price"] = (1e9 + 10 * DATA.amount).where(DATA.id % 7 > 0)  # far from zero, and with gaps
DATA = DATA.drop(columns="amount")


def encoder(columns="shop", **parameters):
    usual = {"features": [], "aggregates": {"price": ALL}}
    return cf.TableEncoder(columns, **usual | parameters)


def outputs(result, prefix="shop_price_", suffix=""):
    return result[[f"{prefix}{name}{suffix}" for name in ALL]].to_numpy(float)


def alike(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-13, atol=1e-5)


def by_pandas(data, *key):
    groups = data.groupby(list(key), dropna=False).price
    mean, std, total = (groups.transform(name) for name in ALL[:3])
    return np.c_[mean, std.fillna(data.price.std()), total, data.price - mean]


def test_they_equal_pandas_without_labels():
    fitted = encoder()
    alike(outputs(fitted.fit_transform(DATA)), by_pandas(DATA, "shop"))
    alike(outputs(fitted.transform(DATA)), by_pandas(DATA, "shop"))


@pytest.mark.parametrize("cv", ["auto", "ordered", cf.Folds(3, by="day")])
def test_labels_and_their_holdout_change_nothing(cv):
    beside = encoder(["shop", "city"], features="auto", cv=cv).fit_transform(DATA, "late")
    alike(outputs(beside), by_pandas(DATA, "shop"))
    alone = cf.TableEncoder(["shop", "city"], cv=cv).fit_transform(DATA, "late")
    pd.testing.assert_frame_equal(beside[list(alone)], alone)


def test_a_named_cross_has_them_and_a_found_one_does_not():
    data = DATA.assign(even=(DATA.id % 2).astype(str), price=DATA.price.fillna(1e9))
    data["late"] = (data.shop < "p4") ^ (data.even == "0")
    fitted = encoder(["shop", "even", ("shop", "city")], features="auto")
    result = fitted.fit_transform(data, "late")
    alike(outputs(result, "shop_x_city_price_"), by_pandas(data, "shop", "city"))
    assert "shop_x_even_target" in result
    assert "shop_x_even_price_mean" not in result


def test_an_unseen_level_gets_all_rows_and_a_sum_of_zero():
    row = encoder().fit(DATA).transform_one({"shop": "new", "price": 1e9})
    mean, std = DATA.price.mean(), DATA.price.std()
    alike([row[f"shop_price_{name}"] for name in ALL], [mean, std, 0, 1e9 - mean])


def test_only_delta_reads_the_column_later():
    new = DATA[["shop"]]
    assert "shop_price_sum" in encoder(aggregates={"price": "sum"}).fit(DATA).transform(new)
    with pytest.raises(cf.CatfoldError, match="'price'"):
        encoder().fit(DATA).transform(new)


def test_weights_that_count_are_repeated_rows():
    data = DATA.assign(times=DATA.id % 3, price=(DATA.price - 1e9).rank(pct=True))
    counted = encoder(weight_type="counts").fit(data, sample_weight="times")
    repeated = encoder().fit(data.loc[data.index.repeat(data.times)])
    close(outputs(counted.transform(data)), outputs(repeated.transform(data)))


def earlier(data, delay=0, half_life=np.inf, window=np.inf):
    """For the rows whose level has two earlier numbers."""
    rows = {}
    for at, row in data.iterrows():
        age = row.day - data.day
        seen = data[(data.shop == row.shop) & (age > delay) & (age <= window)].price.dropna()
        if len(seen) > 1:
            weight = 0.5 ** (age[seen.index] / half_life)
            mean = np.average(seen, weights=weight)
            std = np.sqrt(np.cov(seen - mean, aweights=weight))
            rows[at] = mean, std, (seen * weight).sum(), row.price - mean
    return list(rows), np.array(list(rows.values()))


SPANS = [{}, {"delay": 3}, {"half_life": 5}, {"window": 6, "delay": 1}]


@pytest.mark.parametrize("span", SPANS, ids=str)
def test_under_past_a_row_sees_earlier_rows(span, kernels):
    rows, expected = earlier(DATA, **span)
    result = encoder(cv=cf.Past("day", **span)).fit_transform(DATA)
    alike(outputs(result)[rows], expected)


@pytest.mark.parametrize("span", SPANS[2:], ids=str)
def test_engines_agree_under_past(span, lazy):
    data = DATA.assign(price=DATA.price - 1e9)
    here, there = (encoder(cv=cf.Past("day", **span), features="auto") for _ in range(2))
    expected = here.fit_transform(data, "late")
    result = collected(there.fit_transform(lazy(pa.table(data)), "late")).sort_values("id")
    close(outputs(result), outputs(expected), 1e-7)
    new = data.assign(day=99)
    close(outputs(there.transform(new)), outputs(here.transform(new)), 1e-7)


def test_no_later_amount_reaches_a_row():
    changed = DATA.assign(price=DATA.price + 1000 * (DATA.day >= 20))
    before, after = (outputs(encoder(cv=cf.Past("day")).fit_transform(x)) for x in (DATA, changed))
    alike(after[DATA.day < 20], before[DATA.day < 20])
    assert not np.allclose(after[DATA.day > 20, 0], before[DATA.day > 20, 0], rtol=1e-12)


def test_a_row_that_sees_none_has_its_own_number_whatever_it_weighs(lazy):
    X = pa.table({"id": [0, 1, 2], "shop": list("aaa"), "price": [100.0, 110, 120], "w": [0, 1, 1]})
    for rows in (X, lazy(X)):
        result = encoder(cv=cf.Past("id")).fit_transform(rows, sample_weight="w")
        result = result.to_pandas() if rows is X else collected(result).sort_values("id")
        close(result.shop_price_delta, [0, 0, 10])


def test_equal_numbers_have_no_spread_however_far_from_the_rest():
    X = pd.DataFrame({"shop": ["a"] * 60 + ["b"] * 20, "price": [9, 11] * 30 + [123456789.12] * 20})
    assert encoder().fit_transform(X).shop_price_std.iloc[-1] == 0


def test_a_number_for_unseen_levels_is_not_taken_off():
    row = encoder(unseen=-1).fit(DATA).transform_one({"shop": "new", "price": 1e9})
    alike([row["shop_price_mean"], row["shop_price_delta"]], [-1, 1e9 - DATA.price.mean()])


def test_several_spans_are_named():
    result = encoder(cv=cf.Past("day", window=[3, 6])).fit_transform(DATA)
    rows, expected = earlier(DATA, window=6)
    alike(outputs(result, suffix="_6")[rows], expected)


@pytest.mark.parametrize("span", [None, {"half_life": 5}, {"window": 30}], ids=str)
def test_updates_give_the_sums_of_one_fit(span, tmp_path):
    def made():
        return encoder(cv=cf.Past("day", **span) if span else "auto")

    first, second = DATA[DATA.day < 25], DATA[DATA.day >= 25].assign(price=lambda x: x.price - 1e9)
    new = DATA.assign(day=99)
    whole = outputs(made().fit(pd.concat([first, second])).transform(new))
    made().fit(first).save(tmp_path / "model")
    updated = cf.load(tmp_path / "model").partial_fit(second)
    np.testing.assert_allclose(outputs(updated.transform(new)), whole, rtol=1e-9)
    merged = made().fit(second).merge(made().fit(first))
    np.testing.assert_allclose(outputs(merged.transform(new)), whole, rtol=1e-9)
    updated.save(tmp_path / "model")
    undone = cf.load(tmp_path / "model").forget(second)
    alike(outputs(undone.transform(new)), outputs(made().fit(first).transform(new)))


def test_a_batch_without_numbers_or_without_the_column():
    fitted = encoder(aggregates={"price": ["mean"]}).fit(DATA)
    before = fitted.transform(DATA)
    with pytest.raises(cf.CatfoldError, match="'price'"):
        fitted.partial_fit(DATA[:50].drop(columns="price"))
    after = fitted.partial_fit(DATA[:50].assign(price=None)).transform(DATA)
    alike(after.shop_price_mean, before.shop_price_mean)


def test_forgetting_other_numbers_is_refused():
    with pytest.raises(cf.CatfoldError, match="other numbers in column 'price'"):
        encoder().fit(DATA).forget(DATA[:50].assign(price=5e9))


@pytest.mark.parametrize("y", ["late", DATA.late, DATA.late.to_numpy()], ids=type)
def test_the_target_is_refused(y):
    with pytest.raises(cf.CatfoldError, match="'late' is the target"):
        encoder(features="auto", aggregates={"late": ["mean"]}).fit_transform(DATA, y)


@pytest.mark.parametrize(
    ("aggregates", "message"),
    [
        ({"price": ["median"]}, "aggregates=.* is not valid"),
        ({"price": []}, "aggregates=.* is not valid"),
        (["price"], "aggregates=.* is not valid"),
        ({"cost": ["mean"]}, "'cost'"),
        ({"city": ["mean"]}, "'city' must hold numbers"),
        ({"none": ["mean"]}, "'none' holds no number"),
        ({"wild": ["mean"]}, "'wild' holds an infinity"),
    ],
)
def test_refusals(aggregates, message):
    with pytest.raises(cf.CatfoldError, match=message):
        encoder(aggregates=aggregates).fit(DATA.assign(none=np.nan, wild=np.inf))


def test_without_labels_the_error_names_the_remedy():
    with pytest.raises(cf.CatfoldError, match=r"features=\[\]"):
        encoder(features="auto").fit(DATA)


def test_in_the_shell(catfold):
    Path("in.csv").write_text("shop;price\na;1,5\na;2,5\nb;\nb;10\n")
    catfold("encode in.csv -o out.csv --save model --features none --aggregates price=sum/delta")
    Path("more.csv").write_text("shop,price\na,5\n")
    catfold("update model more.csv")
    catfold("apply model in.csv -o again.csv")
    first, later = (pd.read_csv(name) for name in ("out.csv", "again.csv"))
    close(first.shop_price_delta, [-0.5, 0.5, np.nan, 0])
    close(later.shop_price_sum, [9, 9, 10, 10])
    catfold("verify model in.csv again.csv")
