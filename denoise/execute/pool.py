"""Run tasks on threads."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from copy import copy
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from denoise.options import check_number

Item = TypeVar("Item")
Result = TypeVar("Result")
_LOOKAHEAD = 24
"""How many blocked tasks a thread may pass over. Results that come early take memory for longer."""


def worker_count(workers: int | None) -> int:
    """Check a `workers` argument. None means the cores that this process may use."""
    if workers is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    check_number("workers", workers, 1, whole=True)
    return int(workers)


@dataclass(eq=False)
class Task:
    """Work that reads the results of other tasks."""

    work: Callable[[], Any]
    needs: list["Task"]
    share: float = 0.0
    done: bool = False
    result: Any = None

    def finish(self, result: Any) -> None:
        self.result, self.done = result, True
        del self.work, self.needs  # They hold on to the other tasks' results.


class Pool:
    """Threads that last for one `with` block, so that none is left for a forked child to wait on."""

    def __init__(self, workers: int | None) -> None:
        # More threads than cores would only queue for them, each with its own memory.
        self.workers = min(worker_count(workers), worker_count(None))
        self._executor = ThreadPoolExecutor(self.workers, thread_name_prefix="denoise")

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # After Ctrl-C, do not wait for a thread that is still compiling.
        self._executor.shutdown(wait=error_type is None, cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self._executor.map(function, items))

    def run(self, tasks: Iterator[Task], progress: Callable[[float], None]) -> None:
        """Run tasks nearly in order, each once those that it needs are done, and report the shares done."""
        waiting: list[Task] = []
        running: dict[Future[Any], Task] = {}
        done = 0.0
        while True:
            waiting += islice(tasks, _LOOKAHEAD + 2 * self.workers - len(waiting))
            ready = (task for task in waiting if all(need.done for need in task.needs))
            # One more than there are threads, so that none waits for this one.
            for task in list(islice(ready, self.workers + 1 - len(running))):
                waiting.remove(task)
                running[self._executor.submit(task.work)] = task
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task = running.pop(future)
                # The allocator keeps a heap for each thread. Copied into one, results reuse the same memory.
                task.finish(copy(future.result()))
                done += task.share
                progress(done)


def side_by_side(chains: Iterator[Iterator[Task]], count: int) -> Iterator[Task]:
    """The tasks of all chains, taken in turn from `count` of them at a time."""
    while some := list(islice(chains, count)):
        yield from (task for turn in zip_longest(*some) for task in turn if task)


def map_with_blas(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None
) -> list[Result]:
    """Map a function that calls BLAS over threads, which would otherwise each start a pool of BLAS's own."""
    with threadpool_limits(1, "blas"), Pool(workers) as pool:
        return pool.map(function, items)
