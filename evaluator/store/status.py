"""The state of the work: jobs, attempts and dispatchers."""

from collections.abc import Sequence
from typing import NamedTuple

from ..db import Transaction
from ..times import DAY, SECOND, format_time
from . import selection
from .conditions import JOB_STATUS, JOBS
from .filters import Filter
from .paging import Page
from .results import Json

JOB_STATUSES = ("pending", "polling")
HEARTBEAT = 5 * SECOND
_SILENCE = 4 * HEARTBEAT


class Heartbeat(NamedTuple):
    """`failure` is why the latest call failed. `answered_at` is when the evaluator last replied."""

    seen_at: int
    endpoint: str
    hold: str | None
    failure: str | None
    answered_at: int | None


_HEARTBEAT_COLUMNS = ", ".join(Heartbeat._fields)


def list_jobs(tx: Transaction, wanted: Filter, limit: int, cursor: str | None = None) -> Page[Json]:
    select = f"j.id, j.session_id, {JOB_STATUS}, j.attempts, j.due_at, j.last_error FROM jobs j"
    page = selection.page(tx, JOBS, wanted, select, "created_at", limit, cursor)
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
    sql = f"SELECT {JOB_STATUS}, COUNT(*), MIN(created_at) FROM jobs j WHERE org = :org GROUP BY 1"
    rows = tx.all(sql, org=org)
    counts = dict.fromkeys(JOB_STATUSES, 0) | {status: count for status, count, _ in rows}
    return counts, tx.now - min((oldest for _, _, oldest in rows), default=tx.now)


def result_counts(tx: Transaction, org: str) -> dict[str, int]:
    source = "FROM evaluations WHERE org = :org"
    sql = f"SELECT status, COUNT(*) {source} AND status <> 'done' GROUP BY status"
    failed: dict[str, int] = dict(tx.all(sql, org=org))
    ((total,),) = tx.all(f"SELECT COUNT(*) {source}", org=org)
    return {"done": total - sum(failed.values()), "error": 0, "timeout": 0} | failed


def recent_latencies(tx: Transaction, org: str) -> list[int]:
    """The last call of each of the newest 1,000 results, in milliseconds, sorted."""
    sql = (
        "SELECT duration_ms FROM evaluations WHERE org = :org ORDER BY completed_at DESC LIMIT 1000"
    )
    return sorted(duration for (duration,) in tx.all(sql, org=org))


def attempts(tx: Transaction, session: int) -> list[Json]:
    """Every call that failed or gave a result, the newest first."""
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


def beat(tx: Transaction, name: str, orgs: Sequence[str] | None, state: Heartbeat) -> None:
    sql = "DELETE FROM dispatchers WHERE name = :name OR seen_at < :stale"
    tx.run(sql, name=name, stale=tx.now - DAY)
    row = (name, orgs and ",".join(orgs), *state)
    tx.insert("dispatchers", f"name, orgs, {_HEARTBEAT_COLUMNS}", [row])


def sign_off(tx: Transaction, name: str) -> None:
    """The row stays, aged, so that the cause of a hold outlives the dispatcher."""
    sql = "UPDATE dispatchers SET seen_at = :gone WHERE name = :name"
    tx.run(sql, name=name, gone=tx.now - _SILENCE)


def dispatchers(tx: Transaction, org: str | None, within: int = _SILENCE) -> list[Heartbeat]:
    """The dispatchers of an organization, or with None of all. The last heard from is first."""
    sql = f"SELECT orgs, {_HEARTBEAT_COLUMNS} FROM dispatchers WHERE seen_at > :at ORDER BY 2 DESC"
    return [
        Heartbeat(*state)
        for orgs, *state in tx.all(sql, at=tx.now - within)
        if org is None or orgs is None or org in orgs.split(",")
    ]


def has_new_events(tx: Transaction, session: int) -> bool:
    """Whether the session has events that no job or result covers."""
    sql = "SELECT 1 FROM sessions WHERE id = :key AND changed_at IS NOT NULL"
    return bool(tx.all(sql, key=session))
