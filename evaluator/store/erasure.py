"""Delete sessions, with everything that was derived from them."""

import json

from ..db import Database, Transaction
from ..trace.running_summary import RunningSummary
from . import changes, traces
from .sessions import find

# Every table with a `session` column, but for `tags` and `jobs`, which need their own statements.
SESSION_TABLES = ("evaluations", "attempts", "events", "payloads", "calls")
_PRUNE_BATCH = 200


def delete(tx: Transaction, org: str, session_id: str) -> None:
    remove_sessions(tx, org, [find(tx, org, session_id, lock=True).key])


def prune(db: Database, org: str, before: int) -> int:
    """Delete the sessions whose last event is older than `before`, a few to a transaction."""
    sql = (
        "SELECT id FROM sessions WHERE last_event_at < :before AND id IN (SELECT id FROM sessions"
        " WHERE org = :org AND last_event_at < :before ORDER BY last_event_at"
        f" LIMIT {_PRUNE_BATCH}) ORDER BY id {{locked}}"
    )
    deleted = 0
    while True:
        with db.write() as tx:
            keys = [key for (key,) in tx.all(sql, org=org, before=before)]
            if not keys:
                return deleted
            remove_sessions(tx, org, keys)
        deleted += len(keys)


def remove_sessions(tx: Transaction, org: str, keys: list[int]) -> None:
    """The caller has locked them."""
    if not keys:
        return
    # Jobs go first, so that a result being recorded on another host lands before the rest goes.
    tx.all("SELECT id FROM jobs WHERE session IN :keys ORDER BY id {locked}", keys=keys)
    tx.run("DELETE FROM jobs WHERE session IN :keys", keys=keys)
    rows = tx.all("SELECT id, session_id, outline FROM sessions WHERE id IN :keys", keys=keys)
    for key, _, outline in rows:
        changes.remove_tags(tx, org, key, changes.tags_of(RunningSummary(**json.loads(outline))))
    named, names = "org = :org AND session_id IN :names", [name for _, name, _ in rows]
    traces.remove(tx, named, org=org, names=names)
    tx.run(f"DELETE FROM stale_sessions WHERE {named}", org=org, names=names)
    results = "SELECT id FROM evaluations WHERE session IN :keys"
    for table in ("scores", "failures"):
        tx.run(f"DELETE FROM {table} WHERE evaluation IN ({results})", keys=keys)
    for table in SESSION_TABLES:
        tx.run(f"DELETE FROM {table} WHERE session IN :keys", keys=keys)
    tx.run("DELETE FROM sessions WHERE id IN :keys", keys=keys)
