"""The calls in flight, and the threads that make them."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from ..store.queue import Job
from ..threads import Pool
from .delivery import Attempt, Sign, attempt_of
from .hosts import Answer, OnAnswer
from .policy import Transient

log = logging.getLogger(__name__)

_LINGER_SECS = 0.003  # The wait for other calls in flight, so that one commit records them all.
_LOW_ROUNDS = 8  # More calls are claimed while this many rounds of them still wait.


@dataclass(eq=False, slots=True)
class Call:
    """A job's call, or with no job a probe. `reply` is what `task` returned.

    If `offer` takes the call, it brings the answer with no thread waiting, and `task` is not run.
    """

    job: Job | None
    task: Callable[[], Any] = lambda: None
    with_sample: bool = False
    is_trial: bool = False
    offer: Callable[[OnAnswer], bool] | None = None
    started: float = field(default_factory=time.monotonic)
    finished: float = 0
    reply: Any = None


def no_reply(cause: str) -> Attempt:
    return Attempt(Transient(cause), Sign.SILENT)


class Flight:
    """Runs up to `slots` jobs' calls at once, and one probe. One thread calls the methods.

    A thread whose call went well goes straight on to the next one that waits, so that a fast
    evaluator never idles while the database commits.
    """

    def __init__(self, slots: int) -> None:
        self.calls: set[Call] = set()
        self.waiting: deque[Call] = deque()
        self.is_probing = False
        self._slots = slots
        self._pool = Pool(4 * slots + 4)  # Overdue calls keep their threads for a while.
        self._finished: deque[Call] = deque()
        self._wake: SimpleQueue[None] = SimpleQueue()

    @property
    def jobs(self) -> int:
        return len(self.calls) - self.is_probing

    def add(self, call: Call) -> None:
        self.calls.add(call)
        if call.job:
            self.waiting.append(call)
        else:
            self.is_probing = True
            self._start(call)

    def start_waiting(self) -> None:
        with suppress(IndexError):
            while self.jobs - len(self.waiting) < self._slots:
                self._start(self.waiting.popleft())

    def recall_waiting(self) -> Iterator[Call]:
        with suppress(IndexError):
            while True:
                yield self.waiting.popleft()

    def remove(self, call: Call) -> bool:
        """Returns False if it was given up already."""
        if call not in self.calls:
            return False
        self.calls.remove(call)
        self.is_probing &= call.job is not None
        return True

    def wake(self) -> None:
        """Safe in a signal handler."""
        self._wake.put(None)

    def finished(self, timeout: float) -> Iterator[Call]:
        with suppress(Empty):
            self._wake.get(timeout=timeout)
            if not self.waiting and len(self._finished) < len(self.calls):
                self._wake.get(timeout=_LINGER_SECS)
        while not self._wake.empty():
            self._wake.get()
        for _ in range(len(self._finished)):
            yield self._finished.popleft()

    def _start(self, call: Call) -> None:
        call.started = time.monotonic()
        is_wanted = call in self.calls
        if not (is_wanted and call.offer and call.offer(partial(self._answered, call))):
            self._pool.submit(partial(self._run, call))

    def _run(self, call: Call) -> None:
        while (following := self._complete(call, call.task)) and not following.offer:
            call = following
            call.started = time.monotonic()
        if following:
            self._start(following)

    def _answered(self, call: Call, answer: Answer, _: int) -> None:
        if following := self._complete(call, partial(attempt_of, answer)):
            self._start(following)

    def _complete(self, call: Call, task: Callable[[], Any]) -> Call | None:
        """Returns the waiting call that takes its place."""
        try:
            call.reply = task() if call in self.calls else None
        except BaseException as error:
            log.exception("a call failed unexpectedly")
            call.reply = no_reply(f"the call raised {type(error).__name__}")
        call.finished, following = time.monotonic(), None
        went_well = call.job and call in self.calls and call.reply.sign is Sign.WORKS
        if went_well:
            with suppress(IndexError):
                following = self.waiting.popleft()
        is_first = not self._finished
        self._finished.append(call)
        # Each wake costs a switch of threads, so it comes only when there is work for one.
        if following is None:
            if is_first or not went_well or len(self._finished) >= len(self.calls):
                self.wake()
        elif len(self.waiting) == _LOW_ROUNDS * self._slots:
            self.wake()
        return following
