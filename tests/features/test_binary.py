"""BinaryEncoder, against known answers and category_encoders."""

from datetime import date

import category_encoders
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import matrix

import catfold as cf


def digits(result):
    """Each row as text, such as "011"."""
    return ["".join(f"{x:g}" for x in row) for row in matrix(result)]


def frame(*levels):
    return pd.DataFrame({"x": list(levels)})


def test_known_answers_with_missing_and_unseen_levels(make):
    encoder = cf.BinaryEncoder()
    result = encoder.fit_transform(make({"x": ["c", None, "a", "b", "a"]}))
    assert digits(result) == ["011", "100", "001", "010", "001"]
    assert digits(encoder.transform(make({"x": ["new", None, "b"]}))) == ["000", "100", "010"]


@pytest.mark.parametrize(
    ("count", "width"),
    [(1, 1), (2, 2), (3, 2), (4, 3), (7, 3), (8, 4), (255, 8), (256, 9), (1000, 10)],
)
def test_every_width(count, width):
    places = np.random.default_rng(0).permutation(count) + 1
    X, encoder = frame(*(f"v{place:04}" for place in places)), cf.BinaryEncoder()
    result = encoder.fit_transform(X)
    assert digits(result) == [f"{place:0{width}b}" for place in places]
    assert result.dtypes.to_dict() == {f"x_{digit}": np.int8 for digit in range(width)}
    assert encoder.inverse_transform(result).equals(X)
    # category_encoders numbers levels as they first appear.
    new = frame(*X.x, "new")
    pd.testing.assert_frame_equal(
        cf.BinaryEncoder(order=list(X.x)).fit(X).transform(new),
        category_encoders.BinaryEncoder(cols=["x"]).fit(X).transform(new),
        check_dtype=False,
    )


@pytest.mark.parametrize("level", ["new", None])
def test_unseen_levels(level):
    X = frame("a", "b")
    assert digits(cf.BinaryEncoder().fit(X).transform(frame(level, "a"))) == ["00", "01"]
    with pytest.raises(cf.CatfoldError, match=r"'x' has .*unseen"):
        cf.BinaryEncoder(unseen="error").fit(X).transform(frame(level, "a"))


@pytest.mark.parametrize("unseen", ["nan", -1])
def test_an_unseen_value_that_digits_cannot_hold(unseen):
    with pytest.raises(cf.CatfoldError, match=r"unseen.*zeros"):
        cf.BinaryEncoder(unseen=unseen).fit(frame("a", "b"))


def test_pooled_levels_share_the_last_place():
    encoder = cf.BinaryEncoder(min_count=2).fit(frame(*"abbcdde"))
    result = encoder.transform(frame(*"abcdez"))
    assert digits(result) == ["11", "01", "11", "10", "11", "00"]
    assert "".join(encoder.inverse_transform(result).x.fillna("-")) == "-b-d--"


DECLARED = pd.CategoricalDtype(["c", "unused", "a", "b"], ordered=True)


@pytest.mark.parametrize(
    ("order", "dtype", "expected"),
    [
        ("auto", object, "01 10 11"),
        ("frequency", object, "11 01 10"),
        (["c", "a", "b"], object, "10 11 01"),
        ({"x": ["c", "unused", "a", "b"]}, object, "011 100 001"),
        ("auto", DECLARED, "011 100 001"),
        ("sorted", DECLARED, "01 10 11"),
    ],
)
def test_orders(order, dtype, expected):
    encoder = cf.BinaryEncoder(order=order).fit(frame(*"abbbcc").astype(dtype))
    assert digits(encoder.transform(frame(*"abc"))) == expected.split()


def test_an_order_must_list_every_level():
    with pytest.raises(cf.CatfoldError, match="does not list: 'c'"):
        cf.BinaryEncoder(order=["a", "b"]).fit(frame(*"abc"))


PAIRS = pd.DataFrame({"x": list("aabb"), "n": [0.5] * 4, "z": list("pqpp")})


@pytest.mark.parametrize(
    ("encoder", "names"),
    [
        (cf.BinaryEncoder(), "x_0 x_1 n z_0 z_1"),
        (cf.BinaryEncoder("x", keep=True), "x x_binary_0 x_binary_1 n z"),
        (cf.BinaryEncoder([("x", "z")]), "x n z x_x_z_binary_0 x_x_z_binary_1"),
        (cf.TableEncoder("x", features=["binary"]), "x_binary_0 x_binary_1 n z"),
    ],
)
def test_names(encoder, names):
    assert list(encoder.fit_transform(PAIRS)) == names.split()
    assert list(encoder.get_feature_names_out()) == names.split()


def test_a_digit_may_not_take_the_name_of_a_column():
    with pytest.raises(cf.CatfoldError, match="'x_1'"):
        cf.BinaryEncoder("x").fit_transform(PAIRS.assign(x_1=0))


def test_a_cross():
    encoder = cf.BinaryEncoder(["x", "z", ("x", "z")])
    result = encoder.fit_transform(PAIRS)
    assert digits(result.filter(like="x_x_z")) == ["01", "10", "11", "11"]
    assert encoder.inverse_transform(result).equals(PAIRS)
    new_pair = encoder.transform(PAIRS[3:].assign(z="q"))
    assert digits(new_pair.drop(columns="n")) == ["101000"]


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"x": np.array([3, -1, 7], np.int8)}, index=[9, 4, 2]),
        frame("b", "a", "c").astype(DECLARED),
        frame(0.5, np.nan, 2.0),
        frame(True, False),
        frame(*pd.to_datetime(["2024-01-01", None, "1960-05-05"], utc=True)),
        pl.DataFrame({"x": ["b", None, "a"]}, {"x": pl.Enum(["b", "a"])}),
        pa.table({"x": [date(2024, 1, 1), None]}),
    ],
)
def test_inverse_gives_the_types_of_the_fit(X, tmp_path):
    encoder = cf.BinaryEncoder("x")
    result = encoder.fit_transform(X)
    encoder.save(tmp_path / "m")
    for restored in (x.inverse_transform(result) for x in (encoder, cf.load(tmp_path / "m"))):
        assert restored.equals(X)
        assert pa.table(restored).schema.types == pa.table(X).schema.types


@pytest.mark.parametrize(
    "row",
    [
        (0, 0, 0),
        (1, 1, 0),
        (1, 1, 1),
        (0, 0, 2),
        (0, 0.5, 0),
        (0, 1, -1),
        (0, np.nan, 1),
        (np.inf, 0, 1),
    ],
)
def test_inverse_of_digits_that_spell_no_level_is_missing(row):
    encoder = cf.BinaryEncoder().fit(frame(*"abcde"))
    encoded = pd.DataFrame([row, (1, 0, 1)], columns=["x_0", "x_1", "x_2"])
    assert list(encoder.inverse_transform(encoded).x.fillna("-")) == ["-", "e"]
    with pytest.raises(cf.CatfoldError, match="'x_1'"):
        encoder.inverse_transform(encoded.drop(columns="x_1"))


def test_the_shell(catfold):
    frame(*"abbbcc").to_csv("a.csv", index=False)
    frame(*"abcd").to_csv("b.csv", index=False)
    catfold("encode a.csv --features binary --order frequency -o out.csv --save m")
    assert catfold("apply m b.csv").stdout.replace('"', "").split() == (
        ["x_binary_0,x_binary_1", "1,1", "0,1", "1,0", "0,0"]
    )
    assert "x_binary_2" in catfold("update m b.csv").output


def test_table_shows_each_digit():
    table = cf.BinaryEncoder().fit(frame(*"abbbcc")).table("x")
    assert list(table.level) == ["b", "c", "a"]
    assert digits(table.iloc[:, -2:]) == ["10", "11", "01"]


def test_an_update_adds_a_digit():
    encoder = cf.BinaryEncoder().fit(frame(*"abc")).partial_fit(frame("d"))
    result = encoder.transform(frame(*"abcde"))
    assert digits(result) == ["010", "100", "110", "001", "000"]
    assert list(encoder.get_feature_names_out()) == list(result) == ["x_0", "x_1", "x_2"]
    assert "".join(encoder.inverse_transform(result).x.fillna("-")) == "abcd-"
