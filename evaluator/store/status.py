"""The state of the work: jobs, attempts, dispatchers, and why a session has no score."""

from collections.abc import Sequence
from typing import NamedTuple

from ..db import Transaction
from ..times import DAY, SECOND, format_time
from .filters import Filter, Page
from .results import Json
from .sessions import Snapshot
from .where import Where

JOB_STATUSES = ("pending", "polling")
HEARTBEAT = 5 * SECOND
_SILENCE = 4 * HEARTBEAT
_JOB_STATUS = "CASE WHEN j.poll_path IS NULL THEN 'pending' ELSE 'polling' END"
_NO_DISPATCHER = (
    "No dispatcher is running for this organization, so evaluation is off. Run `evaluator "
    "dispatch` or `evaluator serve`, with --app module:attr or with EVALUATOR_ENDPOINT set."
)


class Heartbeat(NamedTuple):
    seen_at: int
    endpoint: str
    hold: str | None


def list_jobs(tx: Transaction, wanted: Filter, limit: int, cursor: str | None = None) -> Page[Json]:
    where = Where("j", wanted.org).sessions(tx, "session", wanted)
    if wanted.statuses:
        where.add(f"{_JOB_STATUS} IN ?", list(wanted.statuses))
    select = f"j.id, j.session_id, {_JOB_STATUS}, j.attempts, j.due_at, j.last_error FROM jobs j"
    page = where.page(tx, select, "created_at", limit, cursor)
    rows = [
        {
            "id": number,
            "session_id": session_id,
            "status": status,
            "attempt_count": attempts,
            "next_attempt_at": format_time(due_at),
            "last_error": last_error,
        }
        for number, session_id, status, attempts, due_at, last_error in page.rows
    ]
    return Page(rows, page.next_cursor)


def job_counts(tx: Transaction, org: str) -> tuple[dict[str, int], int]:
    """How many jobs have each status, and the age of the oldest."""
    sql = f"SELECT {_JOB_STATUS}, COUNT(*), MIN(created_at) FROM jobs j WHERE org = :org GROUP BY 1"
    rows = tx.all(sql, org=org)
    counts = dict.fromkeys(JOB_STATUSES, 0) | {status: count for status, count, _ in rows}
    return counts, tx.now - min((oldest for _, _, oldest in rows), default=tx.now)


def result_counts(tx: Transaction, org: str) -> dict[str, int]:
    source = "FROM evaluations WHERE org = :org"
    sql = f"SELECT status, COUNT(*) {source} AND status <> 'done' GROUP BY status"
    failed: dict[str, int] = dict(tx.all(sql, org=org))
    total = tx.all(f"SELECT COUNT(*) {source}", org=org)[0][0]
    return {"done": total - sum(failed.values()), "error": 0, "timeout": 0} | failed


def recent_latencies(tx: Transaction, org: str) -> list[int]:
    """The last call of each of the newest 1,000 results, in milliseconds, sorted."""
    sql = (
        "SELECT duration_ms FROM evaluations WHERE org = :org ORDER BY completed_at DESC LIMIT 1000"
    )
    return sorted(duration for (duration,) in tx.all(sql, org=org))


def attempts(tx: Transaction, session: int) -> list[Json]:
    """Newest first."""
    rows = tx.all(
        "SELECT job, at, outcome, detail, duration_ms, 0, fence FROM attempts"
        " WHERE session = :session UNION ALL"
        " SELECT id, completed_at, status, error, duration_ms, 1, 0 FROM evaluations"
        " WHERE session = :session ORDER BY 1 DESC, 6 DESC, 7 DESC",
        session=session,
    )
    return [
        {"job": job, "at": format_time(at), "outcome": outcome, "detail": why, "duration_ms": ms}
        for job, at, outcome, why, ms, *_ in rows
    ]


def beat(
    tx: Transaction, name: str, endpoint: str, orgs: Sequence[str] | None, hold: str | None
) -> None:
    sql = "DELETE FROM dispatchers WHERE name = :name OR seen_at < :stale"
    tx.run(sql, name=name, stale=tx.now - DAY)
    row = (name, tx.now, endpoint, orgs and ",".join(orgs), hold)
    tx.insert("dispatchers", "name, seen_at, endpoint, orgs, hold", [row])


def sign_off(tx: Transaction, name: str) -> None:
    """The row stays, aged, so that the cause of a hold outlives the dispatcher."""
    sql = "UPDATE dispatchers SET seen_at = :gone WHERE name = :name"
    tx.run(sql, name=name, gone=tx.now - _SILENCE)


def dispatchers(tx: Transaction, org: str, within: int = _SILENCE) -> list[Heartbeat]:
    """Those that evaluate this organization's sessions, the last heard from first."""
    sql = (
        "SELECT seen_at, endpoint, hold, orgs FROM dispatchers WHERE seen_at > :at ORDER BY 1 DESC"
    )
    rows = tx.all(sql, at=tx.now - within)
    return [Heartbeat(*row[:3]) for row in rows if row[3] is None or org in row[3].split(",")]


def why_stalled(tx: Transaction, org: str) -> str | None:
    """Why nothing is being evaluated, if that is so."""
    if running := dispatchers(tx, org):
        return f"Dispatch is held: {running[0].hold}" if all(it.hold for it in running) else None
    stopped = dispatchers(tx, org, DAY)
    if stopped and stopped[0].hold:
        return f"{_NO_DISPATCHER} The last one was held: {stopped[0].hold}"
    return _NO_DISPATCHER


def waiting_for(tx: Transaction, session: Snapshot) -> str | None:
    """What the session is waiting for. None if its latest result covers all of it."""
    jobs = list_jobs(tx, Filter(session.org, [session.header.session_id]), 1).rows
    changed = tx.all("SELECT changed_at FROM sessions WHERE id = :key", key=session.key)[0][0]
    if jobs and jobs[0]["last_error"]:
        waiting = f"The last attempt failed and will be repeated: {jobs[0]['last_error']}."
    elif jobs:
        polling = jobs[0]["status"] == "polling"
        waiting = "The evaluator is working on it." if polling else "It is queued for evaluation."
    elif changed is None:
        return None
    elif session.header.ended_at is None:
        waiting = (
            "It has not ended. It is evaluated when its root agent ends, or after the "
            "evaluator's inactivity timeout, if the evaluator sets one."
        )
    else:
        waiting = "It has ended, and is evaluated once it has been quiet for the settle time."
    return " ".join(filter(None, (waiting, why_stalled(tx, session.org))))
