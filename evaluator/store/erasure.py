"""Delete sessions, with everything that was derived from them."""

import json

from ..db import Database, Transaction
from ..times import HOUR
from ..trace.running_summary import RunningSummary
from .intake import tags_of
from .sessions import find

_PRUNE_BATCH = 200


def delete(tx: Transaction, org: str, session_id: str) -> None:
    _delete(tx, org, [find(tx, org, session_id, lock=True).key])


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
            _delete(tx, org, keys)
        deleted += len(keys)


def _delete(tx: Transaction, org: str, keys: list[int]) -> None:
    # Jobs first: a result being recorded on another host then lands before the rest is deleted.
    tx.all("SELECT id FROM jobs WHERE session IN :keys ORDER BY id {locked}", keys=keys)
    tx.run("DELETE FROM jobs WHERE session IN :keys", keys=keys)
    sql = "SELECT id, started_at, last_event_at, outline FROM sessions WHERE id IN :keys"
    rows = tx.all(sql, keys=keys)
    tx.run_each(
        "DELETE FROM tags WHERE org = :org AND kind = :kind AND name = :name AND session = :key",
        [
            {"org": org, "kind": kind, "name": name, "key": key}
            for key, _, _, outline in rows
            for kind, name in tags_of(RunningSummary(**json.loads(outline)))
        ],
    )
    tx.run(
        "DELETE FROM calls WHERE org = :org AND hour BETWEEN :first AND :last AND session IN :keys",
        org=org,
        first=min(row[1] for row in rows) // HOUR,
        last=max(row[2] for row in rows) // HOUR,
        keys=keys,
    )
    results = "SELECT id FROM evaluations WHERE session IN :keys"
    tx.run(f"DELETE FROM scores WHERE evaluation IN ({results})", keys=keys)
    for table in ("evaluations", "attempts", "events"):
        tx.run(f"DELETE FROM {table} WHERE session IN :keys", keys=keys)
    tx.run("DELETE FROM sessions WHERE id IN :keys", keys=keys)
