"""Run blocks of work on threads."""

import numbers
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def worker_count(workers: int | None) -> int:
    """Check a `workers` argument. None means the cores that this process may use."""
    if workers is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(workers, numbers.Integral) or workers < 1:
        raise ValueError(f"workers must be a whole number of 1 or more, not {workers!r}")
    return int(workers)


class Pool:
    """Threads that last for one `with` block, so that none is left for a forked child to wait on."""

    def __init__(self, workers: int | None) -> None:
        self.workers = worker_count(workers)
        self._executor = ThreadPoolExecutor(self.workers, thread_name_prefix="denoise")

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # After Ctrl-C, do not wait for a thread that is still compiling.
        self._executor.shutdown(wait=error_type is None, cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self._executor.map(function, items))


def map_blocks(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None
) -> list[Result]:
    """Map a function that calls BLAS over threads, which would otherwise each start a pool of BLAS's own."""
    with threadpool_limits(1, "blas"), Pool(workers) as pool:
        return pool.map(function, items)
