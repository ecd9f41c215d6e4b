"""An update does not change what kind of target an encoder has."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tables import plain

import catfold as cf


def rows(labels):
    return pd.DataFrame({"x": "a", "y": labels})


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        (["yes", "no"], ["n/a", "no"], "'y', 'n/a' would become a new class"),
        (["yes", "no"], ["maybe"], "two classes 'no', 'yes'.*'maybe'.*'multiclass'"),
        (["yes"], ["None"], "missing label"),
        (["cat", "dog"], ["None"], "two classes"),
        (["a", "b", "c"], [" NULL"], "missing label"),
        (["a"], [""], "missing label"),
        ([0, 1], [-999, 1], "'y' was fitted on 0 and 1.*'continuous'"),
        ([0.0, 1.0], [0.5], "fitted on 0 and 1"),
    ],
)
def test_another_kind_is_refused(lazy, first, later, message):
    encoder = plain().fit(rows(first), "y")
    before = encoder.encoding_
    for update in (
        lambda: encoder.partial_fit(rows(later), "y"),
        lambda: encoder.partial_fit(lazy(pa.table(rows(later))), "y"),
        lambda: encoder.merge(plain().partial_fit(rows(later), "y")),
    ):
        with pytest.raises(cf.CatfoldError, match=message):
            update()
    assert encoder.encoding_ is before


def test_rates_stay_rates():
    encoder = plain(weight_type="counts").fit(rows([0, 1]), "y", [2, 3])
    encoder.partial_fit(rows([0.5]), "y", [4])
    with pytest.raises(cf.CatfoldError, match="rates from 0 to 1"):
        encoder.partial_fit(rows([-999]), "y", [1])


@pytest.mark.parametrize(
    ("shards", "parameters"),
    [
        ([["a"], ["b"], ["c"]], {}),
        ([["no"], ["yes"]], {}),
        ([["a", "b", "c"], ["d"], ["None"]], {}),
        ([["a", "b"], ["c"]], {"target_type": "multiclass"}),
        ([[0], [3.5]], {}),
        ([[0, 1], [7]], {"target_type": "continuous"}),
    ],
)
def test_what_may_still_grow(tmp_path, shards, parameters):
    encoder = plain(**parameters)
    for shard in shards:
        encoder.partial_fit(rows(shard), "y").save(tmp_path / "m")
        encoder = cf.load(tmp_path / "m")
    expected = plain(**parameters).fit(rows(np.concatenate(shards)), "y")
    assert encoder.transform_one({"x": "a"}) == pytest.approx(expected.transform_one({"x": "a"}))


@pytest.mark.parametrize(
    ("first", "later"), [("0 1", "-999"), ("yes no", "maybe"), ("low mid top", "n/a")]
)
def test_the_shell_refuses_too(catfold, first, later):
    plain().fit(rows([int(x) if x.isdigit() else x for x in first.split()]), "y").save("m")
    rows([later, first.split()[0]]).to_csv("b.csv", index=False)
    before = Path("m").read_bytes()
    assert "the target 'y'" in catfold("update m b.csv", fails=True).output
    assert Path("m").read_bytes() == before


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (["None", "Mild", "Severe"], ["None", "None"]),
        (["None", "Mild", "Severe"], ["None", "Mild"]),
        (["None", "Some"], ["None"]),
        (["NA", "yes", "no"], ["NA", "yes"]),
        (["Mild", "Severe", "Fatal"], ["None"]),
        (["1", "2", "3+"], ["1", "2"]),
    ],
)
def test_a_class_that_looks_like_something_else_is_kept(catfold, first, later):
    plain().fit(rows(first), "y").save("m")
    rows(later).to_csv("b.csv", index=False)
    catfold("update m b.csv")
    expected = plain().fit(rows(first + later), "y").transform_one({"x": "a"})
    assert cf.load("m").transform_one({"x": "a"}) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [cf.TargetEncoder, cf.WoEEncoder])
def test_the_positive_class_does_not_flip(kind):
    encoder = kind().fit(rows(["no", "yes", "no"]), "y").partial_fit(rows(["yes", "yes"]), "y")
    encoder.forget(rows(["yes"]), "y")
    with pytest.raises(cf.CatfoldError, match="'y' would have no 'yes'"):
        encoder.forget(rows(["yes", "yes"]), "y")
    assert encoder.positive_ == "yes"


def test_the_update_that_brought_the_second_class_is_undone():
    encoder = plain().partial_fit(rows(["no"]), "y").partial_fit(rows(["yes", "no"]), "y")
    encoder.partial_fit(rows(["no", "no"]), "y").forget(rows(["yes", "no"]), "y")
    assert list(encoder.classes_) == [encoder.positive_] == ["no"]


def test_a_class_that_takes_its_outputs_along_warns():
    with pytest.warns(cf.CatfoldWarning, match="no rows of 'c' left.*output columns"):
        plain().fit(rows([*"abc"]), "y").forget(rows(["c"]), "y")


@pytest.mark.parametrize("first", [["no", "yes"], [*"abc"], [True, False], [1e9, 1e9 + 1]])
@pytest.mark.parametrize("missing", [np.nan, None])
def test_missing_labels_are_of_no_kind(first, missing):
    blank, encoder = rows([missing] * 3), plain().fit(rows(first), "y")
    expected = pytest.approx(encoder.transform_one({"x": "a"}))
    assert encoder.partial_fit(blank, "y").transform_one({"x": "a"}) == expected
    assert encoder.forget(blank, "y").transform_one({"x": "a"}) == expected


def test_a_night_without_labels_in_a_lazy_table_or_a_file(lazy, catfold):
    encoder = plain().fit(rows(["no", "yes"]), "y")
    encoder.partial_fit(lazy(pa.table(rows([np.nan] * 3))), "y").save("m")
    rows([np.nan] * 2).to_csv("b.csv", index=False)
    catfold("update m b.csv")
    assert cf.load("m").transform_one({"x": "a"}) == {"x": 0.5}


@pytest.mark.parametrize(("narrow", "wide"), [([0, 1], [-999, 1]), ([*"ab"], [*"abc"])])
def test_a_merge_keeps_the_kind_of_the_first_target(narrow, wide):
    narrow, wide = plain().fit(rows(narrow), "y"), plain().fit(rows(wide), "y")
    with pytest.raises(cf.CatfoldError, match="'y' was fitted on"):
        narrow.merge(wide)
    assert wide.merge(narrow).target_type_ == wide.target_type_  # as when a shard lacks a class


@pytest.mark.parametrize("labels", [[1, 0, 0], ["no", "yes", "yes"]])
def test_weight_of_evidence_keeps_both_classes(labels):
    with pytest.raises(cf.CatfoldError, match="'y' has one class only"):
        cf.WoEEncoder().fit(rows(labels), "y").forget(rows(labels[:1]), "y")
    encoder = cf.WoEEncoder().partial_fit(rows(labels[1:]), "y")
    with pytest.warns(cf.CatfoldWarning, match="no odds"):
        encoder.partial_fit(rows(labels[:1]), "y").forget(rows(labels[:1]), "y")
