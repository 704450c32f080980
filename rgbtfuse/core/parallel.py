"""One budget of cores, shared by kernels, BLAS, OpenCV and worker processes.

Kernels release the GIL and run on plain threads. Numba's own thread pool is not used: its default
layer aborts when two Python threads enter it, and it does not survive a fork.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rgbtfuse.core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_state = threading.local()


def thread_count() -> int:
    """Return the number of threads this process may use: ``RGBTFUSE_THREADS``, or one for each core."""
    if limit := os.environ.get("RGBTFUSE_THREADS"):
        if not limit.isdecimal() or int(limit) < 1:
            raise InputError(f"RGBTFUSE_THREADS must be a positive whole number, not {limit!r}.")
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_threads() -> int:
    """Return the number of threads that `map_threads` would use if it were called here."""
    return 1 if getattr(_state, "busy", False) else thread_count()


def limit_threads(count: int) -> None:
    """Hold this process's kernels, BLAS and OpenCV to `count` threads. Worker processes call it first."""
    import cv2
    from threadpoolctl import threadpool_limits

    for name in ("RGBTFUSE_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[name] = str(count)  # for libraries that are loaded later
    cv2.setNumThreads(count)
    threadpool_limits(count)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="rgbtfuse")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return ``[function(item) for item in items]``, computed on every core.

    The calling thread works too. A call made from within `function` runs serially, so the outermost
    loop gets the cores.
    """
    jobs = list(enumerate(items))
    helpers = min(free_threads(), len(jobs)) - 1
    if helpers < 1:
        return [function(item) for _, item in jobs]
    pending = iter(jobs)
    results: dict[int, Result] = {}

    def work() -> None:
        _state.busy = True
        try:
            for index, item in pending:
                results[index] = function(item)
        finally:
            _state.busy = False
            for _ in pending:  # after an error, the other threads stop at their next item
                pass

    futures = [_pool().submit(work) for _ in range(helpers)]
    try:
        work()
    finally:
        for future in futures:
            if not future.cancel():
                future.result()
    return [results[index] for index in range(len(jobs))]
