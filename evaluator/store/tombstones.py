"""What keeps an erased session from coming back: salted hashes of its id and its traces' ids.

A deleted session's id is barred for good, and so is every trace of an erased session. A pruned
session's id is barred only for what the session had reached, so that a chat can resume.
"""

import secrets
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import NamedTuple

from ..db import Transaction, chunks
from ..ingest.otlp import session_of
from ..times import LATEST
from ..trace.events import Bundle, Event
from ..trace.spans import Span
from .changes import MAX_CLOCK_LEAD

_SESSION, _TRACE = b"session", b"trace"


class Reach(NamedTuple):
    """How far a session had got when it was erased."""

    last_event_at: int
    event_count: int

    def covers(self, item: Event | Bundle | Span, now: int) -> bool:
        if self.last_event_at == LATEST:
            return True
        if isinstance(item, Bundle):
            if item.is_transcript:  # Its times are made up each time that it is read.
                return len(item.events) <= self.event_count
            return all(self.covers(event, now) for event in item.events)
        at = item.ts if isinstance(item, Event) else item.start
        # A date that is far ahead never counted as the session's last, so it shows nothing new.
        return not self.last_event_at < at <= now + MAX_CLOCK_LEAD


FOR_GOOD = Reach(LATEST, 0)


class Tombstones:
    """One organization's tombstones. The transaction must have called `refresh.take_turn`."""

    def __init__(self, tx: Transaction, org: str) -> None:
        self._tx, self._org = tx, org
        rows = tx.all("SELECT salt FROM tombstone_salts WHERE org = :org", org=org)
        self._salt: bytes = rows[0][0] if rows else b""  # There is none until the first erasure.

    def add_sessions(self, reached: Mapping[str, Reach]) -> None:
        if reached and not self._salt:
            self._salt = secrets.token_bytes(16)
            self._tx.insert("tombstone_salts", "org, salt", [(self._org, self._salt)])
        earlier = self.of_sessions(reached)
        rows = [
            (self._digest(_SESSION, name), *map(max, reach, earlier.get(name, reach)))
            for name, reach in reached.items()
        ]
        self._remove([self._digest(_SESSION, name) for name in earlier])
        self._tx.insert("tombstones", "digest, last_event_at, event_count", rows)

    def add_traces(self, session_ids: Mapping[str, str]) -> None:
        """Takes the id of each trace's session, which has a tombstone already."""
        rows = [
            (self._digest(_TRACE, trace_id), *FOR_GOOD, self._digest(_SESSION, name))
            for trace_id, name in session_ids.items()
        ]
        self._tx.insert("tombstones", "digest, last_event_at, event_count, parent", rows)

    def of_sessions(self, names: Iterable[str]) -> dict[str, Reach]:
        return self._find(_SESSION, names)

    def screen_sessions(self, batch: dict[str, list[Event | Bundle]]) -> int:
        """Take what was erased out of `batch`. Returns how many events that was."""
        count = 0
        for name, reach in self.of_sessions(batch).items():
            for item in batch.pop(name):
                if reach.covers(item, self._tx.now):
                    count += len(item.events) if isinstance(item, Bundle) else 1
                else:
                    batch.setdefault(name, []).append(item)
        return count

    def screen_traces(self, batch: dict[str, list[Span]]) -> int:
        """Take erased traces out of `batch`. Returns how many spans that was."""
        return sum(len(batch.pop(trace_id)) for trace_id in self._find(_TRACE, batch))

    def lift(self, names: Iterable[str], traces: Mapping[str, list[Span]]) -> None:
        """Let these sessions in again, and these traces with the sessions that they were in."""
        if not self._salt:
            return
        named = [*names, *filter(None, map(session_of, traces.values()))]
        digests = [self._digest(_TRACE, trace_id) for trace_id in traces]
        sql = "SELECT parent FROM tombstones WHERE digest IN :them"
        parents = [it for chunk in chunks(digests) for (it,) in self._tx.all(sql, them=chunk)]
        self._remove([*digests, *parents, *(self._digest(_SESSION, name) for name in named)])

    def _find(self, kind: bytes, names: Iterable[str]) -> dict[str, Reach]:
        name_of = {self._digest(kind, name): name for name in names} if self._salt else {}
        sql = "SELECT digest, last_event_at, event_count FROM tombstones WHERE digest IN :them"
        return {
            name_of[digest]: Reach(*reach)
            for chunk in chunks(list(name_of))
            for digest, *reach in self._tx.all(sql, them=chunk)
        }

    def _remove(self, digests: list[bytes]) -> None:
        for chunk in chunks(digests):
            self._tx.run("DELETE FROM tombstones WHERE digest IN :them", them=chunk)

    def _digest(self, kind: bytes, name: str) -> bytes:
        return blake2b(name.encode(), digest_size=16, salt=self._salt, person=kind).digest()
