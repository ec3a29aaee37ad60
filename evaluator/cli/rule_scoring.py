"""`score` with the built-in rules, which need no supervision, on several cores."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import astuple
from itertools import cycle
from queue import SimpleQueue
from typing import Any

from ..builtin import RULES_VERSION
from ..dispatch.direct import row_of
from ..dispatch.pipes import Parent
from ..dispatch.policy import failure, result_of, too_large
from ..dispatch.process import Process
from ..scoring import RULES, Scorecard, Session
from ..store.results import Json, Result
from ..times import now
from ..trace.call_counts import CallCounts
from ..trace.events import Header
from ..wire import MAX_REQUEST_BYTES, EvalError, EvalRequest, WireError
from .command import Failure

# These hold only built-in types, so that they can cross a pipe.
Batch = list[tuple[tuple[Any, ...], bytes]]
Scored = tuple[list[Json], tuple[int, ...]]

_SESSIONS_TO_A_PROCESS = 1000  # Fewer are scored in the time that a process takes to start.
_MOST_PROCESSES = 4  # More would wait for the one that makes the requests.
_BATCH_BYTES = 512 * 1024
_BATCHES_AHEAD = 4
_SCORECARD = Scorecard(**RULES)


def useful_processes(sessions: int) -> int:
    return max(min(sessions // _SESSIONS_TO_A_PROCESS, os.cpu_count() or 1, _MOST_PROCESSES), 1)


def score_all(
    sessions: Iterable[tuple[Header, bytes]], processes: int, counts: CallCounts
) -> Iterator[Json]:
    """Each session's Evaluation row, in order."""
    batches = _batches(sessions)
    for rows, counted in _spread(batches, processes) if processes > 1 else map(_score, batches):
        counts.include(CallCounts(*counted))
        yield from rows


def count(session: Session, counts: CallCounts) -> None:
    counts.sessions += 1
    for asked in session.model_calls:
        counts.add("model", asked.error is not None)
    for call in session.tool_calls + session.stray_results:
        counts.add("tool", call.error is not None)


def _batches(sessions: Iterable[tuple[Header, bytes]]) -> Iterator[Batch]:
    batch, size = [], 0
    for header, body in sessions:
        batch.append((tuple(header), body))
        if (size := size + len(body)) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _spread(batches: Iterable[Batch], processes: int) -> Iterator[Scored]:
    """The processes take the batches in turn, so their replies can be read in that order."""
    inboxes: list[SimpleQueue[Scored | str]] = [SimpleQueue() for _ in range(processes)]
    children = {Process(_serve, (), inbox.put, inbox.put): inbox for inbox in inboxes}
    awaited: deque[SimpleQueue[Scored | str]] = deque()

    def receive() -> Scored:
        if isinstance(reply := awaited.popleft().get(), str):
            raise Failure(f"{reply}, perhaps out of memory; try --processes 1")
        return reply

    try:
        for child, batch in zip(cycle(children), batches):
            child.send(batch)
            awaited.append(children[child])
            if len(awaited) > _BATCHES_AHEAD * processes:
                yield receive()
        while awaited:
            yield receive()
    finally:
        for child in children:
            child.kill()


def _serve(parent: Parent) -> None:
    for batch in parent:
        parent.send(_score(batch))


def _score(batch: Batch) -> Scored:
    rows, counts = [], CallCounts()
    for header, body in batch:
        started = now()
        result = _result(body, counts)
        result.duration_ms = (now() - started) // 1000
        rows.append(row_of(result, Header(*header), started))
    return rows, astuple(counts)


def _result(body: bytes, counts: CallCounts) -> Result:
    try:
        session = Session(EvalRequest.from_json(body))
    except WireError as error:
        return failure(str(error), RULES_VERSION)
    count(session, counts)
    if len(body) > MAX_REQUEST_BYTES:
        return too_large(len(body))
    reply = _SCORECARD.score(session)
    if isinstance(reply, EvalError):
        return failure(reply.error, RULES_VERSION)
    return result_of(reply, RULES_VERSION)
