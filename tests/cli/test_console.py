"""A terminal that hangs up, and a console that lacks the table's letters."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from catfold.cli.main import COMMANDS

RUN = "\nfrom catfold.cli.main import run\nrun()"
# It waits inside the write, and again while it cleans up.
STALL = """
import os, time
def stall(*_):
    print(flush=True)
    while not os.path.exists("go"):
        time.sleep(0.01)
unlink = os.unlink
os.fsync = stall
os.unlink = lambda path, **_: (str(path).endswith(".part") and stall(), unlink(path))
"""
posix = pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs SIGHUP")


def stalled(folder, hangups=signal.SIG_DFL, before="", **options):
    """It reads standard input, of which it keeps a temporary copy in the folder."""

    def set_signals():  # a job in the background inherits some as ignored
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, hangups)

    process = subprocess.Popen(
        [sys.executable, "-c", STALL + before + RUN, "encode", "-", "-o", "out.csv"],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        preexec_fn=set_signals,
        **options,
    )
    process.stdin.write(b"x\na\nb\n")
    process.stdin.close()
    assert process.stdout.readline()
    assert list(folder.glob(".catfold-*.part"))
    return process


@posix
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM", "SIGQUIT"])
def test_a_hangup_leaves_nothing_even_if_it_comes_twice(tmp_path, name):
    screen, terminal = pty.openpty()
    with stalled(tmp_path, stderr=terminal) as process:
        os.close(screen)
        os.close(terminal)
        process.send_signal(getattr(signal, name))
        cleaning = process.stdout.readline()
        process.send_signal(signal.SIGHUP)
        (tmp_path / "go").touch()
        process.wait()
    assert [path.name for path in tmp_path.iterdir()] == ["go"]
    assert (cleaning, process.returncode) == (b"\n", 130)


@posix
def test_a_process_that_cannot_clean_up_still_ends(tmp_path):
    impatient = "\nimport catfold.cli.main\ncatfold.cli.main._SECONDS_TO_CLEAN_UP = 1"
    with stalled(tmp_path, before=impatient) as process:
        process.terminate()
        try:
            assert process.wait(60) == -signal.SIGALRM
        finally:
            process.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit")
def test_little_address_space_is_not_reserved_in_bulk(tmp_path):
    """A reserve that barely fits leaves no room for a thread, at a limit that differs by system."""
    script = """
import atexit, resource
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, -1))
size = lambda: int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
atexit.register(lambda: print(size()))"""
    (tmp_path / "in.csv").write_text("x\na\nb\na\na\n")
    command = [sys.executable, "-c", script + RUN, "encode", "in.csv", "-o", "-"]
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    _, *values, size = subprocess.check_output(command, cwd=tmp_path, env=variables).split()
    assert values == [b"0.75", b"0.25", b"0.75", b"0.75"]
    assert int(size) < 1 << 30


@posix
def test_nohup_keeps_working(tmp_path):
    with stalled(tmp_path, signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
        (tmp_path / "go").touch()
        assert process.wait() == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["go", "out.csv"]


def test_a_system_without_sighup():
    command = [sys.executable, "-c", "import signal; vars(signal).pop('SIGHUP', 0)" + RUN, "-h"]
    assert b"verify" in subprocess.check_output(command)


def test_a_bug_does_not_exit_as_a_difference_does():
    broken = "import catfold.saving.file as file; file.load = None"
    command = [sys.executable, "-c", broken + RUN, "verify", "m", "a.csv", "b.csv"]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 2
    assert b"Traceback" in done.stderr


# Each command, its status, and whether standard output is data.
JAPANESE = [
    ("encode 表.csv -t 遅延 -o 出力.csv --save 型", 0, False),
    ("encode 表.csv -t 遅延 -o -", 0, True),
    ("apply 型 表.csv -o 後.csv", 0, False),
    ("apply 型 表.csv", 0, True),
    ("rank 表.csv -t 遅延", 0, False),
    ("rank 表.csv -t 遅延 -o -", 0, True),
    ("report 表.csv -t 遅延 -o 頁.html", 0, False),
    ("update 型 次.csv -o 新型", 0, False),
    ("forget 新型 次.csv", 0, False),
    ("drift 型 表.csv", 0, False),
    ("export 型 --to sql", 0, True),
    ("export 型 --to tables --format csv -o 参照", 0, False),
    ("verify 型 表.csv 出力.csv", 1, False),
    ("verify 型 表.csv 後.csv -o -", 0, True),
    ("info 型", 0, False),
    ("info 型 -o -", 0, True),
    ("info 型 --json", 0, True),
    ("apply 型 無.csv", 2, False),
]


def test_every_command_on_a_cp1252_console(tmp_path):
    assert {words.split()[0] for words, _, _ in JAPANESE} == set(COMMANDS)
    cities, labels = ["東京", "大阪", "京都"], ["はい", "いいえ"]
    rows = [f"{cities[at % 3]},{labels[at % 3 == 0 or at % 7 == 0]},{at}\n" for at in range(90)]
    for name, own in (("表.csv", rows), ("次.csv", rows[:20])):
        (tmp_path / name).write_text("".join(["都市,遅延,番号\n", *own]), encoding="utf-8")
    for words, status, is_data in JAPANESE:
        done = subprocess.run(
            [sys.executable, "-m", "catfold", *words.split()],
            cwd=tmp_path,
            env=os.environ | {"PYTHONIOENCODING": "cp1252"},
            capture_output=True,
        )
        assert done.returncode == status, done.stderr
        assert b"Traceback" not in done.stderr
        if is_data:
            text = done.stdout.decode()
            assert "都市" in (str(json.loads(text)) if "--json" in words else text)
        else:
            assert rb"\u" in done.stdout + done.stderr
    assert "都市" in (tmp_path / "頁.html").read_text(encoding="utf-8")
