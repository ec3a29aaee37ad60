"""The stored events that arriving ones might repeat."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..db import Transaction, chunks
from ..trace.events import Bundle, Event, number_copies
from ..trace.merge import Seal, digests_of, without_exact_copies
from . import payloads
from .changes import Change
from .payloads import Record


def find(
    tx: Transaction,
    sessions: Sequence[Change],
    batch: Mapping[str, list[Event | Bundle]],
    seal: Seal,
) -> Iterator[list[Event]]:
    """What `merge` needs for each session in turn. That is nothing while time moves forward."""
    late = {it.key: _late(it, batch[it.name]) for it in sessions if it.key}
    # A session that is mostly sent again is cheapest to read whole, together with others like it.
    resent = [it for it in sessions if it.key and it.summary.size <= 2 * _size(late[it.key])]
    whole = _whole(tx, resent)
    for session in sessions:
        if not late.get(session.key):
            yield []
        elif session.key in whole:
            yield whole.pop(session.key)
        elif Bundle in map(type, late[session.key]):
            yield _whole(tx, [session])[session.key]
        else:
            lines = [it for it in late[session.key] if isinstance(it, Event)]
            yield _alike(tx, session.key, lines, seal)


def _late(session: Change, items: list[Event | Bundle]) -> list[Event | Bundle]:
    last = session.summary.last_ts
    return [it for it in items if isinstance(it, Bundle) or (last is not None and it.ts <= last)]


def _size(items: list[Event | Bundle]) -> int:
    return sum([len(it.text) if isinstance(it, Event) else it.size for it in items])


def _whole(tx: Transaction, sessions: list[Change]) -> dict[int, list[Event]]:
    if not sessions:
        return {}
    stored = payloads.load(tx, {it.key: it.generation for it in sessions})
    sql = "SELECT id, digest FROM events WHERE session IN :keys AND digest IS NOT NULL"
    digests: dict[int, int] = dict(tx.all(sql, keys=list(stored)))
    return {key: _events(records, digests) for key, records in stored.items()}


def _alike(tx: Transaction, key: int, lines: list[Event], seal: Seal) -> list[Event]:
    """The events at the same times that have no digest, and those with the same digests."""
    sql = "SELECT id FROM events WHERE session = :key AND ts IN :times AND digest IS NULL"
    ids = [
        number
        for times in chunks(list({event.ts for event in lines}))
        for (number,) in tx.all(sql, key=key, times=times)
    ]
    held = _events(payloads.pick(tx, key, ids), {})
    wanted = {it for event in without_exact_copies(lines, held) for it in digests_of(event, seal)}
    sql = "SELECT ts, id, type, digest FROM events WHERE session = :key AND digest IN :digests"
    return held + [
        Event("", "", "", kind, ts, "", {}, number, 0, digest)
        for digests in chunks(list(wanted))
        for ts, number, kind, digest in tx.all(sql, key=key, digests=digests)
    ]


def _events(records: Iterable[Record], digests: Mapping[int, int]) -> list[Event]:
    """They have only the fields that tell events apart."""
    events = [
        Event("", "", "", kind, ts, text, {}, number, 0, digests.get(number))
        for ts, number, kind, text in payloads.as_rows(records)
    ]
    number_copies(events)
    return events
