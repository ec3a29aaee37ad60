"""Exact statistics over any number of results."""

from collections.abc import Sequence
from dataclasses import replace

from ...analysis.summary import Stat, percentile, summarize, with_failures
from ...db import Transaction
from ...times import DAY, HOUR, MINUTE, format_time
from ..conditions import EVALUATIONS, SCORES
from ..evaluations import FAILURES, score_keys
from ..filters import STATUSES, Filter
from ..results import Json
from ..selection import can_apply, matching, searched
from .buckets import WEEK, Buckets
from .totals import SCALE, Totals

_UNITS = {"minute": MINUTE, "hour": HOUR, "day": DAY, "week": WEEK}
_MAX_BUCKETS = 120
# Fetching a score costs about as much as stepping over this many in an index.
_FETCH_COST = 8


def aggregate(tx: Transaction, wanted: Filter) -> Json:
    wanted = searched(tx, EVALUATIONS, wanted)
    timeline = _timeline(tx, wanted)
    counts = {status: sum(point[status] for point in timeline["points"]) for status in STATUSES}
    stats = _score_stats(tx, wanted, counts["done"])
    return {
        "total": sum(counts.values()),
        "status_counts": counts,
        "score_stats": with_failures(stats, _failures(tx, wanted)),
        "timeline": timeline,
    }


def _failures(tx: Transaction, wanted: Filter) -> dict[str, int]:
    where = matching(tx, EVALUATIONS, replace(wanted, incomplete=True))
    sql = f"SELECT f.key, COUNT(*) FROM {FAILURES} WHERE {where} GROUP BY 1"
    return dict(tx.all(sql, **where.parameters))


def _score_stats(tx: Transaction, wanted: Filter, done: int) -> Sequence[Stat]:
    if not done:
        return []
    if not can_apply(SCORES, *wanted.given()) or is_narrow(tx, done):
        where = matching(tx, EVALUATIONS, wanted)
        chosen = f"SELECT e.id FROM evaluations e WHERE {where}"
        sql = f"SELECT key, value FROM scores WHERE evaluation IN ({chosen})"
        return summarize(tx.all(sql, **where.parameters))
    stats = (_scanned_stat(tx, wanted, key) for key in score_keys(tx, wanted.org))
    return [stat for stat in stats if stat]


def is_narrow(tx: Transaction, count: int) -> bool:
    """Whether `count` results are better fetched than found by a scan of a whole index."""
    sql = "SELECT (SELECT MAX(id) FROM evaluations) - (SELECT MIN(id) FROM evaluations)"
    return count < 1000 or bool(count * _FETCH_COST < tx.all(sql)[0][0])


def _scanned_stat(tx: Transaction, wanted: Filter, key: str) -> Stat | None:
    where = matching(tx, SCORES, wanted).add("c.key = ?", key)
    source = f"FROM scores c WHERE {where}"
    sql = f"SELECT COUNT(*), SUM(c.value * {SCALE!r}) {source}"
    totals = Totals(*tx.all(sql, **where.parameters)[0])
    if not (count := totals.count):
        return None
    low, high = where.ends(tx, "scores", "value")
    sql = f"SELECT c.value {source} ORDER BY 1 LIMIT {2 - count % 2} OFFSET {(count - 1) // 2}"
    median = percentile([value for (value,) in tx.all(sql, **where.parameters)], 0.5)
    return Stat(key, count, min(max(totals.mean, low), high), low, high, median)


def _timeline(tx: Transaction, wanted: Filter) -> Json:
    """Counts by status. Each bucket is a range of the index by time, so nothing is sorted."""
    ends = matching(tx, EVALUATIONS, wanted).ends(tx, "evaluations", "completed_at")
    first, last = ends or (tx.now, tx.now)
    unit = next((u for u, size in _UNITS.items() if last - first < size * _MAX_BUCKETS), "week")
    buckets = Buckets.of_size(_UNITS[unit], first, last)
    where = matching(
        tx,
        EVALUATIONS,
        replace(wanted, since=None, until=None, scored_from=None, scored_until=None),
    )
    sql = (
        "SELECT COUNT(*), COUNT(CASE e.status WHEN 'error' THEN 1 END),"
        f" COUNT(CASE e.status WHEN 'timeout' THEN 1 END) FROM evaluations e WHERE {where}"
        " AND e.completed_at BETWEEN :first AND :last"
    )
    points = []
    for start, end in map(buckets.span, range(buckets.count if ends else 0)):
        cut = {"first": max(start, first), "last": min(end, last)}
        total, errors, timeouts = tx.all(sql, **cut, **where.parameters)[0]
        counts = {"done": total - errors - timeouts, "error": errors, "timeout": timeouts}
        points.append({"bucket": format_time(start), "count": total, **counts})
    return {
        "bucket_unit": unit,
        "from": format_time(first if wanted.since is None else wanted.since),
        "to": format_time(last if wanted.until is None else wanted.until - 1),
        "points": points,
    }
