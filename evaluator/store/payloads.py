"""Events' payloads, packed in blocks by session in the order of their ids.

A session's `generation` rises when events are taken out of it, as late spans or a longer
transcript can do. The blocks of an earlier generation stay while a job still has to send them.
"""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ..db import Row, Transaction, chunks
from ..times import from_micros
from ..trace.events import Event
from ..trace.trimming import EventRow, Repeats
from ..wire import AgentEvent
from .packing import Pieces, cut, joined, pack, unpack

BLOCK_COLUMNS = "session, generation, first_id, last_id, data"
_BLOCK_EVENTS = 1000


class Record(NamedTuple):
    """A stored event. Records sort into the session's order."""

    ts: int
    id: int
    type: str
    pieces: Pieces

    @property
    def text(self) -> str:
        return joined(self.pieces)


# This is twice as fast as `Record._make`.
_record: Callable[[Row], Record] = partial(tuple.__new__, Record)


def records_of(events: Iterable[Event]) -> list[Record]:
    return [_record((it.ts, it.id, it.type, cut(it.text))) for it in events]


def block_rows(session: int, generation: int, records: Sequence[Record]) -> list[Row]:
    return [
        (session, generation, block[0].id, block[-1].id, pack(block))
        for block in chunks(records, _BLOCK_EVENTS)
    ]


def load(tx: Transaction, generations: Mapping[int, int]) -> dict[int, list[Record]]:
    """The records of each session, as of the given generation, in order of arrival."""
    found: dict[int, list[Record]] = {session: [] for session in generations}
    sql = "SELECT session, first_id, generation, data FROM payloads WHERE session IN :keys"
    for session, _, generation, data in sorted(tx.all(sql, keys=list(found))):
        if generation == generations[session]:
            found[session] += map(_record, unpack(data))
    return found


def pick(tx: Transaction, session: int, ids: Collection[int]) -> Iterator[Record]:
    """Some of a session's current records, with one block in memory at a time."""
    wanted, in_order = set(ids), sorted(ids)
    source = (
        "FROM payloads WHERE session = :session"
        " AND generation = (SELECT generation FROM sessions WHERE id = :session)"
    )
    ranges = tx.all(f"SELECT first_id, last_id {source}", session=session) if ids else []
    for first, last in sorted(ranges):
        if bisect_left(in_order, first) < bisect_right(in_order, last):
            sql = f"SELECT data {source} AND first_id = :first"
            for (data,) in tx.all(sql, session=session, first=first):
                records = map(_record, unpack(data))
                yield from (record for record in records if record.id in wanted)


def blocks(tx: Transaction, keys: Sequence[int]) -> Iterator[tuple[int, bytes]]:
    """The sessions' current blocks, still packed. A large one is fetched only in its turn."""
    listing = (
        "SELECT session, generation, first_id, CASE WHEN LENGTH(data) < 16384 THEN data END"
        " FROM payloads WHERE session IN :keys"
        " AND generation = (SELECT generation FROM sessions WHERE id = session)"
    )
    one = "SELECT data FROM payloads WHERE session = :key AND generation = :g AND first_id = :first"
    for chunk in chunks(keys, 100):
        for key, generation, first, small in tx.all(listing, keys=list(chunk)):
            for (data,) in [(small,)] if small else tx.all(one, key=key, g=generation, first=first):
                yield key, data


def replace(tx: Transaction, session: int, generation: int, records: Sequence[Record]) -> None:
    """Make these the session's only blocks, apart from those that a job has pinned."""
    tx.run(
        "DELETE FROM payloads WHERE session = :session AND (generation = :generation"
        " OR generation NOT IN (SELECT generation FROM jobs WHERE session = :session))",
        session=session,
        generation=generation,
    )
    tx.insert("payloads", BLOCK_COLUMNS, block_rows(session, generation, records))


def as_events(records: Iterable[Record]) -> list[AgentEvent]:
    """Sort the records, and leave out repeated history, which can be most of their size."""
    trim = Repeats().trim
    return [
        AgentEvent(number, from_micros(ts), kind, trim(kind, json.loads(text)))
        for ts, number, kind, text in as_rows(records)
    ]


def as_rows(records: Iterable[Record]) -> Iterator[EventRow]:
    return ((ts, number, kind, joined(pieces)) for ts, number, kind, pieces in sorted(records))


def packed_size(tx: Transaction, session: int, generation: int) -> int:
    sql = "SELECT SUM(LENGTH(data)) FROM payloads WHERE session = :key AND generation = :it"
    return int(tx.all(sql, key=session, it=generation)[0][0] or 0)
