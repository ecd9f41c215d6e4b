"""Spreading work over threads. Arrow, NumPy and the hash kernels all release the GIL."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many rows a task, threads cost more in hand-overs than they save.
WORTH_A_THREAD = 40_000

_local = threading.local()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available() -> int:
    return getattr(_local, "threads", None) or _cores()


@contextmanager
def limit(n_jobs: int | None) -> Iterator[None]:
    """Cap the threads of the calls inside. None is every core; -2 is all but one."""
    before = getattr(_local, "threads", None)
    if n_jobs is not None:
        _local.threads = n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
    try:
        yield
    finally:
        _local.threads = before


def spread(task: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """`map`, in order, on threads when each task covers enough `rows`."""
    items = list(items)
    if rows < WORTH_A_THREAD or (workers := min(available(), len(items))) < 2:
        return [task(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    share = available() // workers

    def run(item: Item) -> Result:
        with limit(share):
            return task(item)

    # A pool for each call holds no threads across a fork.
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(run, items))
    finally:
        pool.shutdown(cancel_futures=True)


def over_rows(task: Callable[[slice], Result], rows: int) -> list[Result]:
    """Run `task` on consecutive ranges of rows, one for each free thread."""
    parts = min(available(), rows // (4 * WORTH_A_THREAD)) if rows >= 8 * WORTH_A_THREAD else 1
    edges = [rows * part // parts for part in range(parts + 1)]
    return spread(task, [slice(start, stop) for start, stop in pairwise(edges)], rows)
