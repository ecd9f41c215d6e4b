"""Values that can be worked out by hand, or that are published."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import by_level, close, matrix, plain, vector

import catfold as cf

TRIPS = {"x": ["City"] * 6 + ["Airport"] * 3 + ["Suburbs"] * 2 + ["Docklands"]}
ZONES = {"x": ["City", "Airport", "Suburbs", "Docklands", "Heathrow"]}
SALARIES = {
    "Salt Lake City": [120, 60, 70],
    "Seattle": [120, 100, 70, 100],
    "San Francisco": [140, 100, 110],
}
DYESTUFF = {
    "A": [1545, 1440, 1440, 1520, 1580],
    "B": [1540, 1555, 1490, 1560, 1495],
    "C": [1595, 1550, 1605, 1510, 1560],
    "D": [1445, 1440, 1595, 1465, 1545],
    "E": [1595, 1630, 1515, 1635, 1625],
    "F": [1520, 1455, 1450, 1480, 1445],
}


def levels_then_unseen(encoder, groups, make):
    X, y = by_level(groups)
    return vector(encoder.fit(make(X), y).transform(make({"x": [*groups, "new"]})))


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, [1 / 2, 1 / 4, 1 / 6, 1 / 12, 1 / 12]),
        ({"unseen": 0}, [1 / 2, 1 / 4, 1 / 6, 1 / 12, 0]),
        ({"normalize": False}, [6, 3, 2, 1, 1]),
        ({"normalize": False, "min_count": 3, "unseen": "nan"}, [6, 3, 3, 3, np.nan]),
    ],
)
def test_frequencies(make, parameters, expected):
    close(
        vector(cf.FrequencyEncoder(**parameters).fit(make(TRIPS)).transform(make(ZONES))), expected
    )


def test_several_features_and_their_table(make):
    X, y = by_level({"Google": [1] * 5, "Meta": [1, 1, 0, 0], "TikTok": [1, 1, 0]})
    encoder = cf.TableEncoder(features=["frequency", "target"], crosses=None, smooth=0, cv=None)
    close(
        matrix(encoder.fit_transform(make(X), y))[[0, 5, 9]],
        [[5 / 12, 1], [1 / 3, 1 / 2], [1 / 4, 2 / 3]],
    )
    table = encoder.table(encoder.columns_[0])
    assert np.asarray(table["level"]).tolist() == ["Google", "Meta", "TikTok"]
    assert np.asarray(table["count"]).tolist() == [5, 4, 3]
    close(table["frequency"], [5 / 12, 1 / 3, 1 / 4])
    close(table["mean"], [1, 1 / 2, 2 / 3])
    close(table["encoded"], [1, 1 / 2, 2 / 3])


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (
            {"s1": [1, 1, 1, 0], "s2": [0, 0, 1], "s3": [1, 0], "s4": [1, 1]},
            [3 / 4, 1 / 3, 1 / 2, 1],
        ),
        ({"New York": [0, 1], "Paris": [1, 1], "Tokyo": [1]}, [1 / 2, 1, 1]),
    ],
)
def test_plain_means(make, groups, expected):
    close(levels_then_unseen(plain(), groups, make)[:-1], expected)


def test_pseudo_count(make):
    close(
        levels_then_unseen(plain(smooth=10), SALARIES, make),
        [95.384615, 98.571429, 103.076923, 99],
        1e-8,
    )


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_sigmoid_on_a_series(series):
    values = levels_then_unseen(
        plain(smooth=cf.Sigmoid(20, 10)), SALARIES, lambda X: series(X["x"])
    )
    close(values, [96.580044, 98.748028, 101.728886, 99], 1e-8)


def test_leave_one_out(make):
    X, y = by_level(SALARIES)
    with pytest.warns(cf.LeakageWarning, match="loo"):
        close(vector(plain(cv="loo").fit_transform(make(X), y))[:3], [65, 95, 90])


def test_dyestuff_is_near_the_mixed_model(make):
    expected = [1509.89, 1527.89, 1556.06, 1504.42, 1584.23, 1482.50, 1527.5]
    assert levels_then_unseen(cf.TargetEncoder(), DYESTUFF, make) == pytest.approx(expected, abs=4)


@pytest.mark.parametrize(("scorecard", "sign"), [(False, 1), (True, -1)])
def test_weight_of_evidence(make, scorecard, sign):
    encoder = cf.WoEEncoder(smooth=0, cv=None, scorecard=scorecard)
    values = levels_then_unseen(encoder, {"a": [1] * 30 + [0] * 10, "b": [1] * 26 + [0] * 34}, make)
    assert values[[0, 2]] == pytest.approx([sign * 0.857, 0], abs=5e-4)
    a, b = np.log(30 / 56 / (10 / 44)), np.log(26 / 56 / (34 / 44))
    close(
        list(encoder.information_value_.values()),
        [(30 / 56 - 10 / 44) * a + (26 / 56 - 34 / 44) * b],
    )
