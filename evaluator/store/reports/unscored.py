"""The sessions that a comparison leaves out because they have no result yet.

Runs that crashed are scored last, if ever, so a comparison without them can look too good.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from ...analysis.comparison import ALARMS, Outcome, extremes
from ...times import MINUTE
from ..conditions import SESSIONS
from ..filters import Filter
from ..selection import matching
from .comparison import Sides

# A busy store always has sessions under way. They are the newest of their side, and still active.
_NEWEST_SHARE = 0.01
_ACTIVE_WITHIN = 10 * MINUTE
_NO_RESULT = "NOT EXISTS (SELECT 1 FROM evaluations r WHERE r.session = s.id)"


class Unscored(NamedTuple):
    """`overdue` are the ids of those that are not under way. They could fail the keys `at_risk`."""

    sessions: int
    overdue: list[str]
    at_risk: list[str]


class _Session(NamedTuple):
    key: int
    id: str
    last_event_at: int


def unscored(sides: Sides, lower_is_better: Collection[str], only: Collection[str]) -> Unscored:
    """Compare again, as if the overdue sessions had turned out as badly as they can."""
    before, after = sides.split.baseline.wanted, sides.split.candidate.wanted
    # Two evaluator versions share their sessions, and it is the candidate that will score them.
    old_count, old = _overdue(sides, before, len(sides.baseline)) if before != after else (0, {})
    new_count, new = _overdue(sides, after, len(sides.candidate))
    at_risk: set[str] = set()
    if old or new:
        best, worst = extremes((sides.baseline, sides.candidate), lower_is_better)
        for outcome in (worst, Outcome(lost=True)):
            feared = replace(
                sides,
                baseline={**sides.baseline, **dict.fromkeys(old, best)},
                candidate={**sides.candidate, **dict.fromkeys(new, outcome)},
                keys=sides.keys | old | new,
            )
            changes = feared.changes(lower_is_better, only)
            at_risk.update(it.key for it in changes if it.verdict in ALARMS)
    return Unscored(old_count + new_count, [*new, *old], sorted(at_risk))


def _overdue(sides: Sides, wanted: Filter, scored: int) -> tuple[int, dict[str, int]]:
    """How many of a side's sessions have no result, and the keys of the overdue ones by id."""
    tx, where = sides.tx, matching(sides.tx, SESSIONS, wanted)
    source, order = f"FROM sessions s WHERE {where}", "ORDER BY s.started_at DESC, s.id DESC"
    sql = f"SELECT s.id, s.session_id, s.last_event_at {source} AND {_NO_RESULT} {order}"
    found = [
        it
        for it in map(_Session._make, tx.all(sql, **where.parameters))
        if sides.tasks is None or it.key in sides.tasks
    ]
    sql = f"SELECT s.id {source} {order} LIMIT {int((scored + len(found)) * _NEWEST_SHARE)}"
    newest = {key for (key,) in tx.all(sql, **where.parameters)}
    return len(found), {
        it.id: it.key
        for it in found
        if it.key not in newest or it.last_event_at < tx.now - _ACTIVE_WITHIN
    }
