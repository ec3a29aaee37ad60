"""Sessions: finding, listing and exporting them."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from ..db import Row, Transaction
from ..text import shorten, storable
from ..times import format_time
from ..trace.events import Header, request_bytes
from ..trace.trimming import request_to_send
from ..wire import MAX_REQUEST_BYTES
from . import evaluations, payloads, ranking, selection
from .conditions import SESSIONS
from .distinct import distinct
from .filters import Filter
from .paging import Page
from .payloads import Record, as_rows
from .ranking import Ranking
from .results import Json

SNAPSHOT_COLUMNS = (
    "org, session_id, agent_id, environment, started_at, ended_at, event_count, size, generation"
)
_LISTED = (
    "s.id, s.session_id, s.agent_id, s.environment, s.event_count, s.started_at, s.last_event_at,"
    " s.summary"
)


class NoSuchSession(LookupError):
    def __init__(self, session_id: str) -> None:
        super().__init__(f"no session has the id {shorten(storable(session_id), 200)!r}")


class Snapshot(NamedTuple):
    """A session as of its first `event_count` events."""

    key: int
    org: str
    header: Header
    event_count: int
    size: int
    generation: int

    @classmethod
    def of(cls, row: Row) -> "Snapshot":
        """Read a row that holds a key and then `SNAPSHOT_COLUMNS`."""
        key, org, *header, event_count, size, generation = row
        return cls(key, org, Header(*header), event_count, size, generation)

    def row(self) -> Row:
        return (self.key, self.org, *self.header, self.event_count, self.size, self.generation)


def find(tx: Transaction, org: str, session_id: str, *, lock: bool = False) -> Snapshot:
    sql = f"SELECT id, {SNAPSHOT_COLUMNS} FROM sessions WHERE org = :org AND session_id = :name"
    for row in tx.all(sql + " {locked}" * lock, org=org, name=storable(session_id)):
        return Snapshot.of(row)
    raise NoSuchSession(session_id)


def export(tx: Transaction, sessions: Sequence[Snapshot]) -> dict[int, bytes]:
    """Build each session's whole request, by its key."""
    return {it.key: request_bytes(it.header, as_rows(its)) for it, its in _pinned(tx, sessions)}


def requests_to_send(tx: Transaction, sessions: Sequence[Snapshot]) -> dict[int, bytes]:
    """Build each session's request, by its key. One too large even when compressed is left out."""
    loadable = [
        it
        for it in sessions
        if it.size <= MAX_REQUEST_BYTES
        or payloads.packed_size(tx, it.key, it.generation) <= MAX_REQUEST_BYTES
    ]
    return {
        it.key: request_to_send(it.header, it.size, partial(as_rows, its))
        for it, its in _pinned(tx, loadable)
    }


def _pinned(tx: Transaction, sessions: Sequence[Snapshot]) -> list[tuple[Snapshot, list[Record]]]:
    stored = payloads.load(tx, {session.key: session.generation for session in sessions})
    return [(session, stored[session.key][: session.event_count]) for session in sessions]


def list_sessions(
    tx: Transaction, wanted: Filter, limit: int, cursor: str | None = None, time: str = "started_at"
) -> Page[Json]:
    """List sessions newest first by `time`, each with its latest result."""
    select = f"{_LISTED} FROM sessions s"
    return _with_results(tx, selection.page(tx, SESSIONS, wanted, select, time, limit, cursor))


def rank_sessions(
    tx: Transaction, wanted: Filter, by: Ranking, limit: int, cursor: str | None = None
) -> Page[Json]:
    return _with_results(tx, ranking.page(tx, wanted, by, _LISTED, limit, cursor))


def last_done(tx: Transaction, keys: list[int]) -> dict[int, int]:
    """The id of each session's last result that was not an error or a timeout."""
    sql = "SELECT session, MAX(id) FROM evaluations WHERE session IN :keys AND status = 'done'"
    return dict(tx.all(f"{sql} GROUP BY session", keys=keys)) if keys else {}


def goals(tx: Transaction, org: str, session_ids: list[str]) -> dict[str, str]:
    """Return the start of what each session was asked. Showing it needs `events:read`."""
    sql = (
        "SELECT s.session_id, g.goal FROM sessions s JOIN goals g ON g.session = s.id"
        " WHERE s.org = :org AND s.session_id IN :names"
    )
    return dict(tx.all(sql, org=org, names=session_ids))


def _with_results(tx: Transaction, page: Page[Row]) -> Page[Json]:
    def results(test: str, keys: list[int]) -> dict[int, Json]:
        sql = f"SELECT e.session, {evaluations.COLUMNS} FROM evaluations e WHERE {test}"
        found = tx.all(sql, keys=keys) if keys else []
        return {key: evaluations.evaluation_row(row) for key, *row in found}

    listed = {key: row for key, *row in page.rows}
    latest = results("e.session IN :keys AND e.latest + 0 = 1", list(listed))
    failed = [key for key, result in latest.items() if result["status"] != "done"]
    older = results("e.id IN :keys", list(last_done(tx, failed).values()))
    rows = [_session_row(row, latest.get(key), older.get(key)) for key, row in listed.items()]
    return Page(rows, page.next_cursor)


def _session_row(row: Sequence[Any], result: Json | None, older: Json | None) -> Json:
    session_id, agent_id, environment, event_count, started_at, last_event_at, summary = row
    agents = sorted(json.loads(summary)["agents"].items(), key=lambda pair: -pair[1])
    return {
        "session_id": session_id,
        "agent_id": agent_id,
        "environment": environment,
        "agents": [{"agent_id": name, "event_count": count} for name, count in agents],
        "event_count": event_count,
        "started_at": format_time(started_at),
        "last_event_at": format_time(last_event_at),
        "latest_evaluation": result,
        "older_evaluation": older,
    }


def names(tx: Transaction, org: str, kind: str) -> list[str]:
    """Every "agent_id" or "environment" that an event names."""
    return distinct(tx, "tags", "name", "org = :org AND kind = :kind", org=org, kind=kind)


def evaluated_environments(tx: Transaction, org: str) -> list[str]:
    sql = (
        "SELECT 1 FROM tags t WHERE t.org = :org AND t.kind = 'environment' AND t.name = :name AND"
        " EXISTS (SELECT 1 FROM evaluations e WHERE e.session = t.session"
        " AND e.environment = t.name) LIMIT 1"
    )
    return [name for name in names(tx, org, "environment") if tx.all(sql, org=org, name=name)]
