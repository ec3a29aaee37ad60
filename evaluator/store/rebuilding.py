"""Work out a stale session again: its figures, and its events if it came as spans."""

import json
from collections.abc import Iterator

from ..db import Transaction
from ..ingest.otlp import read_session
from ..trace.events import Bundle, Event
from ..trace.running_summary import by_time
from ..wire import AgentEvent
from . import changes, figures, labels, payloads, revisions, traces
from .changes import Change
from .payloads import Record
from .refresh import mark
from .removal import remove_sessions

_STEP_SESSIONS = 200
_STEP_BYTES = 8 * 1024 * 1024


def step(tx: Transaction, org: str, due: int, loaded: traces.Loaded) -> int:
    """Refresh one transaction's worth of what is due. Returns how many events that added."""
    heirs = _follow(tx, org, traces.assign(tx, org, due, _STEP_SESSIONS, loaded))
    # Labels can only follow a trace if both of its sessions are rebuilt together.
    names = list(dict.fromkeys([*heirs, *heirs.values(), *_due(tx, org, due)]))
    if not names:
        return 0
    sql = "DELETE FROM stale_sessions WHERE org = :org AND session_id IN :names"
    tx.run(sql, org=org, names=names)
    spans = traces.spans_of(tx, org, names, loaded)
    bundles = {name: read_session(name, its) for name, its in spans.items()}
    return _rebuild(tx, org, changes.begin(tx, org, names), bundles, heirs)


def _follow(tx: Transaction, org: str, moves: list[traces.Move]) -> dict[str, str]:
    """Mark these traces' sessions as stale. Returns where each labelled session's trace went."""
    if affected := {name for move in moves for name in move if name}:
        sql = "SELECT session_id, size FROM sessions WHERE org = :org AND session_id IN :names"
        sizes: dict[str, int] = dict(tx.all(sql, org=org, names=list(affected)))
        mark(tx, org, [(name, sizes.get(name, 0)) for name in sorted(affected)])
    moved = {old: new for old, new in moves if old and new and old != new}
    return {old: moved[old] for old in labels.labelled(tx, org, list(moved))}


def _due(tx: Transaction, org: str, due: int) -> Iterator[str]:
    """The sessions that have been stale the longest, as far as one step has room."""
    sql = "SELECT session_id, size FROM stale_sessions WHERE org = :org AND due_at <= :due"
    room = _STEP_BYTES
    for name, size in tx.all(f"{sql} ORDER BY due_at LIMIT {2 * _STEP_SESSIONS}", org=org, due=due):
        if room > 0:
            yield name
        room -= size


def _rebuild(
    tx: Transaction,
    org: str,
    sessions: list[Change],
    bundles: dict[str, Bundle],
    heirs: dict[str, str],
) -> int:
    stored = payloads.load(tx, {it.key: it.generation for it in sessions if it.key})
    sql = "SELECT DISTINCT session FROM events WHERE session IN :keys AND from_spans = 1"
    had_spans = {key for (key,) in tx.all(sql, keys=list(stored))}
    kept, changed, emptied = [], [], []
    for change in sessions:
        records, bundle = stored.get(change.key, []), bundles.get(change.name)
        is_changed = False
        if bundle or change.key in had_spans:
            records, is_changed = _with_spans(tx, change, records, bundle)
        if is_changed and not (records or change.fresh):
            emptied.append(change.key)  # Its trace has turned out to be part of another session.
        elif change.key or change.fresh:
            kept.append((change, records))
            if is_changed:
                changed.append(change)
    changes.save(tx, org, changed, from_spans=True)
    keys = {change.name: change.key for change in sessions}
    for old, new in heirs.items():
        if keys[old] in emptied and keys[new]:
            labels.move(tx, keys[old], keys[new])
    remove_sessions(tx, org, emptied)
    for change, records in kept:
        payloads.replace(
            tx, change.key, change.generation, records + payloads.records_of(change.fresh)
        )
    revisions.mark(tx, ((org, it.summary.header(it.name).started_at) for it, _ in kept))
    figures.remove(tx, list(stored))
    figures.add(
        tx, org, ((it.key, it.summary.header(it.name), _events(it, old)) for it, old in kept)
    )
    return sum(len(change.fresh) for change in changed)


def _events(change: Change, kept: list[Record]) -> list[AgentEvent]:
    return sorted(payloads.as_events(kept) + change.fresh_as_sent(), key=lambda event: event.ts)


def _with_spans(
    tx: Transaction, change: Change, records: list[Record], bundle: Bundle | None
) -> tuple[list[Record], bool]:
    """Swap the events that came from spans for `bundle`'s. One that is unchanged keeps its id.

    Returns the records that stay, and whether the session has changed.
    """
    sql = "SELECT id, agent_id, environment FROM events WHERE session = :key AND from_spans = 0"
    rows = tx.all(sql, key=change.key) if records else []
    sent = {number: (agent, environment) for number, agent, environment in rows}
    gone = {(it.ts, it.type, it.text): it.id for it in records if it.id not in sent}
    derived = bundle.events if bundle else []
    change.fresh = [it for it in derived if gone.pop((it.ts, it.type, it.text), None) is None]
    if not (change.fresh or gone):
        return records, False
    changes.drop_events(tx, change, list(gone.values()))
    others = [
        Event(change.name, *sent[it.id], it.type, it.ts, it.text, json.loads(it.text))
        for it in records
        if it.id in sent
    ]
    change.summary.restart(sorted(derived + others, key=by_time))
    if bundle:
        change.summary.declare(bundle.header)
    removed = set(gone.values())
    return [record for record in records if record.id not in removed], True
