"""When the compiled loops are worth their start-up time.

Loading Numba takes about as long as it saves on `BREAK_EVEN` cells. A process therefore starts on
Arrow and NumPy, and changes over once its large columns add up to that. Where Numba cannot
be loaded, it never does.
"""

from functools import cache
from importlib import import_module
from typing import Any

from catfold.kernels import machine

BREAK_EVEN = 30_000_000
LARGE_COLUMN = 100_000  # small batches never start the load, so a service never stalls on it
# LLVM and the BLAS that Numba loads end the process when they run short, so these are generous.
LEAST_MEMORY, LEAST_ADDRESS_SPACE = 1 << 29, 1 << 32

_cells_seen = 0


def count(rows: int, columns: int = 1) -> None:
    """Note that columns of this length are being coded."""
    global _cells_seen
    if rows >= LARGE_COLUMN:
        _cells_seen += rows * columns


def is_on() -> bool:
    return _cells_seen >= BREAK_EVEN and _load()


def warm_up() -> None:
    """Load the compiled loops now, and use them from here on.

    Otherwise a process starts on Arrow and NumPy, and loads them once its large tables add up to
    enough work to repay the wait. Where Numba cannot be loaded, it stays on them, with the same
    results.

    Examples
    --------
    >>> import catfold as cf
    >>> cf.warm_up()
    """
    count(max(BREAK_EVEN, LARGE_COLUMN))
    _load()


@cache
def _load() -> bool:
    if machine.memory_bytes() < LEAST_MEMORY or machine.spare_address_space() < LEAST_ADDRESS_SPACE:
        return False
    try:
        loops("hashing")
        loops("adding")
        loops("sweeping")
    except Exception:  # a broken or mismatched install can raise anything
        return False
    return True


@cache
def loops(module: str) -> Any:
    return import_module(f"catfold.kernels.compiled.{module}")
