"""Evaluate sessions with no store: the dispatcher's rules, with little of its patience."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from queue import Empty, SimpleQueue

from ..settings import Settings
from ..store.queue import Progress
from ..store.recording import new_id
from ..store.results import Json, Result
from ..times import SECOND, now
from ..trace.events import Header
from ..web.errors import Interrupted, TransportError
from ..wire import MAX_REQUEST_BYTES, EvaluatorConfig
from .delivery import probe
from .hosts import Answer
from .policy import Outcome, Transient, classify, decide, too_large
from .supervisor import Supervisor

_ATTEMPTS = 3  # A reply that asks to be tried again gets this many. Nothing else gets a second.
# Calls queue behind the running ones, so that the evaluator never waits for this process.
_AHEAD, _AHEAD_BYTES = 128, 1024 * 1024


@dataclass(order=True, slots=True)
class _Task:
    """Tasks sort by when they are due. No two have the same position."""

    due_at: int
    position: int
    header: Header
    body: bytes
    progress: Progress = field(default_factory=Progress)
    created_at: int = field(default_factory=now)


def row_of(result: Result, header: Header, created_at: int) -> Json:
    """The Evaluation row of a result that has just come."""
    names = header.session_id, header.agent_id, header.environment
    return result.row(new_id(), *names, created_at, now())


class DirectRun:
    """Iterate for each session's position and row, as it finishes. Pending jobs wait together."""

    def __init__(
        self,
        client: Supervisor,
        sessions: Iterable[tuple[Header, bytes]],
        at_once: int,
        settings: Settings,
    ) -> None:
        self._client = client
        self._at_once = at_once
        self._config = probe(client).config or EvaluatorConfig()
        self._once = replace(settings, max_attempts=1, polling_interval_secs=1)
        self._patient = replace(self._once, max_attempts=_ATTEMPTS)
        self._unsent = (_Task(0, position, *session) for position, session in enumerate(sessions))
        self._later: list[_Task] = []
        self._interrupted: deque[_Task] = deque()  # Only the first of these is in flight.
        self._answers: SimpleQueue[tuple[_Task, Answer | Result, int]] = SimpleQueue()
        self._sent = self._sent_bytes = 0

    def __iter__(self) -> Iterator[tuple[int, Json]]:
        while True:
            if self._answers.empty():  # Sending in bursts saves switches of threads.
                self._fill()
            if not (self._sent or self._later):
                return
            try:
                task, answer, duration_ms = self._answers.get(timeout=self._secs_until_due())
            except Empty:
                continue
            if not self._goes_again(task, answer) and (result := self._decide(task, answer)):
                result.duration_ms = duration_ms
                yield task.position, row_of(result, task.header, task.created_at)

    def _has_room(self) -> bool:
        ahead = self._sent - self._at_once
        return ahead <= 0 or (ahead < _AHEAD and self._sent_bytes < _AHEAD_BYTES)

    def _secs_until_due(self) -> float | None:
        if self._later and self._has_room():
            return max(self._later[0].due_at - now(), 0) / SECOND
        return None

    def _fill(self) -> None:
        while self._has_room():
            is_due = self._later and self._later[0].due_at <= now()
            if not (task := heapq.heappop(self._later) if is_due else next(self._unsent, None)):
                return
            self._sent += 1
            self._sent_bytes += len(task.body)
            self._send(task)

    def _send(self, task: _Task) -> None:
        on_answer = partial(self._answered, task)
        if task.progress.poll_path:
            self._client.submit("GET", task.progress.poll_path, b"", on_answer)
        elif len(task.body) > MAX_REQUEST_BYTES:
            on_answer(too_large(len(task.body)), 0)
        else:
            self._client.submit("POST", "/evaluate", task.body, on_answer)

    def _answered(self, task: _Task, answer: Answer | Result, duration_ms: int) -> None:
        self._answers.put((task, answer, duration_ms))

    def _goes_again(self, task: _Task, answer: Answer | Result) -> bool:
        """Interrupted calls are sent again one at a time, since each gets a process to itself."""
        line = self._interrupted
        if line and task is line[0]:
            line.popleft()
            if line:
                self._send(line[0])
        if not isinstance(answer, Interrupted):
            return False
        line.append(task)
        if len(line) == 1:
            self._send(task)
        return True

    def _decide(self, task: _Task, answer: Answer | Result) -> Result | None:
        """Returns the result, or keeps the task for later."""
        self._sent -= 1
        self._sent_bytes -= len(task.body)
        outcome = _outcome(answer, task.progress.poll_path)
        rules = self._patient if isinstance(outcome, Transient) and outcome.partial else self._once
        decision = decide(task.progress, outcome, now(), rules, self._config, 0)
        if isinstance(decision, Result):
            return decision
        if not decision.partial:  # With no store, the scores that are missing are not followed up.
            task.progress, task.due_at = decision.progress, decision.due_at
            heapq.heappush(self._later, task)
        return decision.partial


def _outcome(answer: Answer | Result, poll_path: str | None) -> Outcome:
    if isinstance(answer, TransportError):
        return Transient(str(answer))
    return answer if isinstance(answer, Result) else classify(answer, poll_path)
