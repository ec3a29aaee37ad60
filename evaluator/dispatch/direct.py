"""Evaluate sessions with no store: the dispatcher's rules, without its retries."""

import heapq
import uuid
from collections.abc import Iterable, Iterator
from functools import partial
from queue import Empty, SimpleQueue

from ..settings import Settings
from ..store.queue import Progress
from ..store.results import Json, Result
from ..threads import Pool
from ..times import SECOND, now
from ..trace.events import Header
from ..wire import EvaluatorConfig
from .delivery import Client, deliver, probe
from .policy import Outcome, Transient, Undelivered, decide

_Task = tuple[int, Header, Progress, int]  # Its number, session, progress and time of creation.


def evaluate_all(
    client: Client, sessions: Iterable[tuple[Header, bytes]], workers: int, settings: Settings
) -> Iterator[tuple[int, Json]]:
    """Each session's position and Evaluation row, as it finishes. Pending jobs wait together."""
    config = probe(client).config or EvaluatorConfig()
    pool = Pool(workers)
    replies: SimpleQueue[tuple[_Task, Outcome, int]] = SimpleQueue()
    unsent = enumerate(sessions)
    polls: list[tuple[int, _Task]] = []
    running = 0

    def call(task: _Task, body: bytes) -> None:
        started = now()
        try:
            outcome = deliver(client, body, task[2].poll_path)
        except SystemExit:
            outcome = Transient("the handler called sys.exit")
        replies.put((task, outcome, (now() - started) // 1000))

    while True:
        while running < workers:
            if polls and polls[0][0] <= now():
                task, body = heapq.heappop(polls)[1], b""
            elif following := next(unsent, None):
                number, (header, body) = following
                task = (number, header, Progress(), now())
            else:
                break
            running += 1
            if workers == 1:
                call(task, body)
            else:
                pool.submit(partial(call, task, body))
        if not running and not polls:
            return
        try:
            idle = polls and running < workers
            wait = max(polls[0][0] - now(), 0) / SECOND if idle else None
            (number, header, progress, created_at), outcome, duration_ms = replies.get(timeout=wait)
        except Empty:
            continue
        running -= 1
        if isinstance(outcome, Undelivered):
            outcome = Transient(outcome.cause)
        decision = decide(progress, outcome, now(), settings, config, 0)
        if isinstance(decision, Result):
            decision.duration_ms = duration_ms
            yield number, decision.row(str(uuid.uuid4()), *header[:3], created_at, now())
        else:
            heapq.heappush(
                polls, (decision.due_at, (number, header, decision.progress, created_at))
            )
