"""The latest scores in brief, at a cost that does not grow with the store."""

from typing import NamedTuple

from ...db import Transaction
from ...times import HOUR
from .totals import SCALE, Totals

MAX_RESULTS, MAX_SERIES = 10_000, 200


class RecentScore(NamedTuple):
    agent_id: str
    key: str
    sessions: int
    mean: float


def recent_scores(tx: Transaction, org: str) -> list[RecentScore]:
    """Sessions' latest results of the last hour. The agents and keys with the most come first."""
    rows = tx.all(
        f"SELECT agent_id, key, COUNT(*), SUM(value * {SCALE!r}) FROM scores WHERE evaluation IN"
        " (SELECT id FROM evaluations WHERE org = :org AND completed_at >= :since"
        f" ORDER BY completed_at DESC, id DESC LIMIT {MAX_RESULTS}) AND latest + 0 = 1"
        f" GROUP BY agent_id, key ORDER BY COUNT(*) DESC, agent_id, key LIMIT {MAX_SERIES}",
        org=org,
        since=tx.now - HOUR,
    )
    return [RecentScore(agent, key, n, Totals(n, total).mean) for agent, key, n, total in rows]
