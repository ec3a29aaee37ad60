"""Add results, each as its session's latest.

A result carries its session's start, agent and environment, so that statistics read one index.
"""

import random
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from ..db import Row, Transaction
from ..jsontext import dumps
from ..times import HOUR
from ..trace.events import Header
from . import revisions
from .conditions import OLDER
from .results import Result
from .sessions import Snapshot, last_done

_EVALUATION_COLUMNS = (
    "id, org, latest, hour, started_at, completed_at, agent_id, environment, session, session_id,"
    " uuid, created_at, status, version, attempt_count, duration_ms, error, summary, scores,"
    " reasoning, errors"
)
_SCORE_COLUMNS = (
    "evaluation, org, latest, hour, started_at, completed_at, agent_id, environment, key, value"
)


class Finished(NamedTuple):
    """A result, with the job that it came from. It takes that job's id."""

    job_id: int
    session: Snapshot
    created_at: int
    result: Result


def new_id() -> str:
    """A result's id. `uuid4` makes a system call, and each one costs a switch of threads."""
    return str(uuid.UUID(int=random.getrandbits(128), version=4))


def add_results(tx: Transaction, finished: Sequence[Finished]) -> None:
    keys = [it.session.key for it in finished]
    # Events that came after the job was made may have changed these.
    sql = "SELECT id, agent_id, environment, started_at FROM sessions WHERE id IN :keys"
    current = {key: copied for key, *copied in tx.all(sql, keys=keys)}
    sql = "SELECT id FROM evaluations WHERE session IN :keys AND latest + 0 = 1"
    if earlier := [key for (key,) in tx.all(sql, keys=keys)]:
        tx.run("UPDATE evaluations SET latest = 0 WHERE id IN :keys", keys=earlier)
        _retire_scores(tx, {it.session.key: it.result.status for it in finished})
    evaluations: list[Row] = []
    scores: list[Row] = []
    failures: list[Row] = []
    starts = []
    for job_id, session, created_at, result in finished:
        agent_id, environment, started_at = current[session.key]
        starts.append((session.org, started_at))
        shared: Row = (job_id, session.org, 1, started_at // HOUR, started_at, tx.now)
        shared += (agent_id, environment)
        names = (session.key, session.header.session_id, new_id())
        evaluations.append((*shared, *names, created_at, *_stored(result)))
        # PostgreSQL fails a sum that underflows, so the index holds such a score as 0.
        scores += [
            (*shared, key, value if abs(value) > 1e-300 else 0.0)
            for key, value in (result.scores or {}).items()
        ]
        failures += [(job_id, key, session.org) for key in result.errors or ()]
    revisions.mark(tx, starts)
    tx.insert("evaluations", _EVALUATION_COLUMNS, evaluations)
    tx.insert("scores", _SCORE_COLUMNS, scores)
    tx.insert("failures", "evaluation, key, org", failures)


def _stored(it: Result) -> Row:
    """The last of `_EVALUATION_COLUMNS`, from `status` on."""
    documents = (it.scores, it.reasoning, it.errors or None)
    parts = [None if part is None else dumps(part) for part in documents]
    return (it.status, it.version, it.attempt_count, it.duration_ms, it.error, it.summary, *parts)


def _retire_scores(tx: Transaction, statuses: dict[int, str]) -> None:
    """New scores replace a session's last ones. A failure only marks them as older."""
    last = last_done(tx, list(statuses))
    for latest, is_done in ((0, True), (OLDER, False)):
        if ids := [it for key, it in last.items() if (statuses[key] == "done") == is_done]:
            tx.run(f"UPDATE scores SET latest = {latest} WHERE evaluation IN :ids", ids=ids)


def follow(tx: Transaction, key: int, header: Header) -> None:
    """Move a session's results with it, when late events change its start or its root."""
    copies = "agent_id = :agent, environment = :environment, started_at = :at, hour = :hour"
    for table, owned in (
        ("evaluations", "session = :key"),
        ("scores", "evaluation IN (SELECT id FROM evaluations WHERE session = :key)"),
    ):
        tx.run(
            f"UPDATE {table} SET {copies} WHERE {owned}",
            key=key,
            agent=header.agent_id,
            environment=header.environment,
            at=header.started_at,
            hour=header.started_at // HOUR,
        )
