"""Claim jobs and record what came of them: each result exactly once."""

from collections.abc import Sequence
from typing import NamedTuple

from ..db import Row, Transaction
from ..db.queue import Lease, Queue
from . import recording
from .distinct import distinct
from .lanes import BACKFILL
from .recording import Finished
from .results import Result
from .sessions import SNAPSHOT_COLUMNS, Snapshot


class Progress(NamedTuple):
    """`failures` counts those in a row. `poll_path` is set once the evaluator has the job.

    A job is sent `alone` after it was in flight, with others, when the evaluator died. One with
    `follow_up_until` only seeks the scores that an earlier result lacks.
    """

    attempts: int = 0
    failures: int = 0
    poll_path: str | None = None
    poll_deadline: int | None = None
    alone: int = 0
    follow_up_until: int | None = None


class Job(NamedTuple):
    lease: Lease
    session: Snapshot
    created_at: int
    progress: Progress


class Wait(NamedTuple):
    """The job goes on at `due_at`. With a `partial` result, that is recorded meanwhile."""

    progress: Progress
    due_at: int
    outcome: str
    error: str | None = None
    partial: Result | None = None


class Step(NamedTuple):
    job: Job
    decision: Result | Wait
    duration_ms: int


_PROGRESS_COLUMNS = ", ".join(Progress._fields)
_QUEUE = Queue("jobs", f"created_at, {_PROGRESS_COLUMNS}, session, {SNAPSHOT_COLUMNS}")


def best_lanes(tx: Transaction, orgs: Sequence[str] | None) -> dict[str, int]:
    """For each organization with jobs that are due, the most urgent lane among them."""
    sql = "SELECT lane FROM jobs WHERE org = :org AND due_at <= :now ORDER BY lane, due_at LIMIT 1"
    return {
        org: lane
        for org in (distinct(tx, "jobs", "org") if orgs is None else orgs)
        for (lane,) in tx.all(sql, org=org, now=tx.now)
    }


def has_suspects(tx: Transaction, orgs: list[str]) -> bool:
    sql = "SELECT org FROM jobs WHERE alone = 1 AND due_at <= :now"
    return bool(orgs) and any(org in orgs for (org,) in tx.all(sql, now=tx.now))


def claim(tx: Transaction, count: int, lease: int, org: str) -> list[Job]:
    where = "org = :org AND alone = 0"
    return _jobs(_QUEUE.claim(tx, count, lease, where, "lane, due_at", org=org))


def claim_suspect(tx: Transaction, lease: int, orgs: Sequence[str] | None) -> list[Job]:
    """One job that must be sent alone, if any is due."""
    where = "alone = 1" if orgs is None else "alone = 1 AND org || '' IN :orgs"
    return _jobs(_QUEUE.claim(tx, 1, lease, where, orgs=list(orgs or ())))


def hasten_follow_ups(tx: Transaction) -> None:
    tx.run(
        "UPDATE jobs SET due_at = :now WHERE follow_up_until IS NOT NULL AND leased = 0", now=tx.now
    )


def record(tx: Transaction, steps: Sequence[Step]) -> list[Result]:
    """Apply the steps whose leases stand; another worker has taken over the rest."""
    held = _QUEUE.held(tx, [step.job.lease for step in steps])
    attempts, over, results, follow_ups = [], [], [], []
    for job, decision, duration_ms in steps:
        if job.lease not in held:
            continue
        result = decision if isinstance(decision, Result) else decision.partial
        if result:
            result.duration_ms = duration_ms
            over.append(job.lease)
            # A follow-up that fails must not hide the scores that there are.
            if result.status == "done" or not job.progress.follow_up_until:
                results.append(Finished(job.lease.id, job.session, job.created_at, result))
        if isinstance(decision, Result):
            continue
        if result:
            follow_ups.append(_follow_up(tx, job.session, decision))
            continue
        changes = {"due_at": decision.due_at, "last_error": decision.error, "leased": 0}
        _QUEUE.update(tx, job.lease, **changes, **decision.progress._asdict())
        # A poll that is still pending is no attempt, and nor is a call that was never made.
        if decision.error or (decision.outcome == "pending" and not job.progress.poll_path):
            ids = (job.session.key, job.lease.id, job.lease.fence, job.session.org)
            attempts.append((*ids, tx.now, decision.outcome, decision.error, duration_ms))
    tx.insert("attempts", "session, job, fence, org, at, outcome, detail, duration_ms", attempts)
    _QUEUE.remove(tx, over)
    if results:
        recording.add_results(tx, results)
    columns = f"lane, due_at, last_error, created_at, {_PROGRESS_COLUMNS}, session"
    tx.insert("jobs", f"{columns}, {SNAPSHOT_COLUMNS}", follow_ups)
    return [it.result for it in results]


def _follow_up(tx: Transaction, session: Snapshot, wait: Wait) -> Row:
    """A follow-up is a job of its own, since a result takes its job's id."""
    return (BACKFILL, wait.due_at, wait.error, tx.now, *wait.progress, *session.row())


def _jobs(claimed: list[tuple[Lease, Row]]) -> list[Job]:
    split = len(Progress._fields)
    return [
        Job(lease, Snapshot.of(tuple(rest[split:])), created_at, Progress(*rest[:split]))
        for lease, (created_at, *rest) in claimed
    ]
