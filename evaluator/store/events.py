"""Stored events."""

import json

from ..db import Transaction
from ..times import format_time, from_micros
from ..trace.failure import error_of
from ..trace.one_line import summary_of
from ..trace.payloads import amount, string
from ..wire import AgentEvent
from .filters import Filter, Page
from .results import Json
from .where import Where, id_list


def list_events(
    tx: Transaction, wanted: Filter, limit: int, cursor: str | None = None, ascending: bool = False
) -> Page[Json]:
    where = (
        Where("v", wanted.org).source(wanted).window("ts", wanted).sessions(tx, "session", wanted)
    )
    where.any_of("type", wanted.event_types)
    if wanted.errored:
        where.add("v.is_error = 1")
    # The page is chosen first, so that sorting a long session never carries its payloads.
    page = where.page(tx, "v.id FROM events v", "ts", limit, cursor, ascending=ascending)
    found = tx.all(
        "SELECT v.id, s.session_id, v.agent_id, v.environment, v.type, v.ts, v.payload"
        f" FROM events v JOIN sessions s ON s.id = v.session WHERE v.id IN ({id_list(page.rows)})"
    )
    found.sort(key=lambda row: (row[5], row[0]), reverse=not ascending)
    rows = [
        {
            "id": number,
            "session_id": session_id,
            "agent_id": agent_id,
            "environment": environment,
            "event_type": kind,
            "ts": format_time(ts),
            "payload": json.loads(payload),
        }
        for number, session_id, agent_id, environment, kind, ts, payload in found
    ]
    return Page(rows, page.next_cursor)


def summary_row(event: Json) -> Json:
    """The Event summary for an Event row."""
    row = dict(event)
    kind, payload = row["event_type"], row.pop("payload")
    tokens = amount(payload, "output_tokens")
    return {
        **row,
        "summary": summary_of(kind, payload),
        "is_error": error_of(kind, payload) is not None,
        "error_type": string(payload, "error_type"),
        "output_tokens": None if tokens is None else int(tokens),
    }


def timeline(tx: Transaction, session: int, start: int, count: int) -> list[AgentEvent]:
    """`count` of a session's events, after the first `start`."""
    rows = tx.all(
        "SELECT id, ts, type, payload FROM events WHERE session = :session"
        " ORDER BY ts, id LIMIT :count OFFSET :start",
        session=session,
        count=count,
        start=start,
    )
    return [AgentEvent(n, from_micros(ts), kind, json.loads(text)) for n, ts, kind, text in rows]


def position(tx: Transaction, session: int, event: int) -> int:
    """How many of the session's events come before this one."""
    sql = (
        "SELECT COUNT(*) FROM events it JOIN events v ON v.session = it.session"
        " AND (v.ts < it.ts OR v.ts = it.ts AND v.id < it.id)"
        " WHERE it.id = :event AND it.session = :session"
    )
    return int(tx.all(sql, event=event, session=session)[0][0])
