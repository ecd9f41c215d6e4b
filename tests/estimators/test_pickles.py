"""A pickle holds public names, parameters and the saved bytes, so no rename can break it."""

import copy
import io
import pickle
import pickletools
from dataclasses import dataclass, replace
from datetime import timedelta

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from tables import close, trips

import catfold as cf
from catfold.saving import file as saved

PUBLIC = {f"catfold.{name}" for name in cf.__all__}
ENCODERS = [getattr(cf, name) for name in cf.__all__ if name.endswith("Encoder")]
COLUMNS = ["state", "city", "shop", ("state", "shop")]
TRAIN, NEW = (trips(300, seed)[["state", "city", "shop", "school", "day"]] for seed in (0, 1))
Y = trips(300).late
OPTIONS = {
    "folds": {"cv": cf.Folds(3, by="school"), "smooth": cf.Sigmoid(5, 2)},
    "past": {"cv": cf.Past("day", delay=2), "parents": {"city": "state"}},
    "loaded splitter": {"cv": KFold(3, shuffle=True, random_state=0)},
    "loaded splits": {"cv": list(KFold(3, shuffle=True, random_state=0).split(TRAIN))},
}
CASES = [
    pytest.param((kind, case), id=f"{kind.__name__}-{case}")
    for kind in ENCODERS
    for case in ["plain", "loaded", *(OPTIONS if "cv" in kind().get_params() else ())]
]


@pytest.fixture(params=CASES)
def pipeline(request, tmp_path):
    kind, case = request.param
    encoder = kind(COLUMNS, **OPTIONS.get(case, {}))
    model = Ridge().fit(encoder.fit_transform(TRAIN, Y), Y)
    if case.startswith("loaded"):
        encoder.save(tmp_path / "m")
        encoder = cf.load(tmp_path / "m")
    return make_pipeline(encoder, model)


def assert_same(revived, pipeline):
    close(revived.predict(NEW), pipeline.predict(NEW), 0)
    ours, theirs = revived[0], pipeline[0]
    assert (type(ours), repr(ours)) == (type(theirs), repr(theirs))
    assert type(ours.table("city")) is type(theirs.table("city"))
    assert vars(ours).keys() == vars(theirs).keys()
    for name in vars(theirs):
        assert repr(getattr(ours, name)) == repr(getattr(theirs, name))


def globals_of(thing):
    """Protocol 3 spells each one out in a single instruction."""
    steps = pickletools.genops(pickle.dumps(thing, 3))
    return {name.replace(" ", ".") for step, name, _ in steps if step.name == "GLOBAL"}


def of_catfold(names):
    return {name for name in names if name.startswith("catfold")}


def test_pickle_and_joblib(pipeline):
    assert_same(pickle.loads(pickle.dumps(pipeline)), pipeline)
    joblib.dump(pipeline, file := io.BytesIO())
    assert_same(joblib.load(io.BytesIO(file.getvalue())), pipeline)
    for thing in (pipeline, clone(pipeline), pipeline[0].encoding_):
        assert set() < of_catfold(globals_of(thing)) <= PUBLIC


def test_skops(pipeline):
    data = skops.io.dumps(pipeline)
    names = skops.io.get_untrusted_types(data=data)
    assert set(names) <= PUBLIC | {"sklearn.model_selection._split.KFold"}
    assert_same(skops.io.loads(data, trusted=names), pipeline)


@pytest.mark.engines
@pytest.mark.parametrize("form", ["pickle", "skops"])
def test_mlflow(pipeline, form, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("DO_NOT_TRACK", "true")
    monkeypatch.chdir(tmp_path)
    import mlflow.sklearn

    mlflow.sklearn.save_model(
        pipeline,
        "model",
        serialization_format=form,
        pip_requirements=["catfold"],
        skops_trusted_types=[*PUBLIC, "sklearn.model_selection._split.KFold"],
    )
    assert_same(mlflow.sklearn.load_model("model"), pipeline)


@pytest.mark.parametrize("name", [name for name in cf.__all__ if name[0].isupper()])
def test_every_class_has_its_public_name(name):
    assert globals_of(getattr(cf, name)) == {f"catfold.{name}"}


@pytest.mark.parametrize("kind", ENCODERS)
def test_fitted_attributes_are_not_stored(kind):
    encoder = kind(COLUMNS).fit(TRAIN, Y)
    assert encoder.__getstate__().keys() == {*encoder.get_params(), "encoding_"}
    assert globals_of(encoder) == {f"catfold.{kind.__name__}", "catfold.Encoding"}


class TargetEncoder(cf.TargetEncoder):
    """A user's own, under the same name and with other parameters."""

    def __init__(self, note="mine"):
        super().__init__(["city"], smooth=3)
        self.note = note

    def fit(self, X, y, sample_weight=None, groups=None):
        self.rows_ = len(X)
        return super().fit(X, y, sample_weight, groups)


def through_skops(thing):
    data = skops.io.dumps(thing)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


@pytest.mark.parametrize("trip", [lambda x: pickle.loads(pickle.dumps(x)), through_skops])
def test_what_a_user_added_survives(trip):
    with sklearn.config_context(enable_metadata_routing=True):
        encoder = TargetEncoder().set_output(transform="polars").set_fit_request(groups="school")
        encoder.fit(TRAIN, Y).set_params(note="changed").smooth = 50
        revived = trip(encoder)
        assert revived.get_metadata_routing().fit.requests["groups"] == "school"
    assert type(revived) is TargetEncoder
    assert (revived.note, revived.rows_, revived.smooth) == ("changed", 300, 50)
    assert revived.transform(NEW).equals(encoder.transform(NEW))
    assert isinstance(revived.table("city"), pd.DataFrame)
    with pytest.raises(cf.CatfoldError, match="smooth: 3 and 50"):
        revived.partial_fit(NEW, Y)


@pytest.mark.parametrize("kind", ENCODERS)
@pytest.mark.filterwarnings("ignore:the 'joint' feature")
def test_copies_do_not_serialise(kind, monkeypatch):
    monkeypatch.delattr(saved, "to_bytes")
    with sklearn.config_context(enable_metadata_routing=True):
        encoder = kind(COLUMNS).set_fit_request(groups=False).fit(TRAIN, Y)
        assert not hasattr(clone(encoder), "encoding_")
    for twin in (
        copy.copy(encoder),
        copy.deepcopy(encoder),
        encoder.merge(encoder, allow_repeat=True),
    ):
        assert twin.partial_fit(NEW, Y).columns_ == encoder.columns_
    assert copy.copy(encoder.encoding_).table("city")["count"].sum() == 300


@pytest.mark.parametrize(
    "record", [cf.Folds(np.int8(3), 0), cf.Past("t", timedelta(1)), cf.Sigmoid(1, 2)], ids=repr
)
def test_records_are_values(record):
    assert {pickle.loads(pickle.dumps(record)), through_skops(record), replace(record)} == {record}


@dataclass(frozen=True)
class Month:
    column: str


@pytest.mark.parametrize(
    "build", [lambda c: cf.Folds(by=c), cf.Past, lambda c: cf.Past("day", known_at=c)]
)
def test_a_holdout_takes_only_a_real_column(build):
    with pytest.raises(cf.CatfoldError, match=r"name of a column of the table, not Month\("):
        build(Month("day"))


def test_skops_takes_parts_as_keys_and_a_pandas_delay():
    X = TRAIN.assign(t=pd.to_datetime(TRAIN.day, unit="D").dt.tz_localize("Europe/Paris"))
    day, month = cf.DatePart("t", "weekday", "Asia/Tokyo"), cf.DatePart("t", "month")
    encoder = cf.TargetEncoder([day], parents={day: month}, cv=cf.Past("t", pd.Timedelta(days=1)))
    names = ["TargetEncoder", "Encoding", "DatePart", "Past"]
    trusted = [*(f"catfold.{name}" for name in names), "datetime.timedelta"]
    back = skops.io.loads(skops.io.dumps(encoder.fit(X, TRAIN.school % 2)), trusted=trusted)
    assert back.get_params() == encoder.get_params()
    assert back.transform(X[:9]).equals(encoder.transform(X[:9]))


def test_a_changed_fitted_attribute_survives():
    encoder = cf.TargetEncoder("city").fit(TRAIN, TRAIN.school % 2)
    encoder.classes_ = ["on time", "late"]
    assert pickle.loads(pickle.dumps(encoder)).classes_ == ["on time", "late"]


@pytest.mark.parametrize("order", [["b", np.nan, "a"], {"c": pd.Index(["b", "a"])}])
def test_an_unpickled_order_is_the_same_order(order):
    encoder = cf.OrdinalEncoder(order=order).fit(pd.DataFrame({"c": ["a", "b"]}))
    merged = encoder.merge(pickle.loads(pickle.dumps(encoder)))
    assert merged.table("c")["count"].tolist() == [2, 2]
