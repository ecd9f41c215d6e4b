"""Declaring a loop that Python calls."""

from collections.abc import Callable
from typing import Any

from numba import njit, types


def read_only(kind: Any) -> Any:
    """A vector's type that takes writable arrays too, so that one compilation serves both."""
    return types.Array(kind, 1, "C", readonly=True)


def entry(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile now, without the GIL, and keep the machine code on disk if there is a place."""

    def compile_loop(loop: Callable[..., Any]) -> Any:
        try:
            return njit(signature, nogil=True, cache=True, error_model="numpy")(loop)
        except RuntimeError:  # a read-only container
            return njit(signature, nogil=True, error_model="numpy")(loop)

    return compile_loop
