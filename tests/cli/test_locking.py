"""Real processes that change one saved encoder at the same time, or die in the middle."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import catfold as cf

# Between loading and saving, or with the new file written but not yet renamed.
SLOW = "import time, catfold.saving.file as f; f.save = lambda *x, s=f.save: (time.sleep(1), s(*x))"
STUCK = "import os, time; os.replace = lambda *_: (print(flush=True), time.sleep(600))"


def start(change, command):
    code = f"{change}; from catfold.cli.main import run; run()"
    return subprocess.Popen([sys.executable, "-c", code, *command.split()], stdout=subprocess.PIPE)


def levels():
    return sorted(cf.load("m").table("x")["level"].to_pylist())


@pytest.fixture(autouse=True)
def files(catfold):
    cf.FrequencyEncoder().fit(pd.DataFrame({"x": ["old", "z"]})).save("m")
    for name in "abcz":
        Path(f"{name}.csv").write_text(f"x\n{name}\n")
    before = set(Path().iterdir())
    yield
    assert set(Path().iterdir()) == before


def test_all_are_counted():
    commands = ["update m a.csv", "update m b.csv --save ./m", "update m c.csv", "forget m z.csv"]
    for process in [start(SLOW, command) for command in commands]:
        process.communicate(timeout=120)
        assert process.returncode == 0
    assert levels() == ["a", "b", "c", "old"]


def test_a_killed_update_leaves_the_file_and_frees_the_lock():
    before = Path("m").read_bytes()
    with start(STUCK, "update m a.csv") as stuck:
        try:
            assert stuck.stdout.readline()
            waiting = start("pass", "update m b.csv")
            with pytest.raises(subprocess.TimeoutExpired):
                waiting.wait(2)
            assert Path("m").read_bytes() == before
        finally:
            stuck.kill()
    waiting.communicate(timeout=120)
    assert levels() == ["b", "old", "z"]
