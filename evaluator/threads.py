"""Threads that start on first use, per process, so that a server may fork after import."""

import os
import threading
from collections.abc import Awaitable, Callable
from queue import SimpleQueue
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class Pool:
    """Runs tasks on up to `size` threads. Tasks report their own results and errors.

    Unlike an executor's, the threads never delay exit, and a hand-off costs no future.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._pid = 0

    def submit(self, task: Callable[[], object]) -> None:
        with _lock:
            if self._pid != os.getpid():
                self._pid, self._threads = os.getpid(), 0
                self._idle: list[None] = []
                self._tasks: SimpleQueue[Callable[[], object]] = SimpleQueue()
            if self._idle:
                self._idle.pop()
            elif self._threads < self._size:
                self._threads += 1
                threading.Thread(target=self._work, name="evaluator-pool", daemon=True).start()
        self._tasks.put(task)

    def _work(self) -> None:
        while True:
            self._tasks.get()()
            self._idle.append(None)


_lock = threading.Lock()
_loops: dict[int, "asyncio.AbstractEventLoop"] = {}


def resolve(value: T | Awaitable[T]) -> T:
    """Wait for `value` if it is awaitable.

    One loop serves the process for its whole life, so async clients keep their connections.
    """
    if not hasattr(value, "__await__"):
        return value
    import asyncio

    async def wait() -> T:
        return await value

    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="evaluator-loop", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(wait(), _loops[os.getpid()]).result()
