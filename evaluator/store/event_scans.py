"""Questions about events that no index answers, so that they read the payloads or every row."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..db import Transaction
from ..times import format_time
from ..trace.fields import string
from .events import Listed, find, payloads_of
from .filters import Filter
from .paging import Page
from .results import Json
from .search import Words

_BATCH = 1000


class Scan(NamedTuple):
    """The events of `wanted` that have one of the `error_types` and one of the `terms`, if given.

    `reserve` is told the size of the largest session that is about to be read.
    """

    tx: Transaction
    wanted: Filter
    error_types: Sequence[str]
    terms: Sequence[Words]
    reserve: Callable[[int], None]

    def page(self, limit: int, cursor: str | None, ascending: bool) -> Page[Listed]:
        """It stops once the page is full, so the page after may be empty."""
        if not (self.error_types or self.terms):
            return find(self.tx, self.wanted, limit, cursor, ascending)
        rows = list(islice(self._matches(cursor, ascending), limit))
        return Page(rows, rows[-1].cursor if len(rows) == limit else None)

    def totals(self) -> Json:
        total, sessions, agents, last = 0, set(), set(), None
        for it in self._matches(None, ascending=True):
            total, last = total + 1, it.ts
            sessions.add(it.session)
            agents.add(it.agent_id)
        last_ts = None if last is None else format_time(last)
        return {
            "total": total,
            "sessions": len(sessions),
            "agents": len(agents),
            "last_ts": last_ts,
        }

    def error_type_names(self) -> list[str]:
        texts = (text for rows in self._batches(None, True) for _, text in self._read(rows))
        return sorted({name for text in texts if (name := _error_type(text))})

    def _matches(self, cursor: str | None, ascending: bool) -> Iterator[Listed]:
        for rows in self._batches(cursor, ascending):
            if self.error_types or self.terms:
                kept = sorted(at for at, text in self._read(rows) if self._passes(text))
                yield from (rows[at] for at in kept)
            else:
                yield from rows

    def _passes(self, text: str) -> bool:
        if self.error_types and _error_type(text) not in self.error_types:
            return False
        return not self.terms or any(term.are_in_a_value(text) for term in self.terms)

    def _batches(self, cursor: str | None, ascending: bool) -> Iterator[list[Listed]]:
        while True:
            page = find(self.tx, self.wanted, _BATCH, cursor, ascending)
            yield page.rows
            if not (cursor := page.next_cursor):
                return

    def _read(self, rows: list[Listed]) -> Iterator[tuple[int, str]]:
        self.reserve(max((it.session_size for it in rows), default=0))
        return payloads_of(self.tx, rows)


def event_types(tx: Transaction, org: str) -> list[str]:
    # Joining "" to the column keeps to the table's own order, which is faster than its index.
    sql = "SELECT DISTINCT type FROM events WHERE org || '' = :org"
    return sorted(name for (name,) in tx.all(sql, org=org))


def call_names(tx: Transaction, org: str, kind: str) -> list[str]:
    """Every "model" or "tool" that was called."""
    sql = (
        "SELECT DISTINCT name FROM calls WHERE kind = :kind AND name <> ''"
        " AND session IN (SELECT id FROM sessions WHERE org = :org)"
    )
    return sorted(name for (name,) in tx.all(sql, org=org, kind=kind))


def _error_type(text: str) -> str | None:
    return string(json.loads(text), "error_type") if "error_type" in text else None
