"""Codes and indicators keep their places under a deployed model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import catfold as cf


def frame(letters):
    return pd.DataFrame({"x": [None if letter == "." else letter for letter in letters]})


def codes(encoder, letters):
    return encoder.transform(frame(letters)).x.tolist()


@pytest.mark.filterwarnings("ignore:column 'x' has (unseen values|used all)")
@pytest.mark.parametrize("kind", [cf.OrdinalEncoder, cf.BinaryEncoder, cf.OneHotEncoder])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"order": "frequency"},
        {"max_levels": 4},
        {"min_count": 2},
        {"drop": "first"},
        {"drop": "if_binary"},
    ],
    ids=str,
)
def test_old_values_stay_and_an_undo_restores_them(tmp_path, kind, parameters):
    if not set(parameters) <= set(kind().get_params()):
        return
    rng, everything = np.random.default_rng(0), frame("abcdefgh.")
    for _ in range(4):
        batches = [frame(rng.choice([*"abcdefgh."], size)) for size in (3, 5, 12)]
        encoder, earlier = kind(**parameters).fit(batches[0]), []
        for at, batch in enumerate(batches[1:], 1):
            known = pd.concat(batches[:at])
            before, old = encoder.transform(known), encoder.encoding_
            if at == 1:
                encoder = encoder.merge(clone(encoder).fit(batch))
            else:
                encoder.partial_fit(batch)
            encoder.save(tmp_path / "m")
            after = (encoder := cf.load(tmp_path / "m")).transform(known)
            assert after.iloc[:, : before.shape[1]].equals(before)
            assert not after.iloc[:, before.shape[1] :].any(axis=None)
            assert after.shape[1] <= parameters.get("max_levels", 9)
            earlier.append(old.transform(everything))
        for batch in batches[:0:-1]:
            assert encoder.forget(batch).transform(everything).equals(earlier.pop())


def test_new_levels_come_last():
    assert codes(cf.OrdinalEncoder().fit(frame("bc.")).partial_fit(frame("da")), "bc.ad") == [
        0,
        1,
        2,
        3,
        4,
    ]
    encoder = cf.OneHotEncoder(min_count=2).fit(frame("bbc")).partial_fit(frame("aacz"))
    assert list(encoder.get_feature_names_out()) == ["x_b", "x_other", "x_a"]
    assert encoder.transform(frame("cz")).x_other.all()


@pytest.mark.parametrize("kind", [cf.OrdinalEncoder, cf.BinaryEncoder, cf.OneHotEncoder])
def test_an_erased_level_leaves_a_gap(kind):
    encoder = kind().fit(frame("bcd")).partial_fit(frame("a"))
    before = encoder.transform(frame("abd?"))
    encoder.forget(frame("c"))
    assert np.array_equal(encoder.transform(frame("abdc")), before)
    assert "x_c" not in encoder.get_feature_names_out()
    back = encoder.inverse_transform(encoder.partial_fit(frame("e")).transform(frame("abde")))
    assert back.x.tolist() == [*"abde"]


def test_without_room_a_new_level_is_unseen():
    encoder = cf.OneHotEncoder(max_levels=2, unseen="error").fit(frame("bc"))
    with pytest.warns(cf.CatfoldWarning, match="all the places of `max_levels`"):
        encoder.partial_fit(frame("aaa"))
    with pytest.raises(cf.CatfoldError, match="unseen values"):
        codes(encoder, "a")


@pytest.mark.parametrize("given", [False, True])
def test_a_declared_level_keeps_its_code_when_its_update_is_undone(given):
    def ordered(letters):
        return frame(letters).astype(pd.CategoricalDtype([*"lmh"], ordered=True))

    encoder = cf.OrdinalEncoder(order=[*"lmh"] if given else "auto").fit(ordered("lh"))
    assert codes(encoder.partial_fit(ordered("m")).forget(ordered("m")), "lmh") == [0, 1, 2]


def test_a_declared_name_that_was_erased_comes_back_only_with_a_row():
    def ordered(letters):
        return frame(letters).astype(pd.CategoricalDtype([*"lmh"], ordered=True))

    encoder = cf.OrdinalEncoder().fit(ordered("lmh")).forget(ordered("m"))
    assert codes(encoder.partial_fit(ordered("hh")), "lmh") == [0, -1, 2]
    assert "m" not in encoder.table("x")["level"].tolist()
    assert codes(encoder.partial_fit(ordered("m")), "lmh") == [0, 3, 2]


def test_the_shell_keeps_them_too(catfold):
    frame("bc").to_csv("a.csv", index=False)
    frame("a").to_csv("b.csv", index=False)
    catfold("encode a.csv --features ordinal,onehot -o out.csv --save m")
    assert "x_a" in catfold("update m b.csv").output
    assert cf.load("m").transform_one({"x": "b"}) == {"x_ordinal": 0, "x_b": 1, "x_c": 0, "x_a": 0}
    assert "Outputs gone:   x_a" in catfold("forget m b.csv").output


def test_indicators_that_are_spelt_alike_keep_their_names():
    encoder = cf.OneHotEncoder().fit(frame(["a b", "a_b"])).forget(frame(["a b"]))
    assert list(encoder.get_feature_names_out()) == ["x_erased_0", "x_a_b_2"]
    encoder.partial_fit(frame(["a_b_2"]))
    assert encoder.transform_one({"x": "a_b"})["x_a_b_2"] == 1
