"""Run tasks on local cores or on a Dask cluster: both are executors."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from tokmill.core import machine
from tokmill.core.errors import TokmillError
from tokmill.core.progress import Progress
from tokmill.core.work import cluster
from tokmill.core.work.process import Worker

S = TypeVar("S")
T = TypeVar("T")

_this_thread = threading.local()


def on_spare_cores(function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """Like `map`. Within a task that has this machine to itself, it uses all cores."""
    return (
        in_threads(function, items)
        if getattr(_this_thread, "alone", False)
        else map(function, items)
    )


def in_background(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """On a thread of its own, for work that mostly runs without the GIL."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future


def in_threads(function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """Like `map`, on all cores. It reads only a few items ahead, and in the caller's thread."""
    workers = machine.workers()
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def run_tasks(
    function: Callable[..., T],
    calls: Sequence[tuple[Any, ...]],
    *,
    label: str,
    shared: Path,
    holds_gil: bool,
    progress: Progress,
) -> list[T]:
    """`function(*call)` for each call, in order. Every worker must see the folder `shared`.

    Local work runs on threads, or in processes if it `holds_gil`. When several calls fail,
    the error is that of the first, however many workers there are.
    """
    if not calls:
        return []
    with (
        _executor(len(calls), shared, holds_gil) as (executor, width),
        progress(label, len(calls)) as advance,
    ):
        results: dict[int, T] = {}
        errors: dict[int, BaseException] = {}
        running: dict[Future[T], int] = {}
        waiting = enumerate(calls)
        try:
            while len(results) < len(calls):
                if not errors:
                    for index, call in islice(waiting, width - len(running)):
                        running[executor.submit(function, *call)] = index
                elif min(errors) < min(running.values(), default=len(calls)):
                    raise errors[min(errors)]
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    if error := future.exception():
                        errors[running.pop(future)] = error
                    else:
                        results[running.pop(future)] = future.result()
                        advance(1)
        except BrokenExecutor:
            raise TokmillError(
                f"{label}: a worker died, perhaps for lack of memory; "
                "run again with a lower TOKMILL_WORKERS (finished shards are kept)"
            ) from None
    return [results[index] for index in range(len(calls))]


class _Local(ThreadPoolExecutor):
    """With `in_processes`, each thread hands its calls on to a process of its own."""

    def __init__(self, threads: int, *, in_processes: bool, alone: bool) -> None:
        super().__init__(threads, "", setattr, (_this_thread, "alone", alone))
        self.workers = [Worker() for _ in range(threads * in_processes)]
        self.idle = list(self.workers)

    def submit(self, function: Callable[..., T], /, *arguments: Any) -> Future[T]:  # type: ignore[override]
        if self.workers:
            return super().submit(self._in_worker, function, *arguments)
        return super().submit(function, *arguments)

    def _in_worker(self, function: Callable[..., T], *arguments: Any) -> T:
        worker = self.idle.pop()
        try:
            return worker.call(function, *arguments)
        finally:
            self.idle.append(worker)


@contextmanager
def _executor(calls: int, shared: Path, holds_gil: bool) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many calls to keep in flight on it."""
    workers = min(machine.workers(), calls)
    if address := os.environ.get("TOKMILL_SCHEDULER"):
        with cluster.executor(address, shared) as (executor, workers):
            yield executor, 2 * workers
        return
    alone = calls == 1 < machine.workers()
    local = _Local(workers, in_processes=holds_gil and workers > 1, alone=alone)
    try:
        yield local, 2 * workers
    finally:
        local.shutdown(wait=False, cancel_futures=True)
        for worker in local.workers:
            worker.end()
