"""`score` with the built-in rules, which need no supervision, on several cores."""

import gc
import logging
import os
import signal
import threading
import uuid
from collections import deque
from collections.abc import Iterable, Iterator

from ..builtin import RULES_VERSION
from ..dispatch.policy import failure, result_of, too_large
from ..scoring import RULES, Scorecard, Session
from ..store.results import Json, Result
from ..times import now
from ..trace.events import Header
from ..trace.tally import Tally
from ..wire import MAX_REQUEST_BYTES, EvalError, EvalRequest, WireError
from . import terminal
from .command import Failure

Batch = list[tuple[Header, bytes]]

_SESSIONS_TO_A_PROCESS = 1000  # Fewer are scored in the time that a process takes to start.
_MOST_PROCESSES = 4  # More would wait for the one that makes the requests.
_BATCH_BYTES = 512 * 1024
_SCORECARD = Scorecard(**RULES)


def useful_processes(sessions: int) -> int:
    return max(min(sessions // _SESSIONS_TO_A_PROCESS, os.cpu_count() or 1, _MOST_PROCESSES), 1)


def score_all(
    sessions: Iterable[tuple[Header, bytes]], processes: int, tally: Tally
) -> Iterator[Json]:
    """Each session's Evaluation row, in order."""
    batches = _batches(sessions)
    for rows, counted in _spread(batches, processes) if processes > 1 else map(_score, batches):
        tally.include(counted)
        yield from rows


def count(session: Session, tally: Tally) -> None:
    tally.sessions += 1
    for asked in session.model_calls:
        tally.add("model", asked.error is not None)
    for call in session.tool_calls + session.stray_results:
        tally.add("tool", call.error is not None)


def _batches(sessions: Iterable[tuple[Header, bytes]]) -> Iterator[Batch]:
    batch, size = [], 0
    for header, body in sessions:
        batch.append((header, body))
        if (size := size + len(body)) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _spread(batches: Iterable[Batch], processes: int) -> Iterator[tuple[list[Json], Tally]]:
    # These take longer to import than a small input takes to score.
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    sent: deque[Future[tuple[list[Json], Tally]]] = deque()
    try:
        with ProcessPoolExecutor(processes, get_context("spawn"), _prepare_process) as pool:
            for batch in batches:
                sent.append(pool.submit(_score, batch))
                if len(sent) > 8 * processes:
                    yield sent.popleft().result()
            yield from (future.result() for future in sent)
    except BrokenExecutor:
        raise Failure("a scoring process died, perhaps out of memory; try --processes 1") from None


def _prepare_process() -> None:
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.set_threshold(50_000)  # As in the parent: parsed JSON is many objects and no cycles.
    terminal.prepare()
    logging.basicConfig(handlers=[terminal.LogHandler()], level=logging.WARNING)


def _score(batch: Batch) -> tuple[list[Json], Tally]:
    rows, tally = [], Tally()
    for header, body in batch:
        started = now()
        result = _result(body, tally)
        result.duration_ms = ((finished := now()) - started) // 1000
        rows.append(result.row(str(uuid.uuid4()), *header[:3], started, finished))
    return rows, tally


def _result(body: bytes, tally: Tally) -> Result:
    try:
        session = Session(EvalRequest.from_json(body))
    except WireError as error:
        return failure(str(error), RULES_VERSION)
    count(session, tally)
    if len(body) > MAX_REQUEST_BYTES:
        return too_large(len(body))
    reply = _SCORECARD.score(session)
    if isinstance(reply, EvalError):
        return failure(reply.error, RULES_VERSION)
    return result_of(reply, RULES_VERSION)
