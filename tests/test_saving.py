import json
import warnings
import zipfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, PredefinedSplit
from tables import close, trips

import catfold as cf

DATA = trips().assign(time=lambda d: pd.to_datetime(d.day, unit="D"))
NEW = trips(seed=1).replace("c1", "new").drop(columns="kind")
FIXTURES = sorted(Path(__file__).parent.glob("fixtures/*.catfold"))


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


def test_files_of_every_released_format_open():
    assert FIXTURES
    rows = pd.read_csv(FIXTURES[0].with_name("rows.csv"))
    for path in FIXTURES:
        encoder, expected = cf.load(path), pd.read_csv(path.with_suffix(".csv"))
        close(encoder.transform(rows)[list(expected)], expected)
        assert sum(encoder.table("city")["count"].to_pylist()) >= 200
        with warnings.catch_warnings(action="ignore"):  # that joint effects stay as they are
            close(
                encoder.merge(encoder).table("city")["count"],
                2 * np.array(encoder.table("city")["count"]),
            )
