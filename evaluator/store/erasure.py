"""Delete sessions, with everything that was derived from them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..db import Database, DatabaseError, Transaction, chunks
from ..trace.running_summary import RunningSummary
from . import changes, traces
from .sessions import find

# Every table with a `session` column, but for `tags` and `jobs`, which need their own statements.
SESSION_TABLES = ("evaluations", "attempts", "events", "payloads", "calls", "metadata")
_BATCH = 200


def delete(db: Database, org: str, session_ids: Sequence[str]) -> int:
    """If one of them is unknown, none is deleted."""
    with _making_room(db):
        with db.read() as tx:
            names = sorted({find(tx, org, name).header.session_id for name in session_ids})
        batches = chunks(names, _BATCH)
        return sum(
            _erase(db, org, "session_id IN :names", "session_id", names=list(it)) for it in batches
        )


def prune(db: Database, org: str, before: int) -> int:
    """Delete the sessions whose last event is older than `before`."""
    with _making_room(db):
        return _erase(db, org, "last_event_at < :before", "last_event_at", before=before)


@contextmanager
def _making_room(db: Database) -> Iterator[None]:
    try:
        db.driver.empty_log()
        yield
    finally:
        db.driver.restore_reserve()


def _erase(db: Database, org: str, condition: str, order: str, **values: Any) -> int:
    """A few to a transaction, and fewer if that fails: a full disk has little room for the log."""
    deleted, size = 0, _BATCH
    while True:
        keys: list[int] = []
        sql = (
            f"SELECT id FROM sessions WHERE {condition} AND id IN (SELECT id FROM sessions WHERE"
            f" org = :org AND {condition} ORDER BY {order} LIMIT {size}) ORDER BY id {{locked}}"
        )
        try:
            with db.write() as tx:
                keys = [key for (key,) in tx.all(sql, org=org, **values)]
                remove_sessions(tx, org, keys)
            deleted += len(keys)
        except DatabaseError:
            if len(keys) < 2:
                raise
            size = len(keys) // 2
        if not keys:
            return deleted
        db.driver.empty_log()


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
