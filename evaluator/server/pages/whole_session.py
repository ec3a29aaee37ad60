"""A stored session, read whole. The last large one is kept a while, so its pages turn quickly."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...db import Transaction
from ...scoring.session import Session
from ...store import payloads
from ...store.sessions import Snapshot
from ...times import from_micros
from ...wire import MAX_REQUEST_BYTES, SCHEMA_VERSION, EvalRequest
from .. import budget
from .steps import Step, steps_of

MAX_EVENTS = 300_000
_KEPT_FROM_BYTES = 1024 * 1024
_KEPT_SECS = 300
_BYTES_FOR_A_CHARACTER, _BYTES_FOR_AN_EVENT, _BYTES_FOR_A_VALUE = 8, 1000, 128


class Reading(NamedTuple):
    """`weight` is what a request that uses it holds of the budget."""

    session: Session
    steps: list[Step]
    weight: int


_kept: dict[bytes, Reading] = {}
_timers: list[threading.Timer] = []
_keeping = threading.Lock()


def is_readable(tx: Transaction, stored: Snapshot) -> bool:
    """No evaluator is sent a session that is past either limit."""
    packed = payloads.packed_size(tx, stored.key, stored.generation)
    return stored.event_count <= MAX_EVENTS and packed <= MAX_REQUEST_BYTES


@contextmanager
def reading(tx: Transaction, stored: Snapshot) -> Iterator[Reading]:
    """A kept reading counts too, since it may be replaced while this request still uses it."""
    with budget.share() as hold:
        hold(_usual_weight(stored))
        if stored.size < _KEPT_FROM_BYTES:
            yield _read(tx, stored, hold)
        elif kept := _kept.get(digest := _digest(tx, stored)):
            hold(kept.weight)
            yield kept
        else:
            _kept.clear()
            yield _keep(digest, _read(tx, stored, hold))


def _usual_weight(stored: Snapshot) -> int:
    return _BYTES_FOR_A_CHARACTER * stored.size + _BYTES_FOR_AN_EVENT * stored.event_count


def _read(tx: Transaction, stored: Snapshot, hold: budget.Hold) -> Reading:
    header = stored.header
    records = payloads.load(tx, {stored.key: stored.generation})[stored.key]
    # JSON of many small values, such as [{},{}], parses to far more than its size suggests.
    values = sum(budget.count_marks(it.text.encode(errors="replace")) for it in records)
    hold(weight := max(_usual_weight(stored), _BYTES_FOR_A_VALUE * values))
    request = EvalRequest(
        schema_version=SCHEMA_VERSION,
        session_id=header.session_id,
        agent_id=header.agent_id,
        environment=header.environment,
        started_at=from_micros(header.started_at),
        ended_at=None if header.ended_at is None else from_micros(header.ended_at),
        events=payloads.as_events(records),
    )
    del records
    session = Session(request)
    return Reading(session, steps_of(session), weight)


def _digest(tx: Transaction, stored: Snapshot) -> bytes:
    """The content is hashed, since a key and a count can return after an erasure."""
    blocks = sorted(hashlib.sha256(data).digest() for _, data in payloads.blocks(tx, [stored.key]))
    return hashlib.sha256(ascii(stored).encode() + b"".join(blocks)).digest()


def _keep(digest: bytes, read: Reading) -> Reading:
    timer = threading.Timer(_KEPT_SECS, _kept.clear)
    timer.daemon = True
    with _keeping:
        while _timers:
            _timers.pop().cancel()
        _timers.append(timer)
        _kept.clear()
        _kept[digest] = read
        timer.start()
    return read
