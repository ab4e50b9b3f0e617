"""An ordered, bounded thread map. Kernels release the GIL, so threads run them side by side."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from seqtools.errors import OptionError

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """Return `threads`, or for None the number of CPUs that this process may use."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if threads < 1:
        raise OptionError(f"threads must be 1 or more, not {threads}")
    return threads


class Workers:
    """A pool of `threads` threads. With one, everything runs in the caller's thread."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = thread_count(threads)
        self._pool = ThreadPoolExecutor(self.threads) if self.threads > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield results in order, with two items a thread in flight. A failure is raised here."""
        if self._pool is None:
            yield from map(function, items)
            return
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(function, item))
            if len(pending) >= 2 * self.threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def together(self, function: Callable[[], Result], threads: int) -> list[Result]:
        """Call `function` on `threads` threads at once. The caller's is one, to save a wake-up."""
        others = [self._pool.submit(function) for _ in range(threads - 1)] if self._pool else []
        return [function(), *(other.result() for other in others)]

    def prefetch(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield `items`, making the next one in the pool while the caller uses this one."""
        if self._pool is None:
            yield from items
            return
        iterator = iter(items)
        end: Any = object()
        upcoming = self._pool.submit(next, iterator, end)
        while (item := upcoming.result()) is not end:
            upcoming = self._pool.submit(next, iterator, end)
            yield item


def read_ahead(items: Iterable[Item], depth: int) -> Iterator[Item]:
    """Start at once to draw up to `depth` items ahead, on a thread that may block for good."""
    ready: SimpleQueue[Any] = SimpleQueue()
    room, is_unwanted = threading.Semaphore(depth), threading.Event()
    end = object()

    def draw() -> None:
        try:
            for item in items:
                ready.put(item)
                room.acquire()
                if is_unwanted.is_set():
                    return
            ready.put(end)
        except Exception as error:
            ready.put(error)

    def hand_over() -> Iterator[Item]:
        try:
            while (item := ready.get()) is not end:
                if isinstance(item, Exception):
                    raise item
                room.release()
                yield item
        finally:
            is_unwanted.set()
            room.release()

    threading.Thread(target=draw, daemon=True).start()
    return hand_over()
