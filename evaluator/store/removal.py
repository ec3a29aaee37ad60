"""Take sessions' rows out of every table. There are no foreign keys, and SQLite reuses ids."""

from ..db import Transaction
from ..trace.running_summary import RunningSummary
from . import alerts, changes, revisions

_BY_KEY = "session IN :keys"
_BY_NAME = "org = :org AND session_id IN :names"
_BY_EVALUATION = f"evaluation IN (SELECT id FROM evaluations WHERE {_BY_KEY})"

# Every table that hangs on a session, and how to find its rows, in the order of deletion.
TABLES = {
    "jobs": _BY_KEY,  # First, so that a result being recorded on another host lands before it goes.
    "tags": None,  # It has no index by session, so the session's summary names the rows.
    "spans": f"trace IN (SELECT id FROM traces WHERE {_BY_NAME})",
    "traces": _BY_NAME,
    "stale_sessions": _BY_NAME,
    "alert_examples": None,  # The alerts themselves are rewritten too.
    "scores": _BY_EVALUATION,
    "failures": _BY_EVALUATION,
    "evaluations": _BY_KEY,
    "attempts": _BY_KEY,
    "events": _BY_KEY,
    "payloads": _BY_KEY,
    "calls": _BY_KEY,
    "metadata": _BY_KEY,
    "goals": _BY_KEY,
    "labels": _BY_KEY,
    "turns": _BY_KEY,
    "sessions": "id IN :keys",
}


def remove_sessions(tx: Transaction, org: str, keys: list[int]) -> None:
    """The caller has locked them."""
    if not keys:
        return
    tx.all("SELECT id FROM jobs WHERE session IN :keys ORDER BY id {locked}", keys=keys)
    sql = "SELECT id, session_id, started_at, summary FROM sessions WHERE id IN :keys"
    names, starts = [], []
    for key, name, started_at, summary in tx.all(sql, keys=keys):
        changes.remove_tags(tx, org, key, changes.tags_of(RunningSummary.from_json(summary)))
        names.append(name)
        starts.append(started_at)
    alerts.forget_sessions(tx, org, names)
    revisions.forget(tx, org, starts)
    for table, where in TABLES.items():
        if where:
            tx.run(f"DELETE FROM {table} WHERE {where}", org=org, keys=keys, names=names)
