"""Spans as they arrived, by trace. A session's events are worked out from them, again and again."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..db import Transaction, chunks
from ..ingest.otlp import session_of
from ..times import HOUR, SECOND
from ..trace.spans import Span
from .erasure import owe_wipe
from .span_packing import pack_spans, unpack_spans
from .tombstones import Tombstones

Loaded = dict[int, list[Span]]  # This spares a transaction unpacking a trace's spans again.

# Until its root comes, a trace may not know its session, so reading it early is mostly wasted.
_ROOT_WAIT = 5 * SECOND
_WAIT_PER_SPAN = SECOND // 1000
# The spans that make a trace a session can come after its others, but not this long after.
_KEEP_WITHOUT_SESSION = HOUR


class Move(NamedTuple):
    """The session that a trace was in, and the one that it is in now. They may be the same."""

    old: str | None
    new: str | None


def add(tx: Transaction, org: str, arrived: Mapping[str, list[Span]], keys: "array[int]") -> Loaded:
    """Store spans by trace id, and add their traces to `keys`. Returns the traces that are new."""
    sql = "SELECT trace_id, id, span_count FROM traces WHERE org = :org AND trace_id IN :ids"
    known = {trace_id for trace_id, _, _ in tx.all(sql, org=org, ids=list(arrived))}
    new = [(org, trace_id, 0, tx.now) for trace_id in arrived if trace_id not in known]
    tx.insert("traces", "org, trace_id, span_count, arrived_at", new)
    loaded, blocks, updates = {}, [], []
    for trace_id, key, stored in tx.all(sql, org=org, ids=list(arrived)):
        spans = _distinct(arrived[trace_id])
        if not stored:
            loaded[key] = spans
        has_root = any(not span.parent_id for span in spans)
        due_at = tx.now + (0 if has_root else _ROOT_WAIT + stored * _WAIT_PER_SPAN)
        blocks.append((key, stored, pack_spans(spans)))
        updates.append({"key": key, "count": stored + len(spans), "now": tx.now, "due": due_at})
        keys.append(key)
    tx.insert("spans", "trace, position, data", blocks)
    tx.run_each(
        "UPDATE traces SET span_count = :count, arrived_at = :now,"
        " due_at = CASE WHEN due_at < :due THEN due_at ELSE :due END WHERE id = :key",
        updates,
    )
    return loaded


def assign(tx: Transaction, org: str, due: int, most: int, loaded: Loaded) -> list[Move]:
    """Give the traces that have new spans their sessions."""
    rows = tx.all(
        "SELECT id, session_id, span_count FROM traces WHERE org = :org AND due_at <= :due"
        f" ORDER BY due_at LIMIT {most:d}",
        org=org,
        due=due,
    )
    if not rows:
        return []
    _load(tx, [key for key, _, _ in rows], loaded)
    moves, updates = [], []
    for key, before, stored in rows:
        spans = loaded[key]
        if len(spans) < stored:  # Some were sent twice.
            tx.run("DELETE FROM spans WHERE trace = :key", key=key)
            tx.insert("spans", "trace, position, data", [(key, 0, pack_spans(spans))])
        name = session_of(spans)
        moves.append(Move(before, name))
        updates.append({"key": key, "name": name, "count": len(spans)})
    sql = "UPDATE traces SET session_id = :name, span_count = :count, due_at = NULL WHERE id = :key"
    tx.run_each(sql, updates)
    _drop_erased(tx, org, {it["key"]: it["name"] for it in updates if it["name"]}, loaded)
    stale = "session_id IS NULL AND due_at IS NULL AND arrived_at < :old"
    _remove(tx, f"org = :org AND {stale}", org=org, old=tx.now - _KEEP_WITHOUT_SESSION)
    return moves


def spans_of(
    tx: Transaction, org: str, names: Sequence[str], loaded: Loaded
) -> dict[str, list[Span]]:
    """All the spans of each of these sessions that has any."""
    sql = "SELECT id, session_id FROM traces WHERE org = :org AND session_id IN :names"
    rows = tx.all(sql, org=org, names=list(names))
    _load(tx, [key for key, _ in rows], loaded)
    found: dict[str, list[Span]] = {}
    for key, name in rows:
        found.setdefault(name, []).extend(loaded[key])
    return found


def sessions_of(tx: Transaction, keys: Sequence[int]) -> list[int]:
    sql = (
        "SELECT s.id FROM traces t JOIN sessions s ON s.org = t.org AND s.session_id = t.session_id"
        " WHERE t.id IN :keys"
    )
    return [key for chunk in chunks(keys) for (key,) in tx.all(sql, keys=list(chunk))]


def _remove(tx: Transaction, where: str, **values: object) -> None:
    tx.run(f"DELETE FROM spans WHERE trace IN (SELECT id FROM traces WHERE {where})", **values)
    tx.run(f"DELETE FROM traces WHERE {where}", **values)


def _drop_erased(tx: Transaction, org: str, names: dict[int, str], loaded: Loaded) -> None:
    """Drop the traces that have turned out to be part of an erased session."""
    tombstones = Tombstones(tx, org)
    reached = tombstones.of_sessions(names.values())
    if keys := [
        key
        for key, name in names.items()
        if name in reached and all(reached[name].covers(span, tx.now) for span in loaded[key])
    ]:
        tombstones.add_traces({loaded[key][0].trace_id: names[key] for key in keys})
        _remove(tx, "id IN :keys", keys=keys)
        owe_wipe(tx, org)


def _load(tx: Transaction, keys: list[int], loaded: Loaded) -> None:
    missing: Loaded = {key: [] for key in keys if key not in loaded}
    sql = "SELECT trace, data FROM spans WHERE trace IN :keys ORDER BY trace, position"
    for chunk in chunks(list(missing)):
        for key, data in tx.all(sql, keys=chunk):
            missing[key] += unpack_spans(data)
    loaded.update({key: _distinct(spans) for key, spans in missing.items()})


def _distinct(spans: Iterable[Span]) -> list[Span]:
    """The first copy stands: a later one may have been redacted under other rules."""
    first: dict[str, Span] = {}
    for span in spans:
        first.setdefault(span.span_id, span)
    return list(first.values())
