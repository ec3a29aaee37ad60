"""Threads that start on first use, per process, so that a server may fork after import."""

import logging
import os
import threading
from collections.abc import Awaitable, Callable
from queue import SimpleQueue
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import asyncio

log = logging.getLogger(__name__)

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
                self._idle: list[None] = []  # A list is a count that threads can add to safely.
                self._tasks: SimpleQueue[Callable[[], object]] = SimpleQueue()
            if self._idle:
                self._idle.pop()
            elif self._threads < self._size:
                self._threads += 1
                threading.Thread(target=self._work, name="evaluator-pool", daemon=True).start()
        self._tasks.put(task)

    def _work(self) -> None:
        while True:
            _survive(self._tasks.get())
            self._idle.append(None)


_lock = threading.Lock()
# The key is a process id and a depth, since a loop does not survive a fork.
_loops: dict[tuple[int, int], "asyncio.AbstractEventLoop"] = {}
_this_thread = threading.local()


def resolve(value: T | Awaitable[T]) -> T:
    """Wait for `value` if it is awaitable.

    One loop serves the process for its whole life, so async clients keep their connections. Code
    on that loop cannot wait for the loop itself, so it gets a second one, and so on.
    """
    if not hasattr(value, "__await__"):
        return value
    import asyncio

    async def wait() -> T:
        return await value

    depth = getattr(_this_thread, "depth", 0)
    with _lock:
        loop = _loops.get((os.getpid(), depth))
        if loop is None:
            loop = _loops[os.getpid(), depth] = asyncio.new_event_loop()
            threading.Thread(
                target=_run_loop, args=(loop, depth), name="evaluator-loop", daemon=True
            ).start()
    return asyncio.run_coroutine_threadsafe(wait(), loop).result()


def is_ctrl_c(error: BaseException) -> bool:
    """Signals reach only the main thread. Anything else that a user's code raises is its fault."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    return on_main_thread and isinstance(error, KeyboardInterrupt)


def contained(error: BaseException) -> BaseException:
    """What to raise for a handler's `error`, so that a `sys.exit` there stops no server."""
    if isinstance(error, Exception) or is_ctrl_c(error):
        return error
    return RuntimeError(f"the handler raised {type(error).__name__}")


def _run_loop(loop: "asyncio.AbstractEventLoop", depth: int) -> None:
    _this_thread.depth = depth + 1
    while not loop.is_closed():
        _survive(loop.run_forever)  # A `sys.exit` in any task ends `run_forever`.


def _survive(task: Callable[[], object]) -> None:
    try:
        task()
    except BaseException:
        log.exception("a background task failed")
