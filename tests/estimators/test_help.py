"""`help` on a public object is complete, and its examples are true."""

import doctest
import inspect
import re
import typing
from annotationlib import Format, call_evaluate_function

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate
from tables import trips

import catfold as cf
from catfold import hints
from catfold.kernels.compiled import switch

ENCODERS = [name for name in cf.__all__ if name.endswith("Encoder")]
# A docstring, its sections and summary; parameters that match the signature; a described result.
CHECKS = "GL05 GL06 GL07 GL08 SS01 SS02 SS03 SS06 PR01 PR02 PR03 PR04 PR07 PR10 RT01 RT03"


def members(name):
    """The object, and its methods and properties that are ours."""
    yield name
    for base in getattr(getattr(cf, name), "__mro__", ()):
        for member, value in vars(base).items():
            ours = base.__module__.startswith("catfold") and not member.startswith("_")
            if ours and (inspect.isfunction(value) or isinstance(value, classmethod | property)):
                yield f"{name}.{member}"


@pytest.mark.parametrize("path", [path for name in cf.__all__ for path in members(name)])
def test_numpydoc_accepts_it(path):
    result = validate(f"catfold.{path}")
    assert [error for error in result["errors"] if error[0] in CHECKS] == []
    assert not re.search(r"(?m)^ *\{[\w, ]+\}$", result["docstring"])


@pytest.mark.parametrize("name", [*ENCODERS, "Encoding"])
def test_signatures_can_be_inspected(name):
    methods = inspect.getmembers(getattr(cf, name), inspect.isfunction)
    assert all(inspect.signature(method).parameters for _, method in methods)


@pytest.mark.parametrize("name", cf.__all__)
def test_the_examples_run(name, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(switch, "_cells_seen", 0)  # so that `warm_up` is undone
    text = "\n\n".join(validate(f"catfold.{path}")["docstring"] for path in members(name))
    test = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", ENCODERS)
def test_every_fitted_attribute_and_default_is_listed(name):
    kind = getattr(cf, name)
    encoder, text = kind(["city"]).fit(trips(), "late"), NumpyDocString(inspect.getdoc(kind))
    fitted = {member for member in dir(encoder) if re.fullmatch("[a-z].*_", member)}
    if hasattr(encoder, "cv"):
        timed = kind(["city"], cv=cf.Past("day", half_life="auto")).fit(trips(), "late")
        fitted |= {member for member in vars(timed) if re.fullmatch("[a-z].*_", member)}
    assert {entry.name for entry in text["Attributes"]} == fitted
    for entry in text["Parameters"]:
        said = "None" if entry.type.endswith("optional") else entry.type.rpartition("default ")[2]
        assert said.replace('"', "'") == repr(getattr(kind(), entry.name))


def words(hint):
    if isinstance(hint, typing.TypeAliasType):  # as text, since its value may name unimported types
        text = call_evaluate_function(hint.evaluate_value, Format.STRING)
        return re.findall(r"'(\w+)'", text)
    return [
        w for part in typing.get_args(hint) for w in ([part] if type(part) is str else words(part))
    ]


@pytest.mark.filterwarnings("ignore::catfold.CatfoldWarning")
@pytest.mark.parametrize("name", ENCODERS)
def test_every_word_of_a_type_is_taken_at_run_time(name):
    kind, data = getattr(cf, name), trips(60)
    for parameter in inspect.signature(kind).parameters.values():
        for word in words(parameter.annotation):
            assert kind(["shop"], **{parameter.name: word}).fit(data, "late").columns_ == ["shop"]


def test_every_feature_is_typed_and_explained():
    with pytest.raises(cf.CatfoldError, match="features") as refusal:
        cf.TableEncoder(features="none").fit([["a"]], [1])
    names = words(hints.Feature)
    assert set(re.findall(r"'(\w+)'", str(refusal.value))) == {*names, "none", "auto"}
    assert all(f'"{name}"' in cf.TableEncoder.__doc__ for name in names)


def test_reprs_omit_defaults():
    assert repr(cf.Folds()) == "Folds()"
    assert repr(cf.Folds(5, "school")) == "Folds(n=5, by='school')"
    assert repr(cf.Past("day", 2)) == "Past(time='day', delay=2)"
    assert repr(cf.Sigmoid(20, 3)) == "Sigmoid(width=3)"


@pytest.mark.parametrize("name", ENCODERS)
def test_reprs_stay_short(name):
    kind = getattr(cf, name)
    small = {"OneHotEncoder": {"max_levels": 3}, "TableEncoder": {"crosses": None}}.get(name, {})
    levels = np.char.add("u", np.arange(100_000).astype(str))
    order = {"order": levels.tolist()} if name == "OrdinalEncoder" else {}
    names = [f"column {at}" for at in range(1_000)]
    wide = pd.DataFrame(
        dict.fromkeys(names, list("abab") * 3) | {f"n{n}": range(12) for n in names}
    )
    for encoder in (
        kind(**small, **order).fit(pd.DataFrame({"id": levels}), np.arange(100_000) % 2),
        kind(**small).fit(wide, [0, 0, 1] * 4),
        kind(names, **small).fit(wide, [0, 0, 1] * 4),
    ):
        assert len(repr(encoder)) < 1_200
        assert len(repr(encoder.encoding_)) < 120
    assert repr(encoder.encoding_).startswith(f"<Encoding of {name}: 'column 0', ")
