"""Write what has changed in sessions. This marks them for evaluation, and never touches a job."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..db import Row, Transaction, chunks
from ..times import DAY, from_micros
from ..trace.events import Event, Header
from ..trace.failure import error_of
from ..trace.running_summary import RunningSummary
from ..wire import AgentEvent
from . import recording, revisions
from .lanes import lane_of
from .session_keys import keys_by_id

MAX_CLOCK_LEAD = DAY
_EVENT_COLUMNS = "org, session, id, ts, type, agent_id, environment, is_error, digest, from_spans"
_SESSION_FIELDS = (
    "agent_id",
    "environment",
    "started_at",
    "ended_at",
    "last_event_at",
    "event_count",
    "size",
    "generation",
    "changed_at",
    "quiet_since",
    "lane",
    "summary",
)
_UPDATE_SESSION = (
    f"UPDATE sessions SET {', '.join(f'{name} = :{name}' for name in _SESSION_FIELDS)}"
    " WHERE id = :id"
)


@dataclass(slots=True)
class Change:
    """A session being written. `key` is 0 until it has a row, and `fresh` are its new events."""

    name: str
    key: int = 0
    generation: int = 0
    last_event_at: int | None = None
    summary: RunningSummary = field(default_factory=RunningSummary)
    stored_tags: frozenset[tuple[str, str]] = frozenset()
    stored_header: Header | None = None
    fresh: list[Event] = field(default_factory=list)
    header: Header = field(init=False)

    def fresh_as_sent(self) -> list[AgentEvent]:
        return [AgentEvent(it.id, from_micros(it.ts), it.type, it.payload) for it in self.fresh]


def begin(tx: Transaction, org: str, names: Sequence[str]) -> list[Change]:
    """Lock these sessions, and give each one's state."""
    # Everything locks sessions in one statement and in order of id, so that nothing deadlocks.
    rows = tx.all(
        "SELECT session_id, id, generation, last_event_at, summary FROM sessions"
        " WHERE org = :org AND session_id IN :names ORDER BY id {locked}",
        org=org,
        names=list(names),
    )
    known = {}
    for name, key, generation, last_event_at, stored in rows:
        summary = RunningSummary.from_json(stored)
        known[name] = Change(name, key, generation, last_event_at, summary, tags_of(summary))
        known[name].stored_header = summary.header(name)
    return [known.get(name) or Change(name) for name in names]


def save(tx: Transaction, org: str, changes: Sequence[Change], *, from_spans: bool) -> None:
    """Write all but the payloads. This gives each session its key and each new event its id."""
    _save_sessions(tx, org, changes)
    number = _reserve_event_ids(tx, org, sum(len(change.fresh) for change in changes))
    source = int(from_spans)
    events: list[Row] = []
    tags: list[Row] = []
    for change in changes:
        key = change.key
        for it in change.fresh:
            it.id = number = number + 1
            failed = 0 if error_of(it.type, it.payload) is None else 1
            kind, agent, env = it.type, it.agent_id, it.environment
            events.append((org, key, number, it.ts, kind, agent, env, failed, it.digest, source))
        current = tags_of(change.summary)
        tags += [(org, key, *tag) for tag in current - change.stored_tags]
        remove_tags(tx, org, key, change.stored_tags - current)
    tx.insert("events", _EVENT_COLUMNS, events)
    tx.insert("tags", "org, session, kind, name", tags)


def drop_events(tx: Transaction, change: Change, ids: Sequence[int]) -> None:
    """The caller must then replace the session's payloads."""
    for chunk in chunks(ids):
        tx.run("DELETE FROM events WHERE session = :key AND id IN :ids", key=change.key, ids=chunk)
    change.generation += bool(ids)


def tags_of(summary: RunningSummary) -> frozenset[tuple[str, str]]:
    agents = [("agent_id", name) for name in summary.agents]
    return frozenset(agents + [("environment", name) for name in summary.environments])


def remove_tags(tx: Transaction, org: str, key: int, tags: frozenset[tuple[str, str]]) -> None:
    sql = "DELETE FROM tags WHERE org = :org AND kind = :kind AND name = :name AND session = :key"
    for kind, name in tags:
        tx.run(sql, org=org, kind=kind, name=name, key=key)


def _save_sessions(tx: Transaction, org: str, changes: Sequence[Change]) -> None:
    created: list[Row] = []
    updated: list[dict[str, Any]] = []
    for change in changes:
        summary = change.summary
        change.header = header = summary.header(change.name)
        last_event_at = _last_believable_time(change, tx.now)
        fields: Row = (*header[1:], last_event_at, summary.count, summary.size, change.generation)
        fields += (tx.now, tx.now, lane_of(tx.now - last_event_at, len(changes)), summary.to_json())
        stored = change.stored_header
        if stored and stored._replace(ended_at=header.ended_at) != header:
            recording.follow(tx, change.key, header)
        if change.key:
            updated.append(dict(zip(_SESSION_FIELDS, fields, strict=True), id=change.key))
        else:
            created.append((org, change.name, *fields))
    headers = (it for change in changes for it in (change.stored_header, change.header) if it)
    revisions.mark(tx, ((org, it.started_at) for it in headers))
    if updated:
        tx.run_each(_UPDATE_SESSION, updated)
    if created:
        tx.insert("sessions", f"org, session_id, {', '.join(_SESSION_FIELDS)}", created)
        new = {change.name: change for change in changes if not change.key}
        for name, key in keys_by_id(tx, org, new).items():
            new[name].key = key


def _last_believable_time(change: Change, now: int) -> int:
    """An event that is dated years ahead must not keep its session from ever growing old."""
    last = change.header.started_at if change.summary.last_ts is None else change.summary.last_ts
    if last <= now + MAX_CLOCK_LEAD:
        return last
    times = [change.last_event_at, *(event.ts for event in change.fresh)]
    return max((ts for ts in times if ts is not None and ts <= now + MAX_CLOCK_LEAD), default=now)


def _reserve_event_ids(tx: Transaction, org: str, count: int) -> int:
    """Returns the id before the first. Blocks hold their ids, so the database cannot pick them."""
    tx.run(
        "INSERT INTO event_ids (org, last_id) VALUES (:org, :count)"
        " ON CONFLICT (org) DO UPDATE SET last_id = event_ids.last_id + :count",
        org=org,
        count=count,
    )
    ((last_id,),) = tx.all("SELECT last_id FROM event_ids WHERE org = :org", org=org)
    return int(last_id) - count
