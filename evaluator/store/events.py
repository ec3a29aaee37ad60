"""Stored events."""

import json

from ..db import Transaction
from ..times import format_time
from ..trace.failure import error_of
from ..trace.one_line import summary_of
from ..trace.payloads import amount, string
from ..wire import AgentEvent
from . import payloads
from .filters import Filter, Page
from .results import Json
from .where import Where


def list_events(
    tx: Transaction, wanted: Filter, limit: int, cursor: str | None = None, ascending: bool = False
) -> Page[Json]:
    where = (
        Where("v", wanted.org).source(wanted).window("ts", wanted).sessions(tx, "session", wanted)
    )
    where.any_of("type", wanted.event_types)
    if wanted.errored:
        where.add("v.is_error = 1")
    select = (
        "v.session, v.id, (SELECT session_id FROM sessions s WHERE s.id = v.session),"
        " v.agent_id, v.environment, v.type, v.ts FROM events v"
    )
    page = where.page(tx, select, "ts", limit, cursor, ascending=ascending)
    by_session: dict[int, list[int]] = {}
    for session, number, *_ in page.rows:
        by_session.setdefault(session, []).append(number)
    found = {
        record.id: json.loads(record.text)
        for session, ids in by_session.items()
        for record in payloads.pick(tx, session, ids)
    }
    rows = [
        {
            "id": number,
            "session_id": session_id,
            "agent_id": agent_id,
            "environment": environment,
            "event_type": kind,
            "ts": format_time(ts),
            "payload": found[number],
        }
        for _, number, session_id, agent_id, environment, kind, ts in page.rows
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
    sql = "SELECT id FROM events WHERE session = :key ORDER BY ts, id LIMIT :count OFFSET :start"
    ids = [number for (number,) in tx.all(sql, key=session, count=count, start=start)]
    return payloads.as_events(payloads.pick(tx, session, ids))


def position(tx: Transaction, session: int, event: int) -> int:
    """How many of the session's events come before this one."""
    sql = (
        "SELECT COUNT(*) FROM events it JOIN events v ON v.session = it.session"
        " AND (v.ts < it.ts OR v.ts = it.ts AND v.id < it.id)"
        " WHERE it.id = :event AND it.session = :session"
    )
    return int(tx.all(sql, event=event, session=session)[0][0])
