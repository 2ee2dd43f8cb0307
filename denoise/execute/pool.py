"""Run tasks on threads."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice, zip_longest
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from denoise.notices import check_number

Item = TypeVar("Item")
Result = TypeVar("Result")
_LOOKAHEAD = 20
"""For each thread, how many blocked tasks may be passed over. What is done early takes memory for longer."""
_IS_DONE = attrgetter("done")


def worker_count(workers: int | None) -> int:
    """Check a `workers` argument. None means the cores that this process may use."""
    if workers is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    check_number("workers", workers, 1, whole=True)
    return int(workers)


@dataclass(eq=False)
class Task:
    """Work that must wait for the tasks that it `needs`."""

    work: Callable[[], Any]
    needs: list["Task"]
    share: float = 0.0
    done: bool = False
    result: Any = None


class Pool:
    """Threads that last for one `with` block, so that none is left for a forked child to wait on."""

    def __init__(self, workers: int | None) -> None:
        # More threads than cores would only queue for them, each with its own memory.
        self.workers = min(worker_count(workers), worker_count(None))
        _keep_freed_memory()
        self._executor = ThreadPoolExecutor(self.workers, thread_name_prefix="denoise")

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # After Ctrl-C, do not wait for a thread that is still compiling.
        self._executor.shutdown(wait=error_type is None, cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        tasks = [Task(partial(function, item), []) for item in items]
        self._share(_Queue(iter(tasks), 1), min(self.workers, len(tasks)), lambda done: None)
        return [task.result for task in tasks]

    def run(self, tasks: Iterator[Task], progress: Callable[[float], None]) -> None:
        """Run tasks nearly in order, each once those that it needs are done, and report the shares done."""
        self._share(_Queue(tasks, _LOOKAHEAD * self.workers), self.workers, progress)

    def _share(self, queue: "_Queue", threads: int, progress: Callable[[float], None]) -> None:
        # The allocator keeps a heap for each thread. The caller's is in use already, so it works too.
        others = [self._executor.submit(queue.work) for _ in range(threads - 1)]
        queue.work(progress)
        for other in others:
            other.result()
        if others and queue.done:
            progress(queue.done)


class _Queue:
    """Threads help themselves. One that handed out the tasks would have to fight them for a core."""

    def __init__(self, tasks: Iterator[Task], length: int) -> None:
        self.done = 0.0
        self._tasks, self._length, self._lock = tasks, length, threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._waiting: list[Task] = []

    def work(self, progress: Callable[[float], None] = lambda done: None) -> None:
        try:
            while task := self._take():
                task.result = task.work()
                # These hold on to the task's inputs. Freeing those would keep others waiting for the queue.
                del task.work, task.needs
                with self._lock:
                    task.done = True
                    self.done += task.share
                    self._changed.notify_all()
                del task
                progress(self.done)
        finally:  # After an error, the others must not wait for this thread's task.
            with self._lock:
                self._tasks, self._waiting = iter(()), []
                self._changed.notify_all()

    def _take(self) -> Task | None:
        with self._lock:
            while True:
                for index, task in enumerate(self._waiting):
                    if all(map(_IS_DONE, task.needs)):
                        return self._waiting.pop(index)
                if more := list(islice(self._tasks, self._length - len(self._waiting))):
                    self._waiting += more
                elif self._waiting:
                    self._changed.wait()
                else:
                    return None


@cache
def _keep_freed_memory() -> None:
    """Free one untouched block, as large as glibc takes note of.

    It keeps twice that much freed memory, which it would otherwise hand back and fault in again for each
    tile.
    """
    np.empty(2**25 - 2**16, np.uint8)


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
