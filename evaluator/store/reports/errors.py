"""Failed and unanswered calls, grouped by tool or model and by masked message."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...db import Transaction, chunks
from ...trace.error_groups import label
from ..conditions import ERROR_LABEL, SESSIONS
from ..filters import Filter
from ..selection import matching
from ..where import Reach
from .buckets import Buckets
from .sums import Group, Reading, Sums


class ErrorGroup(NamedTuple):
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


def groups(
    tx: Transaction, wanted: Filter, buckets: Buckets, limit: int, sums: Sums
) -> tuple[list[ErrorGroup], int]:
    """Return the groups that reached the most sessions, and how many there are in all."""
    found: dict[tuple[str, str], ErrorGroup] = {}
    for part in sums.read(tx, wanted, buckets, ["errors"], partial(_read, tx))["errors"]:
        kind, name, error, calls, sessions = part.figures
        old = found.get((name, error)) or ErrorGroup(kind, name, error, 0, 0, part.at)
        counts = old.calls + calls, old.sessions + sessions
        last_at = max(old.last_at, part.at)
        found[name, error] = ErrorGroup(max(old.kind, kind), name, error, *counts, last_at)
    ranked = sorted(found.values(), key=lambda it: (-it.sessions, -it.calls, it.name, it.error))
    return ranked[:limit], len(ranked)


def _read(tx: Transaction, wanted: Filter) -> Reading:
    """A filter on errors also picks the groups, since it cannot ask for two of them at once."""
    where = matching(tx, SESSIONS, wanted, Reach.ALL)
    if wanted.errors:
        where.add(f"{ERROR_LABEL} IN ?", list(wanted.errors))
    # A filter cannot tell a tool from a model of the same name, so they share a group here too.
    rows = tx.all(
        "SELECT MAX(s.started_at), s.agent_id, s.environment, MAX(x.kind), x.name, x.error,"
        " COUNT(*), COUNT(DISTINCT x.session) FROM sessions s JOIN calls x ON x.session = s.id"
        f" WHERE {where} AND x.error IS NOT NULL GROUP BY 2, 3, 5, 6",
        **where.parameters,
    )
    return {"errors": [Group(at, agent, env, rest) for at, agent, env, *rest in rows]}


def of_sessions(tx: Transaction, keys: Sequence[int]) -> dict[int, set[str]]:
    """The labels of each session's groups. A session with no error is left out."""
    found: dict[int, set[str]] = {}
    sql = "SELECT session, name, error FROM calls WHERE session IN :keys AND error IS NOT NULL"
    for chunk in chunks(keys):
        for key, name, error in tx.all(sql, keys=list(chunk)):
            found.setdefault(key, set()).add(label(name, error))
    return found
