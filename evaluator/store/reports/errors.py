"""Failed and unanswered calls, grouped by tool or model and by masked message."""

from collections.abc import Sequence
from typing import NamedTuple

from ...db import Transaction, chunks
from ...trace.error_groups import label
from ..conditions import ERROR_LABEL, SESSIONS
from ..filters import Filter
from ..selection import matching


class Group(NamedTuple):
    """`kind` is "model" or "tool". `last_at` is when the latest of its sessions started."""

    kind: str
    name: str
    error: str
    calls: int
    sessions: int
    last_at: int

    @property
    def label(self) -> str:
        return label(self.name, self.error)


def groups(tx: Transaction, wanted: Filter, limit: int) -> tuple[list[Group], int]:
    """Those that reached the most sessions, and how many groups there are in all.

    A filter on errors also picks the groups, since it cannot ask for two of them at once.
    """
    where = matching(tx, SESSIONS, wanted)
    if wanted.errors:
        where.add(f"{ERROR_LABEL} IN ?", list(wanted.errors))
    # A filter cannot tell a tool from a model of the same name, so they share a group here too.
    rows = tx.all(
        "SELECT MAX(x.kind), x.name, x.error, COUNT(*), COUNT(DISTINCT x.session),"
        " MAX(s.started_at), COUNT(*) OVER () FROM sessions s JOIN calls x ON x.session = s.id"
        f" WHERE {where} AND x.error IS NOT NULL GROUP BY x.name, x.error"
        f" ORDER BY 5 DESC, 4 DESC, 2, 3 LIMIT {limit:d}",
        **where.parameters,
    )
    return [Group(*row[:-1]) for row in rows], rows[0][-1] if rows else 0


def of_sessions(tx: Transaction, keys: Sequence[int]) -> dict[int, set[str]]:
    """The labels of each session's groups. A session with no error is left out."""
    found: dict[int, set[str]] = {}
    sql = "SELECT session, name, error FROM calls WHERE session IN :keys AND error IS NOT NULL"
    for chunk in chunks(keys):
        for key, name, error in tx.all(sql, keys=list(chunk)):
            found.setdefault(key, set()).add(label(name, error))
    return found
