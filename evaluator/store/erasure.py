"""Erase sessions for good, and keep a record of that which holds none of their content."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import uuid4

from ..db import Database, DatabaseError, Transaction, chunks
from ..text import storable
from . import refresh
from .removal import remove_sessions
from .session_keys import keys_by_id
from .sessions import NoSuchSession
from .tombstones import FOR_GOOD, Reach, Tombstones

_BATCH = 200
_COLUMNS = "id, org, erased_at, erased_by, kind, session_count, is_wiped"


class Erasure(NamedTuple):
    """`kind` is "delete" or "prune". Until it `is_wiped`, a file may hold scraps of the text."""

    erased_at: int
    erased_by: str
    kind: str
    session_count: int
    is_wiped: bool


def delete(db: Database, org: str, session_ids: Sequence[str], by: str) -> int:
    """If one is neither stored nor erased already, none is deleted. Call `wipe` afterwards."""
    names = sorted(set(map(storable, session_ids)))
    with db.read() as tx:
        erased, stored = Tombstones(tx, org).of_sessions(names), keys_by_id(tx, org, names)
    for name in names:
        if name not in stored and name not in erased:
            raise NoSuchSession(name)
    if pruned := [name for name, reach in erased.items() if reach != FOR_GOOD]:
        with db.write() as tx:
            refresh.take_turn(tx, org)
            Tombstones(tx, org).add_sessions(dict.fromkeys(pruned, FOR_GOOD))
    run = _Run(db, org, "delete", by)
    for some in chunks(names, _BATCH):
        run.erase("session_id IN :names", "session_id", names=some)
    return run.count


def prune(db: Database, org: str, before: int, by: str) -> int:
    """Delete the sessions whose last event is older than `before`. Call `wipe` afterwards."""
    run = _Run(db, org, "prune", by)
    run.erase("last_event_at < :before", "last_event_at", before=before)
    return run.count


def session_ids(tx: Transaction, keys: Sequence[int]) -> list[str]:
    """Unlike a key, an id cannot pass to another session while someone makes up their mind."""
    sql = "SELECT session_id FROM sessions WHERE id IN :keys"
    return [name for some in chunks(keys) for (name,) in tx.all(sql, keys=list(some))]


def owe_wipe(tx: Transaction, org: str) -> None:
    """Note that late spans of an erased session were removed. The note has a count of 0."""
    tx.insert("erasures", _COLUMNS, [(uuid4().hex, org, tx.now, "", "", 0, 0)])


def wipe(db: Database) -> None:
    """Clear the files of what erasures left in them, also any that were cut short before."""
    with db.read() as tx:
        waiting = tx.all("SELECT id, session_count FROM erasures WHERE is_wiped = 0")
    if not waiting:
        return
    try:
        refresh.catch_up(db)  # Late spans may have made a session, which goes only with this.
    except DatabaseError:
        waiting = [(run, count) for run, count in waiting if count]  # Their wipe stays owed.
    db.driver.wipe()
    with db.write() as tx:
        tx.run_each(  # An erasure that has gone on since is not wiped yet.
            "UPDATE erasures SET is_wiped = 1 WHERE id = :id AND session_count = :count",
            [{"id": run, "count": count} for run, count in waiting],
        )
        tx.run("DELETE FROM erasures WHERE session_count = 0 AND is_wiped = 1")
    db.driver.empty_log()


def list_erasures(tx: Transaction, org: str) -> list[Erasure]:
    """The newest comes first."""
    rows = tx.all(
        "SELECT erased_at, erased_by, kind, session_count, is_wiped FROM erasures"
        " WHERE org = :org AND session_count > 0 ORDER BY erased_at DESC",
        org=org,
    )
    return [Erasure(at, by, kind, count, bool(wiped)) for at, by, kind, count, wiped in rows]


class _Run:
    """One erasure. Each of its transactions adds to the record, which so outlives a kill."""

    def __init__(self, db: Database, org: str, kind: str, by: str) -> None:
        self._db, self._org, self._kind, self._by = db, org, kind, by
        self._id = uuid4().hex
        self.count = 0

    def erase(self, condition: str, order: str, **values: Any) -> None:
        """Erase in small batches, and halve one that fails, since a full disk has little room."""
        db, org, size = self._db, self._org, _BATCH
        some = f"SELECT id FROM sessions WHERE org = :org AND {condition} ORDER BY {order}"
        while True:
            with db.read() as tx:
                keys = [key for (key,) in tx.all(f"{some} LIMIT {size}", org=org, **values)]
            if not keys:
                return
            db.driver.empty_log()
            try:
                with db.write() as tx:
                    count = self._erase_batch(tx, condition, keys=keys, **values)
                self.count += count
            except DatabaseError:
                if len(keys) == 1:
                    raise
                size = len(keys) // 2

    def _erase_batch(self, tx: Transaction, condition: str, **values: Any) -> int:
        org, for_good = self._org, self._kind == "delete"
        refresh.take_turn(tx, org)
        rows = tx.all(
            "SELECT id, session_id, last_event_at, event_count FROM sessions"
            f" WHERE id IN :keys AND org = :org AND {condition} ORDER BY id {{locked}}",
            org=org,
            **values,
        )
        if not rows:
            return 0
        reached = {name: FOR_GOOD if for_good else Reach(*reach) for _, name, *reach in rows}
        tombstones = Tombstones(tx, org)
        tombstones.add_sessions(reached)
        sql = "SELECT trace_id, session_id FROM traces WHERE org = :org AND session_id IN :names"
        tombstones.add_traces(dict(tx.all(sql, org=org, names=list(reached))))
        remove_sessions(tx, org, [key for key, *_ in rows])
        tx.run(
            f"INSERT INTO erasures ({_COLUMNS}) VALUES (:id, :org, :now, :by, :kind, :count, 0)"
            " ON CONFLICT (id) DO UPDATE SET session_count = :count, is_wiped = 0",
            id=self._id,
            org=org,
            now=tx.now,
            by=storable(self._by),
            kind=self._kind,
            count=self.count + len(rows),
        )
        return len(rows)
