"""Work shared among threads, with BLAS held to one thread in each."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

from bayeslin.arrays import slices

Item = TypeVar("Item")
Result = TypeVar("Result")

# The BLAS thread count is global to the process, so one caller at a time may change it.
_blas = threading.Lock()
_held = threading.local()


def _forget_other_threads() -> None:
    global _blas
    if not getattr(_held, "count", 0):
        _blas = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def workers() -> int:
    """As many threads as BLAS may use, which honours the user's own limits."""
    counts = (library.num_threads for library in _controller().lib_controllers)
    return int(getattr(_held, "count", 0) or min(counts, default=0) or os.cpu_count() or 1)


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number of threads that this frees.

    NumPy and SciPy each bring a BLAS whose idle threads spin for a while, so a run of calls to
    both is faster on one thread than on several.
    """
    if not _blas.acquire(blocking=False):
        yield getattr(_held, "count", 0) or 1
        return
    try:
        _held.count = workers()
        with _controller().limit(limits=1):
            yield _held.count
    finally:
        _held.count = 0
        _blas.release()


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`work` on each item, in order."""
    if len(items) < 2:
        yield from map(work, items)
        return
    with serial_blas() as count:
        if count == 1:
            yield from map(work, items)
            return
        # Under OpenMP and MKL a limit holds only for the thread that set it.
        pool = ThreadPoolExecutor(count, initializer=partial(_controller().limit, limits=1))
        try:
            yield from pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)


def over_rows(work: Callable[[slice], Result], rows: int, width: int) -> list[Result]:
    """`work` on consecutive shares of the rows: one share a thread, or one in all if small."""
    if rows * width < 1_000_000:
        return [work(slice(0, rows))]
    return list(in_threads(work, list(slices(rows, -(-rows // workers())))))


def several_ahead(
    work: Callable[[Item], Result], items: Iterator[Item], threaded: bool
) -> Iterator[tuple[Item, Result]]:
    """Each item with `work` on it, in order. If `threaded`, a few more are under way meanwhile."""
    if not threaded:
        yield from ((item, work(item)) for item in items)
        return
    with ThreadPoolExecutor(count := min(workers(), 8)) as pool:
        begun = ((item, pool.submit(work, item)) for item in items)
        coming = deque(islice(begun, count))
        while coming:
            item, result = coming.popleft()
            coming.extend(islice(begun, 1))
            yield item, result.result()
