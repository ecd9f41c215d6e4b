"""What a user's mypy makes of programs. Each `type: ignore` marks a line that it must refuse."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import catfold as cf

pytestmark = pytest.mark.engines
ROOT = Path(__file__).parents[2]
ENCODERS = [name for name in cf.__all__ if name.endswith("Encoder")]
LIBRARIES = "duckdb matplotlib onnx pandas polars pyspark"
WORDS = "cv smooth statistic target_type weight_type order drop unseen features crosses dtype"

START = """
from datetime import timedelta
from pathlib import Path
from typing import Any, assert_type

import duckdb
import numpy as np
import onnx
import pandas as pd
import polars as pl
import pyarrow as pa
import pyspark.sql
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.model_selection import KFold

import catfold as cf
from catfold.hints import Feature

frame: pd.DataFrame
polars: pl.DataFrame
lazy: pl.LazyFrame
relation: duckdb.DuckDBPyRelation
spark: pyspark.sql.DataFrame
arrow: pa.Table
array: NDArray[Any]
rows: list[list[str]]
encoder = cf.TargetEncoder()
"""

KINDS = """
assert_type(METHOD(frame), pd.DataFrame)
assert_type(METHOD(frame["a"]), pd.DataFrame)
assert_type(METHOD(X=polars), pl.DataFrame)
assert_type(METHOD(polars["a"]), pl.DataFrame)
assert_type(METHOD(lazy), pl.LazyFrame)
assert_type(METHOD(relation), duckdb.DuckDBPyRelation)
assert_type(METHOD(spark), pyspark.sql.DataFrame)
assert_type(METHOD(arrow), pa.Table)
assert_type(METHOD(array), NDArray[Any])
assert_type(METHOD(rows), NDArray[Any])
assert_type(METHOD([["a", 1]]), NDArray[Any])
METHOD("rows.csv")  # type: ignore
"""

CALLS = """
names = ["a", "b"]
pairs = [("a", "b")]
mixed = ["a", ("a", "b")]
parents = {"city": "state"}
orders = {"size": ["S", "M"]}
features: list[Feature] = ["target", "woe"]
for columns in (names, pairs, mixed):
    cf.TargetEncoder(columns, parents=parents)
cf.TargetEncoder(frame.columns, dtype=np.float32, cv=KFold(3), smooth=np.float32(2))
cf.TargetEncoder(["a", ("a", "b"), 3], dtype=np.dtype("float32"), cv=[(array, array)], smooth=None)
cf.TargetEncoder(range(2), dtype=float, cv=np.int64(3), statistic=0.9, parents={0: 1}, unseen=0)
cf.TargetEncoder(0, random_state=np.random.RandomState(0), min_count=np.int64(2), positive="yes")
cf.WoEEncoder("all", cv=cf.Folds(np.int64(3), by=0), smooth=cf.Sigmoid(2, 1), unseen="prior")
cf.WoEEncoder(cv=cf.Past("day", timedelta(1))), cf.Past("day", np.timedelta64(1, "D"))
cf.OrdinalEncoder(order=orders), cf.OrdinalEncoder(order=names), cf.OrdinalEncoder(order={0: [1]})
cf.TableEncoder(features=features, crosses=pairs), cf.TableEncoder(features="woe", crosses=[names])
cf.TableEncoder(features=["target", "joint"], crosses=cf.TableEncoder().crosses_)
cf.rank(frame, "y", names, cv="loo", target_type="binary", parents=parents)
cf.report(polars, array, Path("r.html"), groups="g", smooth=cf.Sigmoid())
encoder.fit(frame, frame["y"], array, polars["g"]).partial_fit(rows, ["a", None], [1.0, 2.0])
encoder.fit_transform(frame, frame[["y"]], sample_weight="w", groups=names)
encoder.get_feature_names_out(frame.columns), encoder.table(("a", "b")), encoder.drift(lazy)
encoder.to_sql("t", dialect="any other")


class Mine(cf.TargetEncoder):
    def transform(self, X: Any) -> Any:
        return super().transform(X)


class Halves:
    def split(self, X: Any, y: Any = None, groups: Any = None) -> list[tuple[Any, Any]]:
        return []


assert_type(Mine(cv=Halves()).set_params(cv=3).set_fit_request(groups=False).merge(encoder), Mine)
axes: Axes = encoder.plot("a")
assert_type(encoder.plot("a", axes).figure, Figure)
assert_type(encoder.to_onnx(), onnx.ModelProto)
assert_type(encoder.encoding_.updated(frame, "y"), cf.Encoding)
assert_type(encoder.columns_, list[str | tuple[str, ...]])
assert_type(cf.WoEEncoder().information_value_, dict[str, float])
cf.load("m").inverse_transform(frame), cf.load("m").crosses_
cf.load("m").colums_  # type: ignore[attr-defined]
keys = ["a", cf.DatePart("t", "hour")]
cf.TargetEncoder(keys, n_jobs=np.int64(2), noise=np.float32(0.1)).table(cf.DatePart("t", "day"))
cf.DatePart("t", "day_of_week")  # type: ignore[arg-type]

# Neither of these returns the kind that it is given.
assert_type(cf.OneHotEncoder(sparse=True).fit(array).transform(array), Any)
assert_type(encoder.set_output(transform="pandas").transform(array), Any)
assert_type(encoder.set_output(transform="default").transform(array), NDArray[Any])
assert_type(cf.OneHotEncoder(sparse=False).transform(array), NDArray[Any])
either: cf.OneHotEncoder = cf.OneHotEncoder(sparse=True)

cf.WoeEncoder  # type: ignore[attr-defined]
encoder.colums_  # type: ignore[attr-defined]
encoder.inverse_transform(frame)  # type: ignore[attr-defined]
encoder.encoding_.fit(frame)  # type: ignore[attr-defined]
encoder.transform(array, "y")  # type: ignore[call-overload]
encoder.fit_transform(array, weights="w")  # type: ignore[call-overload]
encoder.to_tables("out", format="json")  # type: ignore[arg-type]
encoder.set_output(transform="arrow")  # type: ignore[call-overload]
cf.TargetEncoder(unseen="rarest")  # type: ignore[arg-type]
cf.FrequencyEncoder(unseen="prior")  # type: ignore[arg-type]
cf.OneHotEncoder(unseen="nan")  # type: ignore[arg-type]
cf.TargetEncoder(dtype=np.int32)  # type: ignore[arg-type]
cf.TableEncoder(features=["target", "count"])  # type: ignore[list-item]
cf.TableEncoder(crosses=["a", "b"])  # type: ignore[list-item]
cf.rank(frame, "y", cv="leave-one-out")  # type: ignore[arg-type]
cf.rank(frame, "y", target_type="classes")  # type: ignore[arg-type]
cf.report(frame, "y", "r.html", smoothing=1)  # type: ignore[call-arg]
"""


def program():
    methods = [f"cf.{name}().{m}" for name in ENCODERS for m in ("transform", "fit_transform")]
    methods += [f"{source}.transform" for source in ("cf.load('m')", "cf.Encoding.load('m')")]
    methods += [f"cf.{name}Encoder().inverse_transform" for name in ("Ordinal", "OneHot")]
    wrong = [
        f"cf.{name}({parameter}='wrong')  # type: ignore[arg-type]\n"
        for name in ENCODERS
        for parameter in WORDS.split()
        if parameter in getattr(cf, name)().get_params()
    ]
    loaded = [f"as_{name}: cf.{name} = cf.load('m')\n" for name in ENCODERS]
    return "".join([START, CALLS, *(KINDS.replace("METHOD", m) for m in methods), *wrong, *loaded])


def complaints(folder, *options, absent=""):
    """mypy's errors in the folder's programs. Those in catfold are silenced, as when installed."""
    skipped = "".join(f"[mypy-{name}.*]\nfollow_imports = skip\n" for name in absent.split())
    (folder / "mypy.ini").write_text(
        "[mypy]\nignore_missing_imports = True\nwarn_unused_ignores = True\n"
        f"follow_imports = silent\nfollow_imports_for_stubs = True\n{skipped}"
    )
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--no-error-summary", *options, "."],
        cwd=folder,
        env=os.environ | {"MYPYPATH": str(Path(cf.__file__).parents[1]), "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )
    return done.stdout + done.stderr


@pytest.mark.parametrize("absent", ["", LIBRARIES], ids=["with libraries", "without"])
@pytest.mark.parametrize("options", [[], ["--strict"]], ids=["default", "strict"])
def test_a_program(tmp_path, options, absent):
    (tmp_path / "program.py").write_text(program())
    assert complaints(tmp_path, *options, absent=absent) == ""


def test_the_examples_of_the_docs(tmp_path):
    for number, page in enumerate([ROOT / "README.md", *ROOT.glob("docs/*.md")]):
        blocks = re.findall(r"```(python|pycon)\n(.*?)```", page.read_text(), re.DOTALL)
        code = [
            text if kind == "python" else "".join(re.findall(r"(?m)^[>.]{3} (.*\n)", text))
            for kind, text in blocks
        ]
        (tmp_path / f"page{number}.py").write_text("".join(code))
    assert complaints(tmp_path, "--check-untyped-defs") == ""
