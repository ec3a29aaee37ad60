"""List stored events, with or without their payloads."""

import json
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from ..db import Transaction, chunks
from ..times import format_time
from ..trace.event_summary import summary_of
from ..trace.failure import error_of
from ..trace.fields import string
from ..trace.model_calls import tokens_of
from . import payloads, selection
from .conditions import EVENTS
from .filters import Filter
from .paging import Page
from .results import Json


class Listed(NamedTuple):
    """An event without its payload."""

    session: int
    session_size: int
    id: int
    session_id: str
    agent_id: str
    environment: str
    type: str
    ts: int

    @property
    def cursor(self) -> str:
        return f"{self.ts}_{self.id}"

    def row(self) -> Json:
        return {
            "id": self.id,
            "session_id": self.session_id,
            "agent_id": self.agent_id,
            "environment": self.environment,
            "event_type": self.type,
            "ts": format_time(self.ts),
        }


def list_events(
    tx: Transaction, wanted: Filter, limit: int, cursor: str | None = None, ascending: bool = False
) -> Page[Json]:
    page = find(tx, wanted, limit, cursor, ascending)
    found = {at: json.loads(text) for at, text in payloads_of(tx, page.rows)}
    rows = [{**it.row(), "payload": found[at]} for at, it in enumerate(page.rows)]
    return Page(rows, page.next_cursor)


def find(
    tx: Transaction, wanted: Filter, limit: int, cursor: str | None, ascending: bool
) -> Page[Listed]:
    select = (
        "v.session, (SELECT size FROM sessions s WHERE s.id = v.session),"
        " v.id, (SELECT session_id FROM sessions s WHERE s.id = v.session),"
        " v.agent_id, v.environment, v.type, v.ts FROM events v"
    )
    page = selection.page(tx, EVENTS, wanted, select, "ts", limit, cursor, ascending=ascending)
    return Page([*map(Listed._make, page.rows)], page.next_cursor)


def written(
    tx: Transaction, page: Page[Listed], write: Callable[[Json, str], str], most: int
) -> Page[str]:
    """Call `write(row, payload text)` for each event. The page ends after `most` characters."""
    texts = [""] * len(page.rows)
    size, first = 0, len(texts)
    for at, payload in payloads_of(tx, page.rows):
        if at < len(texts):
            texts[at] = write(page.rows[at].row(), payload)
            size, first = size + len(texts[at]), min(first, at)
            while size > most and len(texts) > first + 1:
                size -= len(texts.pop())
    if len(texts) == len(page.rows):
        return Page(texts, page.next_cursor)
    return Page(texts, page.rows[len(texts) - 1].cursor)


def payloads_of(tx: Transaction, listed: list[Listed]) -> Iterator[tuple[int, str]]:
    """Each event's place in the list and its payload, one at a time and in no order."""
    places: dict[int, dict[int, int]] = {}
    for at, event in enumerate(listed):
        places.setdefault(event.session, {})[event.id] = at
    for session, by_id in places.items():
        for record in payloads.pick(tx, session, by_id):
            yield by_id[record.id], record.text


def summary_row(event: Json) -> Json:
    """Replace an event's payload with the few fields that summarize it."""
    row = dict(event)
    kind, payload = row["event_type"], row.pop("payload")
    return {
        **row,
        "summary": summary_of(kind, payload),
        "is_error": error_of(kind, payload) is not None,
        "error_type": string(payload, "error_type"),
        "output_tokens": tokens_of(payload).get("output_tokens"),
    }


def among(tx: Transaction, session: int, ids: Collection[int]) -> list[int]:
    """Keep only the ids that belong to this session's events."""
    sql = "SELECT id FROM events WHERE session = :key AND id IN :ids"
    found = (tx.all(sql, key=session, ids=list(chunk)) for chunk in chunks(sorted(ids)))
    return [number for rows in found for (number,) in rows]
