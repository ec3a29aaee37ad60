"""Side tasks that run every so often, and outlive their own failures."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..db import DatabaseError

log = logging.getLogger(__name__)

_RETRY_SECS = 60


class Task(NamedTuple):
    """A slow task runs less often, so that it takes at most `most_of_the_time`."""

    name: str
    every_secs: float
    run: Callable[[], object]
    last_run: Callable[[], object] | None = None
    """What `Periodic.finish` calls in place of `run`."""
    most_of_the_time: float = 1


class Periodic:
    """Within a `with` block, each task runs on a thread of its own: at once, and then at its pace.

    Leaving the block waits for none of them, so a task must be safe to cut short.
    """

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = tasks
        self._stopped = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=(task,), name=task.name, daemon=True)
            for task in tasks
        ]

    def __enter__(self) -> "Periodic":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()

    def finish(self) -> list[str]:
        """Wait for the runs under way, and run each task once more. Names those that then fail."""
        self._stopped.set()
        for thread in self._threads:
            thread.join()
        last = (task._replace(run=task.last_run or task.run) for task in self._tasks)
        return [task.name for task in last if not _attempt(task)]

    def _repeat(self, task: Task) -> None:
        while True:
            started = time.monotonic()
            if _attempt(task):
                rest = (time.monotonic() - started) * (1 / task.most_of_the_time - 1)
                pause = max(task.every_secs, rest)
            else:
                pause = min(task.every_secs, _RETRY_SECS)
            if self._stopped.wait(pause):
                return


def _attempt(task: Task) -> bool:
    try:
        task.run()
    except Exception as error:
        log.error("%s failed: %s", task.name, error, exc_info=not isinstance(error, DatabaseError))
        return False
    return True
