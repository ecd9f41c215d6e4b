"""A built wheel and a git URL each install elsewhere, with only the required dependencies."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
JOB = """
import catfold as cf, pyarrow.csv
table = pyarrow.csv.read_csv("flights.csv")
assert cf.TargetEncoder().fit_transform(table, "late")["dest"].type == "double"
assert len(cf.load("m").transform(table[:5])) == 5
"""


@pytest.mark.engines
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_install_and_run(tmp_path, source):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    programs, package = tmp_path / "env/bin", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", ROOT)
        (package,) = tmp_path.glob("catfold-*.whl")
    run(sys.executable, "-m", "venv", "env")
    run(programs / "pip", "install", "-q", "--no-compile", package)
    (tmp_path / "flights.csv").write_bytes((ROOT / "examples/flights.csv").read_bytes())
    run(
        programs / "catfold",
        "encode",
        "flights.csv",
        "-t",
        "late",
        "-o",
        "o.parquet",
        "--save",
        "m",
    )
    run(programs / "python", "-c", JOB)
    (installed,) = tmp_path.glob("env/lib/*/site-packages/catfold")
    assert (installed / "py.typed").exists()
    assert (installed / "insight/report.html").exists()
