"""Evaluate sessions with no store: the dispatcher's rules, with little of its patience."""

import heapq
import random
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue

from ..settings import Settings
from ..store.queue import Progress
from ..store.results import Json, Result
from ..times import SECOND, now
from ..trace.events import Header
from ..web.errors import Interrupted, TransportError
from ..wire import MAX_REQUEST_BYTES, EvaluatorConfig
from .delivery import probe
from .hosts import Answer
from .policy import Outcome, Transient, classify, decide, too_large
from .supervisor import Supervisor

_ATTEMPTS = 3  # For a reply that asks to be tried again. Nothing else gets a second one.
# Calls queue behind the running ones, so that the evaluator never waits for this process.
_AHEAD, _AHEAD_BYTES = 128, 1024 * 1024


@dataclass(eq=False, slots=True)
class _Task:
    position: int
    header: Header
    body: bytes
    progress: Progress = field(default_factory=Progress)
    created_at: int = field(default_factory=now)


def evaluate_all(
    client: Supervisor, sessions: Iterable[tuple[Header, bytes]], workers: int, settings: Settings
) -> Iterator[tuple[int, Json]]:
    """Each session's position and Evaluation row, as it finishes. Pending jobs wait together."""
    config = probe(client).config or EvaluatorConfig()
    once = replace(settings, max_attempts=1, polling_interval_secs=1)
    patient = replace(once, max_attempts=_ATTEMPTS)
    answers: SimpleQueue[tuple[_Task, Answer | Result, int]] = SimpleQueue()
    unsent = (_Task(position, *session) for position, session in enumerate(sessions))
    later: list[tuple[int, int, _Task]] = []
    suspects: deque[_Task] = deque()  # Interrupted calls. Only the first is in flight.
    sent = sent_bytes = 0
    ids = random.Random()  # uuid4 makes a system call, and each one costs a switch of threads.

    def send(task: _Task) -> None:
        def on_answer(answer: Answer | Result, duration_ms: int) -> None:
            answers.put((task, answer, duration_ms))

        if task.progress.poll_path:
            client.submit("GET", task.progress.poll_path, b"", on_answer)
        elif len(task.body) > MAX_REQUEST_BYTES:
            on_answer(too_large(len(task.body)), 0)
        else:
            client.submit("POST", "/evaluate", task.body, on_answer)

    def has_room() -> bool:
        return sent <= workers or (sent < workers + _AHEAD and sent_bytes < _AHEAD_BYTES)

    while True:
        is_caught_up = answers.empty()  # Sending in bursts saves switches too.
        while is_caught_up and has_room():
            task = heapq.heappop(later)[2] if later and later[0][0] <= now() else next(unsent, None)
            if task is None:
                break
            sent, sent_bytes = sent + 1, sent_bytes + len(task.body)
            send(task)
        if not sent and not later:
            return
        try:
            wait = max(later[0][0] - now(), 0) / SECOND if later and has_room() else None
            task, answer, duration_ms = answers.get(timeout=wait)
        except Empty:
            continue
        if suspects and task is suspects[0]:
            suspects.popleft()
            if suspects:
                send(suspects[0])
        if isinstance(answer, Interrupted):
            suspects.append(task)
            if len(suspects) == 1:
                send(task)
            continue
        sent, sent_bytes = sent - 1, sent_bytes - len(task.body)
        outcome = _outcome(answer, task.progress.poll_path)
        rules = patient if isinstance(outcome, Transient) and outcome.partial else once
        decision = decide(task.progress, outcome, now(), rules, config, 0)
        if not isinstance(decision, Result) and decision.partial:  # There is no following up here.
            decision = decision.partial
        if isinstance(decision, Result):
            decision.duration_ms = duration_ms
            row_id = str(uuid.UUID(int=ids.getrandbits(128), version=4))
            row = decision.row(row_id, *task.header[:3], task.created_at, now())
            yield task.position, row
        else:
            task.progress = decision.progress
            heapq.heappush(later, (decision.due_at, task.position, task))


def _outcome(answer: Answer | Result, poll_path: str | None) -> Outcome:
    if isinstance(answer, TransportError):
        return Transient(str(answer))
    return answer if isinstance(answer, Result) else classify(answer, poll_path)
