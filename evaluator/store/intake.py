"""Take events in. This marks their sessions as changed, and never touches a job."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..db import Database, Row, Transaction, chunks
from ..db.transaction import LIST_SIZE
from ..jsontext import dumps
from ..trace.events import Event, Item, Problem
from ..trace.failure import error_of
from ..trace.merge import Held, merge
from ..trace.running_summary import RunningSummary
from .figures import CALL_COLUMNS, call_rows

# One transaction's worth: enough to share the cost of an fsync, and too little to block anyone.
_BATCH_EVENTS = 4000
_BATCH_BYTES = 4 * 1024 * 1024

_EVENT_COLUMNS = "org, session, seq, ts, type, agent_id, environment, is_error, payload"
_SESSION_FIELDS = (
    "agent_id",
    "environment",
    "started_at",
    "ended_at",
    "last_event_at",
    "event_count",
    "size",
    "changed_at",
    "outline",
)
_UPDATE_SESSION = (
    f"UPDATE sessions SET {', '.join(f'{name} = :{name}' for name in _SESSION_FIELDS)}"
    " WHERE id = :id"
)

Batch = dict[str, list[Item]]


@dataclass
class Intake:
    read: int = 0
    added: int = 0


def ingest(
    db: Database,
    org: str,
    items: Iterable[Item],
    report: Callable[[Problem], None],
    progress: Callable[[Intake], None] = lambda intake: None,
) -> Intake:
    """Store `items` batch by batch. Taking the same ones again changes nothing."""
    intake = Intake()
    for batch, count in _batches(items):
        with db.write() as tx:
            added = _store(tx, org, batch, report)
        intake.read += count
        intake.added += added
        progress(intake)
    return intake


def tags_of(outline: RunningSummary) -> set[tuple[str, str]]:
    agents = {("agent_id", name) for name in outline.agents}
    return agents | {("environment", name) for name in outline.environments}


def _batches(items: Iterable[Item]) -> Iterator[tuple[Batch, int]]:
    batch: Batch = {}
    count = size = 0
    for item in items:
        batch.setdefault(item.session_id, []).append(item)
        if isinstance(item, Event):
            count, size = count + 1, size + len(item.text)
        else:
            count, size = count + len(item.events), size + sum(len(e.text) for e in item.events)
        if count >= _BATCH_EVENTS or size >= _BATCH_BYTES or len(batch) == LIST_SIZE:
            yield batch, count
            batch, count, size = {}, 0, 0
    if batch:
        yield batch, count


def _store(tx: Transaction, org: str, batch: Batch, report: Callable[[Problem], None]) -> int:
    tx.exclude(f"intake {org}")
    where = "FROM sessions WHERE org = :org AND session_id IN :names"
    # In one statement and in order of id, as everything that waits for sessions must lock them.
    sql = f"SELECT session_id, id, outline {where} ORDER BY id {{locked}}"
    known = {name: (key, text) for name, key, text in tx.all(sql, org=org, names=list(batch))}

    created: list[Row] = []
    updated: list[dict[str, Any]] = []
    changes = []
    for name, items in batch.items():
        key, text = known.get(name, (None, None))
        outline = RunningSummary(**json.loads(text)) if text else RunningSummary()
        tags, first = tags_of(outline), outline.count + 1
        events, changed = merge(outline, items, _held(tx, key, outline, items), report)
        if not changed:
            continue
        calls = call_rows(events, first, outline.waiting)
        header = outline.header(name)
        last_event_at = header.started_at if outline.last_ts is None else outline.last_ts
        state = dumps({field: getattr(outline, field) for field in outline.__dataclass_fields__})
        fields = (*header[1:], last_event_at, outline.count, outline.size, tx.now, state)
        if key is None:
            created.append((org, name, *fields))
        else:
            updated.append(dict(zip(_SESSION_FIELDS, fields, strict=True), id=key))
        changes.append((name, first, events, calls, tags_of(outline) - tags))

    keys = {name: key for name, (key, _) in known.items()}
    if updated:
        tx.run_each(_UPDATE_SESSION, updated)
    if created:
        tx.insert("sessions", f"org, session_id, {', '.join(_SESSION_FIELDS)}", created)
        keys.update(
            tx.all(f"SELECT session_id, id {where}", org=org, names=[r[1] for r in created])
        )

    event_rows: list[Row] = []
    measured: list[Row] = []
    tag_rows: list[Row] = []
    for name, first, events, calls, tags in changes:
        key = keys[name]
        event_rows += [
            (org, key, seq, e.ts, e.type, e.agent_id, e.environment, _is_error(e), e.text)
            for seq, e in enumerate(events, first)
        ]
        measured += [(org, key, *call) for call in calls]
        tag_rows += [(org, key, *tag) for tag in tags]
    tx.insert("events", _EVENT_COLUMNS, event_rows)
    tx.insert("calls", f"org, session, {CALL_COLUMNS}", measured)
    tx.insert("tags", "org, session, kind, name", tag_rows)
    return len(event_rows)


def _is_error(event: Event) -> int:
    return 0 if error_of(event.type, event.payload) is None else 1


def _held(
    tx: Transaction, key: int | None, outline: RunningSummary, items: list[Item]
) -> list[Held]:
    """The stored events that `items` might repeat. There are none while time moves forward."""
    if outline.last_ts is None:
        return []
    sql = "SELECT ts, type, payload FROM events WHERE session = :key"
    lines = [item for item in items if isinstance(item, Event)]
    if len(lines) < len(items):
        return tx.all(f"{sql} ORDER BY ts, id", key=key)
    times = list({event.ts for event in lines if event.ts <= outline.last_ts})
    return [
        row
        for chunk in chunks(times)
        for row in tx.all(f"{sql} AND ts IN :times", key=key, times=chunk)
    ]
