import json
import zipfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.model_selection import KFold, PredefinedSplit
from tables import close, trips

import catfold as cf

DATA = trips().assign(time=lambda d: pd.to_datetime(d.day, unit="D"))
NEW = trips(seed=1).replace("c1", "new").drop(columns="kind")
FIXTURES = sorted(Path(__file__).parent.parent.glob("fixtures/*.catfold"))


@pytest.mark.parametrize(
    ("encoder", "target"),
    [
        (cf.TargetEncoder(), "kind"),
        (
            cf.TargetEncoder(["school", ("city", "shop")], smooth=cf.Sigmoid(3, 1), unseen="nan"),
            "amount",
        ),
        (
            cf.TargetEncoder(
                "city",
                parents={"city": "state"},
                cv=cf.Past("time", timedelta(hours=8)),
                statistic="std",
            ),
            "amount",
        ),
        (cf.TargetEncoder("city", statistic=0.9, cv=KFold(3), dtype="float32"), "amount"),
        (cf.WoEEncoder("city", cv=cf.Folds(3, by="school"), positive=0, min_count=9), "late"),
        (cf.FrequencyEncoder("city", ignore_case=True, keep=True), None),
        (cf.OrdinalEncoder("state", order={"state": [f"s{i}" for i in range(6)]}), None),
        (cf.OneHotEncoder("city", max_levels=4, drop="first"), None),
        (cf.TableEncoder(["state", "city", "shop"]), "late"),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:column .* has unseen values")
def test_a_loaded_encoder_is_the_same(tmp_path, encoder, target):
    encoder.fit(DATA, target).save(tmp_path / "m")
    loaded = cf.load(tmp_path / "m")
    assert repr(loaded) == repr(encoder)
    assert loaded.transform(NEW).equals(encoder.transform(NEW))
    column = encoder.columns_[0]
    assert loaded.table(column).to_pandas().equals(encoder.table(column))
    assert list(loaded.get_feature_names_out()) == list(encoder.get_feature_names_out())
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_a_splitter_with_data_is_not_saved(tmp_path):
    cf.TargetEncoder("city", cv=PredefinedSplit(DATA.id % 3)).fit(DATA, "late").save(tmp_path / "m")
    with pytest.raises(cf.CatfoldError, match=r"PredefinedSplit.*Set cv"):
        cf.load(tmp_path / "m").fit_transform(DATA, "late")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "m.catfold"
    cf.TargetEncoder(["city", ("city", "shop")]).fit(DATA, "amount").save(path)
    return path


@given(st.floats(0, 0.9999), st.integers(1, 255), st.booleans())
def test_damage_is_an_error_or_harmless(saved, where, flip, cut):
    content = bytearray(saved.read_bytes())
    place = int(where * len(content))
    content[place] ^= flip
    damaged = saved.with_name("damaged")
    damaged.write_bytes(content[:place] if cut else content)
    try:
        loaded = cf.load(damaged)
    except cf.CatfoldError as error:
        assert "cut off or damaged" in str(error)
    else:
        assert loaded.transform(NEW).equals(cf.load(saved).transform(NEW))


@pytest.mark.parametrize(
    ("change", "compression", "message"),
    [
        ({"version": 99}, zipfile.ZIP_STORED, "version 99.*Upgrade"),
        ({"format": "other"}, zipfile.ZIP_STORED, "not a catfold encoder"),
        ({"keys": []}, zipfile.ZIP_STORED, "damaged"),
        ({}, zipfile.ZIP_DEFLATED, "not a catfold encoder"),
    ],
)
def test_foreign_and_newer_files(saved, tmp_path, change, compression, message):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "m", "w", compression) as new:
        for name in old.namelist():
            new.writestr(
                name,
                json.dumps(json.loads(old.read(name)) | change)
                if name.endswith("json")
                else old.read(name),
            )
    with pytest.raises(cf.CatfoldError, match=message):
        cf.load(tmp_path / "m")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "m").write_text("old")
    with pytest.raises(cf.CatfoldError, match="cannot be saved"):
        cf.OrdinalEncoder(order=[b"a"]).fit(np.array([[b"a"]])).save(tmp_path / "m")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_there_is_a_file_of_each_released_encoder():
    kinds = {type(cf.load(path)).__name__ for path in FIXTURES}
    assert kinds == {name for name in cf.__all__ if name.endswith("Encoder")} - {"BinaryEncoder"}


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_released_files_give_the_values_that_they_gave(path):
    encoder, expected = cf.load(path), pd.read_csv(path.with_suffix(".csv"))
    result = encoder.transform(pd.read_csv(path.with_name("rows.csv")))
    close(result.toarray() if path.stem.endswith("sparse") else result[list(expected)], expected)


@pytest.mark.filterwarnings("ignore:the 'joint' feature keeps")
@pytest.mark.parametrize(
    "path", [path for path in FIXTURES if "quantile" not in path.stem], ids=lambda path: path.stem
)
def test_released_files_take_updates(path):
    encoder = cf.load(path)
    plan, before = encoder.encoding_.model.plan, np.sum(encoder.table("city")["count"])
    close(np.sum(encoder.merge(encoder, allow_repeat=True).table("city")["count"]), 2 * before)
    encoder.partial_fit(DATA, plan.target, plan.weight, allow_repeat=True)
    added = DATA[plan.weight].sum() if plan.weight else len(DATA)
    close(np.sum(encoder.table("city")["count"]), before + added)


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("learned-woe", 1e-9),
        ("spread", 1e-9),
        ("amount", 0.06),
        ("weighted", 0.1),
        ("classes", 0.05),
    ],
)
def test_an_updated_released_file_is_near_a_fit_on_all_rows(name, tolerance):
    """Format 1 lacks some of the sums that the strength is learned from."""
    encoder, more = cf.load(FIXTURES[0].with_name(f"format1-{name}.catfold")), trips(1_500)
    plan = encoder.encoding_.model.plan
    rows = pd.concat([trips(), more])[list(plan.inputs)]
    expected = clone(encoder).fit(rows, plan.target, plan.weight).transform(NEW[:99])
    result = encoder.partial_fit(more, plan.target, plan.weight).transform(NEW[:99])
    close(result.select_dtypes(float), expected.select_dtypes(float), tolerance)


def test_a_file_that_could_not_be_loaded_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr("catfold.saving.file.MAX_HEADER_BYTES", 10_000)
    with pytest.raises(cf.CatfoldError, match="too long for a file"):
        cf.OneHotEncoder().fit([["a" * 10_000]]).save(tmp_path / "m")
    assert list(tmp_path.iterdir()) == []
