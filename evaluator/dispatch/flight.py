"""The calls in flight, and the threads that make them."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue

from ..store.queue import Job
from ..threads import Pool
from ..wire import MAX_REQUEST_BYTES
from .delivery import Attempt, Client, Sign, attempt, attempt_of
from .hosts import Answer
from .policy import Transient
from .supervisor import Supervisor

log = logging.getLogger(__name__)

_LINGER_SECS = 0.003  # The wait for other calls in flight, so that one commit records them all.
_LOW_ROUNDS = 16  # More calls are claimed while this many rounds of them still wait.


@dataclass(eq=False, slots=True)
class Call:
    """A job's POST of `body`, or its poll. A trial is the one call that a hold lets by."""

    job: Job
    body: bytes = b""
    is_trial: bool = False
    started: float = field(default_factory=time.monotonic)
    finished: float = 0


def no_reply(cause: str) -> Attempt:
    return Attempt(Transient(cause), Sign.SILENT)


class Flight:
    """Runs up to `slots` calls at once, and the rest in turn. One thread calls the methods.

    A thread whose call went well goes straight on to the next one that waits, so that a fast
    evaluator never idles while the database commits.
    """

    def __init__(self, client: Client, slots: int) -> None:
        self.calls: set[Call] = set()
        self.waiting: deque[Call] = deque()
        self._client = client
        self._slots = slots
        self._pool = Pool(4 * slots)  # Overdue calls keep their threads for a while.
        self._finished: deque[tuple[Call, Attempt]] = deque()
        self._wake: SimpleQueue[None] = SimpleQueue()

    def add(self, call: Call) -> None:
        self.calls.add(call)
        self.waiting.append(call)

    def start_waiting(self) -> None:
        with suppress(IndexError):
            while len(self.calls) - len(self.waiting) < self._slots:
                self._start(self.waiting.popleft())

    def recall_waiting(self) -> Iterator[Call]:
        with suppress(IndexError):
            while True:
                self.calls.discard(call := self.waiting.popleft())
                yield call

    def wake(self) -> None:
        """End the wait in `finished`. It is safe in a signal handler."""
        self._wake.put(None)

    def finished(self, timeout: float) -> list[tuple[Call, Attempt]]:
        with suppress(Empty):
            self._wake.get(timeout=timeout)
            if not self.waiting and len(self._finished) < len(self.calls):
                self._wake.get(timeout=_LINGER_SECS)
        while not self._wake.empty():
            self._wake.get()
        return [self._finished.popleft() for _ in range(len(self._finished))]

    def _start(self, call: Call) -> None:
        if not self._hand_over(call):
            self._pool.submit(partial(self._run, call))

    def _hand_over(self, call: Call) -> bool:
        """Start the call's clock. If a child process takes the call, no thread need wait for it."""
        call.started = time.monotonic()
        return (
            isinstance(self._client, Supervisor)
            and call in self.calls
            and 0 < len(call.body) <= MAX_REQUEST_BYTES
            and self._client.offer(call.body, partial(self._answered, call))
        )

    def _run(self, call: Call) -> None:
        while call in self.calls:
            make = partial(attempt, self._client, call.body, call.job.progress.poll_path)
            following = self._complete(call, make)
            if following is None or self._hand_over(following):
                return
            call = following

    def _answered(self, call: Call, answer: Answer, duration_ms: int) -> None:
        if following := self._complete(call, partial(attempt_of, answer)):
            self._start(following)

    def _complete(self, call: Call, make: Callable[[], Attempt]) -> Call | None:
        """Returns the waiting call that takes its place."""
        try:
            made = make()
        except Exception as error:
            log.exception("a call failed unexpectedly")
            made = no_reply(f"the call raised {type(error).__name__}")
        call.finished, following = time.monotonic(), None
        went_well = call in self.calls and made.sign is Sign.WORKS
        if went_well:
            with suppress(IndexError):
                following = self.waiting.popleft()
        is_first = not self._finished
        self._finished.append((call, made))
        # Each wake costs a switch of threads, so it comes only when there is work for one.
        if following is None:
            if is_first or not went_well or len(self._finished) >= len(self.calls):
                self.wake()
        elif len(self.waiting) == _LOW_ROUNDS * self._slots:
            self.wake()
        return following
