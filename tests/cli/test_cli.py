import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from tables import trips

import catfold as cf

pytestmark = pytest.mark.filterwarnings("default::catfold.errors.CatfoldWarning")
DATA = trips().drop(columns="kind")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        ("", {}),
        (
            "--columns city,school --features target,frequency --crosses city:shop --smooth 3 --cv "
            "4 --noise 0.1 --keep",
            {
                "columns": ["city", "school"],
                "features": ["target", "frequency"],
                "crosses": [("city", "shop")],
                "smooth": 3,
                "cv": 4,
                "noise": 0.1,
                "keep": True,
            },
        ),
        (
            "--features woe,ordinal,onehot --smooth sigmoid:5,2 --by school --positive 0 "
            "--max-levels 4",
            {
                "features": ["woe", "ordinal", "onehot"],
                "smooth": cf.Sigmoid(5, 2),
                "cv": cf.Folds(10, "school"),
                "positive": 0,
                "max_levels": 4,
            },
        ),
        (
            "--time day --delay 2 --parents city=state --crosses none --min-count 3",
            {
                "cv": cf.Past("day", 2),
                "parents": {"city": "state"},
                "crosses": None,
                "min_count": 3,
            },
        ),
        (
            "--features target --statistic 0.75 --cv none --unseen -1",
            {"features": ["target"], "statistic": 0.75, "cv": None, "unseen": -1},
        ),
    ],
)
def test_the_command_line_equals_python(catfold, suffix, flags, parameters):
    new = trips(50, seed=1).drop(columns=["late", "kind"]).replace("c1", "new")
    for name, frame in {"train": DATA, "new": new}.items():
        getattr(frame, f"to_{suffix}")(f"{name}.{suffix}", index=False)
    encoder, read = cf.TableEncoder(**parameters), getattr(pd, f"read_{suffix}")
    catfold(f"encode train.{suffix} --target late -o a.{suffix} --save m {flags}")
    pd.testing.assert_frame_equal(
        read(f"a.{suffix}"), encoder.fit_transform(DATA, "late"), check_dtype=False
    )
    catfold(f"apply m new.{suffix} -o b.{suffix}")
    pd.testing.assert_frame_equal(read(f"b.{suffix}"), encoder.transform(new), check_dtype=False)


def test_keys_are_text_and_other_cells_are_untouched(catfold):
    Path("a.csv").write_text(
        'zip,land,n,note\n007,NA,1.50,"a,""b"""\n7,NA,NA,\n7,,+3,x\n7,US,1e3,x\n'
    )
    summary = catfold("encode a.csv -o b.csv --columns zip,land --no-normalize").output
    assert (
        Path("b.csv").read_text()
        == 'zip_frequency,land_frequency,n,note\n1,2,1.50,"a,""b"""\n3,2,NA,\n3,1,+3,x\n3,1,1e3,x\n'
    )
    assert "Left alone:     n, note" in summary
    catfold("encode a.csv -o b.parquet")
    table = pq.read_table("b.parquet")
    assert table.column_names == ["zip_frequency", "land_frequency", "n", "note_frequency"]
    assert table["n"].to_pylist() == [1.5, None, 3, 1000]


def test_summaries(catfold):
    Path("a.csv").write_text("city,y\nOslo,yes\noslo,no\nRome,no\nRome,YES\n")
    Path("b.csv").write_text("city\nOslo\nRome\nRome\nLima\n")
    summary = catfold("encode a.csv -t y -o out.csv --save m").output
    assert all(
        part in summary
        for part in (
            "4 rows",
            "city (3 levels)",
            "Positive class: YES",
            "1 in city",
            "--ignore-case",
        )
    )
    assert "city 25.0%" in catfold("apply m b.csv -o out.csv").output
    assert "city (2 levels)" in catfold("encode a.csv -t y -o out.csv --ignore-case").output


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("encode a.csv -t y -o a.csv", "overwrite"),
        ("encode a.csv -t y -o ./link.csv", "overwrite"),
        ("encode a.csv -t y -o b.csv --save b.csv", "overwrite"),
        (
            "encode a.csv -t y -o b.csv",
            "'n' of 'a.csv' is nearly numeric, but has '?'. "
            "Correct those cells, or name the columns to encode with --columns",
        ),
        ("encode a.csv -t y -o b.csv --columns cty", "Did you mean 'city'"),
        ("encode a.csv -t n -o b.csv", "should hold numbers, but has '?'"),
        ("encode none.csv -o b.csv", "does not exist"),
        ("encode a.csv -o b.docx", "format"),
        ("encode a.csv -o none/b.csv", "folder"),
        ("encode a.csv -o b.csv --features target", "--target"),
        ("encode a.csv -t y -o b.csv --smooth much", "smooth='much'"),
        ("encode a.csv -t y -o b.csv --delay 8h", "--time"),
        ("apply a.csv a.csv -o b.csv", "not a catfold encoder"),
        ("apply none a.csv -o b.csv", "No such file"),
    ],
)
def test_bad_input_gets_one_message(catfold, command, message):
    content = "city,n,y\n" + "a,1,0\nb,2,1\n" * 5 + "a,?,1\n"
    Path("a.csv").write_text(content)
    Path("link.csv").symlink_to("a.csv")
    output = catfold(command, fails=True).output
    assert message in output
    assert len(output.splitlines()) == 1
    assert Path("a.csv").read_text() == content


def test_help_has_examples(catfold):
    for command in ("", "encode", "apply"):
        assert f"Examples:\n    catfold {command}" in catfold(f"{command} --help").output


def test_start_up_imports_nothing_heavy(tmp_path):
    DATA.to_csv(tmp_path / "a.csv", index=False)
    script = """
import sys
from catfold.cli.main import main
main("encode a.csv -t late -o b.csv --save m".split(), standalone_mode=False)
main("apply m a.csv -o b.parquet".split(), standalone_mode=False)
assert not {"sklearn", "scipy", "pandas", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
