"""Turn sessions that are due into jobs, and say how much work there is.

A job is made only while its session's row is locked. It pins the events so far and clears
`changed_at`; a later event sets that again, so the session is due once more when the job is gone.

Each time that a session is due again, it must first be quiet for longer, by its `resume_wait`. So
a chat is not evaluated after every turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..db import Transaction, chunks
from ..db.transaction import LIST_SIZE
from ..times import MINUTE, SECOND
from .distinct import distinct
from .lanes import LIVE
from .sessions import SNAPSHOT_COLUMNS, Snapshot

_SETTLING = "s.org = :org AND s.changed_at IS NOT NULL AND s.ended_at IS NOT NULL"
_OPEN = "s.org = :org AND s.changed_at IS NOT NULL AND s.ended_at IS NULL"
_INACTIVE = f"{_OPEN} AND s.quiet_since <= :inactive"
_FIRST_WAIT, _LONGEST_WAIT = SECOND, 3 * MINUTE


class Timing(NamedTuple):
    """The spans are in microseconds. With `orgs` of None, every organization is scheduled."""

    settle: int
    inactivity: int | None
    orgs: Sequence[str] | None
    waits_for_resumed: bool = False


def schedule(tx: Transaction, timing: Timing) -> None:
    """Make jobs for a batch of each organization's due sessions that have none."""
    quiet = "s.changed_at + s.resume_wait" if timing.waits_for_resumed else "s.changed_at"
    sources = {_SETTLING: "s.lane, s.changed_at"}
    if timing.inactivity:
        sources[_INACTIVE] = "s.quiet_since DESC"
    for org in _orgs(tx, timing):
        for waiting, order in sources.items():
            rows = tx.all(
                f"SELECT lane, id, {SNAPSHOT_COLUMNS} FROM sessions s WHERE {waiting}"
                f" AND {quiet} <= :settled AND NOT EXISTS"
                " (SELECT 1 FROM jobs j WHERE j.session = s.id AND j.follow_up_until IS NULL)"
                f" ORDER BY {order} LIMIT {LIST_SIZE} {{skip_locked}}",
                org=org,
                settled=tx.now - timing.settle,
                inactive=tx.now - (timing.inactivity or 0),
            )
            _enqueue(tx, {Snapshot.of(tuple(row)): lane for lane, *row in rows})


def enqueue_named(tx: Transaction, org: str, session_ids: Sequence[str], lane: int = LIVE) -> int:
    """Ask for fresh results. Returns how many sessions had no job already."""
    rows = tx.all(
        f"SELECT id, {SNAPSHOT_COLUMNS} FROM sessions WHERE org = :org AND session_id IN :names"
        " ORDER BY id {locked}",
        org=org,
        names=list(session_ids),
    )
    return _enqueue(tx, {Snapshot.of(row): lane for row in rows})


def count_quiet_from_last_event(tx: Transaction, keys: Sequence[int]) -> None:
    """In files that are loaded once, a session that crashed long ago need not wait any longer."""
    for chunk in chunks(sorted(keys)):
        tx.run(
            "UPDATE sessions SET quiet_since = last_event_at WHERE id IN (SELECT id FROM sessions"
            " WHERE id IN :keys AND ended_at IS NULL AND quiet_since > last_event_at"
            " ORDER BY id {locked})",
            keys=chunk,
        )


def has_work(tx: Transaction, timing: Timing) -> bool:
    """Whether anything is settling, due, retrying or polling. A follow-up may wait for hours."""
    under_way = "follow_up_until IS NULL OR due_at <= :now OR poll_path IS NOT NULL"
    sources = [f"jobs WHERE org = :org AND ({under_way})", f"sessions s WHERE {_SETTLING}"]
    if timing.inactivity:
        sources.append(f"sessions s WHERE {_INACTIVE}")
    inactive = tx.now - (timing.inactivity or 0)
    return any(
        tx.all(f"SELECT 1 FROM {source} LIMIT 1", org=org, inactive=inactive, now=tx.now)
        for org in _orgs(tx, timing)
        for source in sources
    )


def unscheduled(tx: Transaction, org: str) -> tuple[int, int]:
    """How many sessions with new events have ended, and how many have not."""
    sql = "SELECT COUNT(*) FROM sessions s WHERE"
    return tx.all(f"SELECT ({sql} {_SETTLING}), ({sql} {_OPEN})", org=org)[0]


def _enqueue(tx: Transaction, lanes: dict[Snapshot, int]) -> int:
    """Make a job, in its lane, for each locked session that has none. Returns how many."""
    if not lanes:
        return 0
    keys = [session.key for session in lanes]
    tx.run("DELETE FROM jobs WHERE session IN :keys AND follow_up_until IS NOT NULL", keys=keys)
    # This is asked after the lock was won, since another host may have made a job just before.
    busy = {key for (key,) in tx.all("SELECT session FROM jobs WHERE session IN :keys", keys=keys)}
    rows = [(lane, tx.now, tx.now, *it.row()) for it, lane in lanes.items() if it.key not in busy]
    tx.insert("jobs", f"lane, due_at, created_at, session, {SNAPSHOT_COLUMNS}", rows)
    longer = f"2 * resume_wait + {_FIRST_WAIT}"
    tx.run(
        "UPDATE sessions SET changed_at = NULL, resume_wait ="
        f" CASE WHEN {longer} < {_LONGEST_WAIT} THEN {longer} ELSE {_LONGEST_WAIT} END"
        " WHERE id IN :keys AND changed_at IS NOT NULL",
        keys=[key for key in keys if key not in busy],
    )
    return len(rows)


def _orgs(tx: Transaction, timing: Timing) -> Sequence[str]:
    return distinct(tx, "sessions", "org") if timing.orgs is None else timing.orgs
