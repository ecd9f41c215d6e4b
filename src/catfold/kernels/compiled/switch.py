"""When the compiled loops are worth their start-up time.

Loading Numba takes about as long as it saves on `BREAK_EVEN` cells. A process therefore starts on
Arrow and NumPy, and changes over once its large columns add up to that.
"""

from functools import cache
from importlib import import_module
from typing import Any

BREAK_EVEN = 30_000_000
LARGE_COLUMN = 100_000  # small batches never start the load, so a service never stalls on it

_cells_seen = 0


def count(rows: int, columns: int = 1) -> None:
    """Note that columns of this length are being coded."""
    global _cells_seen
    if rows >= LARGE_COLUMN:
        _cells_seen += rows * columns


def is_on() -> bool:
    return _cells_seen >= BREAK_EVEN


def warm_up() -> None:
    """Load the compiled loops now, and use them from here on.

    Otherwise a process starts on Arrow and NumPy, and loads them once its large tables add up to
    enough work to repay the wait.

    Examples
    --------
    >>> import catfold as cf
    >>> cf.warm_up()
    """
    count(max(BREAK_EVEN, LARGE_COLUMN))
    loops("hashing")
    loops("adding")


@cache
def loops(module: str) -> Any:
    return import_module(f"catfold.kernels.compiled.{module}")
