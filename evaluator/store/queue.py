"""Claim jobs and record what came of them: each result exactly once."""

from collections.abc import Sequence
from typing import NamedTuple

from ..db import Transaction
from ..db.queue import Lease, Queue
from . import recording
from .results import Result
from .sessions import SNAPSHOT_COLUMNS, Snapshot

_QUEUE = Queue(
    "jobs", f"created_at, attempts, failures, poll_path, poll_deadline, session, {SNAPSHOT_COLUMNS}"
)


class Progress(NamedTuple):
    """`failures` counts those in a row. `poll_path` is set once the evaluator has the job."""

    attempts: int = 0
    failures: int = 0
    poll_path: str | None = None
    poll_deadline: int | None = None


class Job(NamedTuple):
    lease: Lease
    session: Snapshot
    created_at: int
    progress: Progress


class Wait(NamedTuple):
    """The job goes on at `due_at`."""

    progress: Progress
    due_at: int
    outcome: str
    error: str | None = None


class Step(NamedTuple):
    job: Job
    decision: Result | Wait
    duration_ms: int


def claim(tx: Transaction, count: int, lease: int, orgs: Sequence[str] | None) -> list[Job]:
    gate = "1 = 1" if orgs is None else "org IN :orgs"
    claimed = _QUEUE.claim(tx, count, lease, gate, orgs=list(orgs or ()))
    split = len(Progress._fields)
    return [
        Job(it, Snapshot.of(tuple(rest[split:])), created_at, Progress(*rest[:split]))
        for it, (created_at, *rest) in claimed
    ]


def record(tx: Transaction, steps: Sequence[Step]) -> list[Result]:
    """Apply the steps whose leases stand; another worker has taken over the rest."""
    held = _QUEUE.held(tx, [step.job.lease for step in steps])
    attempts, finished = [], []
    for job, decision, duration_ms in steps:
        if job.lease not in held:
            continue
        if isinstance(decision, Result):
            decision.duration_ms = duration_ms
            finished.append((job, decision))
            continue
        changes = {"due_at": decision.due_at, "last_error": decision.error, "leased": 0}
        _QUEUE.update(tx, job.lease, **changes, **decision.progress._asdict())
        if not (decision.outcome == "pending" and job.progress.poll_path):  # That is no attempt.
            ids = (job.session.key, job.lease.id, job.lease.fence, job.session.org)
            attempts.append((*ids, tx.now, decision.outcome, decision.error, duration_ms))
    tx.insert("attempts", "session, job, fence, org, at, outcome, detail, duration_ms", attempts)
    if finished:
        _QUEUE.remove(tx, [job.lease for job, _ in finished])
        recording.add_results(
            tx, [(it.lease.id, it.session, it.created_at, result) for it, result in finished]
        )
    return [result for _, result in finished]
