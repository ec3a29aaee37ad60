"""Turn sessions that are due into jobs, and say how much work there is.

A job is made only while its session's row is locked. It pins the events so far and clears
`changed_at`; a later event sets that again, so the session is due once more when the job is gone.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..db import Transaction
from ..db.transaction import LIST_SIZE
from .sessions import SNAPSHOT_COLUMNS, Snapshot
from .where import distinct

_SETTLING = "s.org = :org AND s.changed_at IS NOT NULL AND s.ended_at IS NOT NULL"
_OPEN = "s.org = :org AND s.changed_at IS NOT NULL AND s.ended_at IS NULL"


class Timing(NamedTuple):
    """In microseconds. `orgs` of None means all."""

    settle: int
    inactivity: int | None
    orgs: Sequence[str] | None


def schedule(tx: Transaction, timing: Timing) -> None:
    """Make jobs for a batch of the due sessions that have none."""
    for org in _orgs(tx, timing):
        for waiting in _waiting(timing):
            rows = tx.all(
                f"SELECT id, {SNAPSHOT_COLUMNS} FROM sessions s WHERE {waiting}"
                " AND s.changed_at <= :settled"
                " AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.session = s.id)"
                f" LIMIT {LIST_SIZE} {{skip_locked}}",
                org=org,
                settled=tx.now - timing.settle,
                inactive=tx.now - (timing.inactivity or 0),
            )
            enqueue(tx, [Snapshot.of(row) for row in rows])


def enqueue(tx: Transaction, locked: list[Snapshot]) -> list[Snapshot]:
    """Make a job for each session that has none. Returns those sessions."""
    if not locked:
        return []
    # Asked after the lock was won, since another host may have made a job just before.
    sql = "SELECT session FROM jobs WHERE session IN :keys"
    busy = {key for (key,) in tx.all(sql, keys=[session.key for session in locked])}
    free = [session for session in locked if session.key not in busy]
    rows = [
        (tx.now, tx.now, s.key, s.org, *s.header, s.event_count, s.size, s.generation) for s in free
    ]
    tx.insert("jobs", f"due_at, created_at, session, {SNAPSHOT_COLUMNS}", rows)
    tx.run("UPDATE sessions SET changed_at = NULL WHERE id IN :keys", keys=[s.key for s in free])
    return free


def enqueue_named(tx: Transaction, org: str, session_ids: Sequence[str]) -> int:
    """Ask for fresh results. Returns how many sessions had no job already."""
    rows = tx.all(
        f"SELECT id, {SNAPSHOT_COLUMNS} FROM sessions WHERE org = :org AND session_id IN :names"
        " ORDER BY id {locked}",
        org=org,
        names=list(session_ids),
    )
    return len(enqueue(tx, [Snapshot.of(row) for row in rows]))


def has_work(tx: Transaction, timing: Timing) -> bool:
    """Whether anything is settling, due, retrying or polling."""
    sources = [f"sessions s WHERE {waiting}" for waiting in _waiting(timing)]
    inactive = tx.now - (timing.inactivity or 0)
    return any(
        tx.all(f"SELECT 1 FROM {source} LIMIT 1", org=org, inactive=inactive)
        for org in _orgs(tx, timing)
        for source in ("jobs WHERE org = :org", *sources)
    )


def unscheduled(tx: Transaction, org: str) -> tuple[int, int]:
    """How many sessions with new events have ended, and how many have not."""
    sql = "SELECT COUNT(*) FROM sessions s WHERE"
    return tx.all(f"SELECT ({sql} {_SETTLING}), ({sql} {_OPEN})", org=org)[0]


def _waiting(timing: Timing) -> list[str]:
    idle = [f"{_OPEN} AND s.last_event_at <= :inactive"] if timing.inactivity else []
    return [_SETTLING, *idle]


def _orgs(tx: Transaction, timing: Timing) -> Sequence[str]:
    return distinct(tx, "sessions", "org") if timing.orgs is None else timing.orgs
