"""Timing, peak memory and Markdown tables."""

import subprocess
import sys
import time
from pathlib import Path


def seconds(call, budget=1.0, most=200):
    """The best of as many runs as fit in `budget` seconds; one run if it takes longer."""
    times = []
    while not times or (sum(times) < budget and len(times) < most):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def extra_megabytes(call):
    """How far `call` raises this process's resident memory, at its peak. Linux only."""

    def read(field):
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024

    Path("/proc/self/clear_refs").write_text("5")
    before = read("VmRSS:")
    call()
    return read("VmHWM:") - before


def command(*arguments):
    """The seconds and peak megabytes of one `catfold` command, from process start."""
    script = (
        "import atexit, pathlib; from catfold.cli.main import run; "
        "atexit.register(lambda: print(pathlib.Path('/proc/self/status').read_text())); run()"
    )
    start = time.perf_counter()
    output = python("-c", script, *arguments)
    return time.perf_counter() - start, int(output.split("VmHWM:")[1].split()[0]) / 1024


def python(*arguments):
    words = [sys.executable, *map(str, arguments)]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def duration(value):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= size or unit == "µs":
            return f"{value / size:.3g} {unit}"
    return None


def heading(*names):
    print("\n| " + " | ".join(names) + " |\n|" + "---|" * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
