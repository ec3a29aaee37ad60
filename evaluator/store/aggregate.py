"""Exact statistics over any number of results."""

from collections.abc import Sequence
from dataclasses import replace

from ..db import Transaction
from ..stats.summary import Stat, percentile, summarize
from ..times import DAY, HOUR, MINUTE, format_time
from .evaluations import matching, score_keys
from .filters import STATUSES, Filter, Where
from .results import Json

# Scores are summed at this exact power of two, so that no finite ones can overflow.
SUM_SCALE = 2.0**-32
SCALED_SUM = f"SUM(c.value * {SUM_SCALE!r})"

_UNITS = {"minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY}
_MAX_BUCKETS = 120
# Fetching a score costs about as much as stepping over this many in the index by value.
_FETCH_COST = 8


def aggregate(tx: Transaction, wanted: Filter) -> Json:
    timeline = _timeline(tx, wanted)
    counts = {status: sum(point[status] for point in timeline["points"]) for status in STATUSES}
    return {
        "total": sum(counts.values()),
        "status_counts": counts,
        "score_stats": [stat._asdict() for stat in _score_stats(tx, wanted, counts["done"])],
        "timeline": timeline,
    }


def is_narrow(tx: Transaction, count: int) -> bool:
    """Whether `count` results are better fetched than found by a walk along the whole index."""
    first, last = tx.all(
        "SELECT (SELECT MIN(id) FROM evaluations), (SELECT MAX(id) FROM evaluations)"
    )[0]
    return count < 200 or bool(count * _FETCH_COST < last - first)


def median(tx: Transaction, where: Where, count: int) -> float:
    """Of the `count` scores that `where` selects, by walking half way along the index by value."""
    middle = f"LIMIT {2 - count % 2:d} OFFSET {(count - 1) // 2:d}"
    sql = f"SELECT c.value FROM scores c WHERE {where} ORDER BY c.value {middle}"
    return percentile([value for (value,) in tx.all(sql, **where.parameters)], 0.5)


def _score_stats(tx: Transaction, wanted: Filter, done: int) -> Sequence[Stat]:
    if not done:
        return []
    if wanted.scores or wanted.session_ids or is_narrow(tx, done):
        where = matching(tx, wanted)
        chosen = f"SELECT e.id FROM evaluations e WHERE {where}"
        sql = f"SELECT key, value FROM scores WHERE evaluation IN ({chosen})"
        return summarize(tx.all(sql, **where.parameters))
    stats = []
    for key in score_keys(tx, wanted.org):
        where = Where("c", wanted.org).add("c.key = ?", key).source(wanted)
        where.window("completed_at", wanted)
        if wanted.latest:
            where.add("c.latest = 1")
        source = f"FROM scores c WHERE {where}"
        count, total = tx.all(f"SELECT COUNT(*), {SCALED_SUM} {source}", **where.parameters)[0]
        if count:
            low, high = (
                tx.all(
                    f"SELECT c.value {source} ORDER BY c.value {way} LIMIT 1", **where.parameters
                )[0][0]
                for way in ("ASC", "DESC")
            )
            average = min(max(total / count / SUM_SCALE, low), high)
            stats.append(Stat(key, count, average, low, high, median(tx, where, count)))
    return stats


def _timeline(tx: Transaction, wanted: Filter) -> Json:
    """Counts by status. Each bucket is a range of the index by time, so nothing is sorted."""
    where = matching(tx, wanted)
    source = f"FROM evaluations e WHERE {where}"
    ends = [
        at
        for way in ("ASC", "DESC")
        for (at,) in tx.all(
            f"SELECT e.completed_at {source} ORDER BY e.completed_at {way} LIMIT 1",
            **where.parameters,
        )
    ]
    first, last = ends or (tx.now, tx.now)
    unit = next((u for u, size in _UNITS.items() if last - first < size * _MAX_BUCKETS), "week")
    size = _UNITS[unit]
    points = []
    for start in range(first - first % size, last + 1, size) if ends else ():
        bucket = matching(
            tx, replace(wanted, since=max(start, first), until=min(start + size, last + 1))
        )
        total, errors, timeouts = tx.all(
            "SELECT COUNT(*), COUNT(CASE e.status WHEN 'error' THEN 1 END),"
            f" COUNT(CASE e.status WHEN 'timeout' THEN 1 END) FROM evaluations e WHERE {bucket}",
            **bucket.parameters,
        )[0]
        counts = {"done": total - errors - timeouts, "error": errors, "timeout": timeouts}
        points.append({"bucket": format_time(start), "count": total, **counts})
    return {
        "bucket_unit": unit,
        "from": format_time(first if wanted.since is None else wanted.since),
        "to": format_time(last if wanted.until is None else wanted.until - 1),
        "points": points,
    }
