"""Scores over the time when their sessions ran. Only each session's latest result counts."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..db import Transaction
from ..stats.summary import percentile
from .aggregate import SCALED_SUM, SUM_SCALE, is_narrow, median
from .buckets import Buckets, extent
from .filters import Filter, Where

MAX_SERIES = 6
_WORST = 5


@dataclass
class Series:
    """One key's scores in one group. `points` holds [count, scaled sum] by bucket."""

    sessions: int
    points: dict[int, list[float]] = field(default_factory=dict)
    median: float | None = None

    @property
    def count(self) -> int:
        return int(sum(count for count, _ in self.points.values()))

    @property
    def mean(self) -> float | None:
        total = sum(total for _, total in self.points.values())
        return total / self.count / SUM_SCALE if self.points else None

    def means(self) -> dict[int, float]:
        return {at: total / count / SUM_SCALE for at, (count, total) in sorted(self.points.items())}

    def add(self, bucket: int, count: int, total: float) -> None:
        point = self.points.setdefault(bucket, [0, 0.0])
        point[0] += count
        point[1] += total


@dataclass
class KeyTrend:
    key: str
    overall: Series
    groups: dict[str, Series]
    worst: list[tuple[str, float]]


@dataclass
class Trends:
    """`sessions` counts by group. `versions` are (time, version) where the evaluator changed."""

    buckets: Buckets
    sessions: Counter[str]
    versions: list[tuple[int, str]]
    keys: list[KeyTrend]


def trends(tx: Transaction, wanted: Filter, keys: Sequence[str], by: str | None) -> Trends | None:
    """`by` is "agent_id", "environment" or None."""
    where = _latest("e", wanted).hours(wanted)
    ends = extent(tx, "evaluations", "started_at", where)
    if not ends:
        return None
    buckets = Buckets.over(*ends)
    sessions: Counter[str] = Counter()
    first_seen: dict[int, dict[str, int]] = {}
    for slot, agent_id, environment, version, count, started_at in tx.all(
        f"SELECT {buckets.slot('e', 'started_at')}, e.agent_id, e.environment, e.version, COUNT(*),"
        f" MIN(e.started_at) FROM evaluations e WHERE {where} GROUP BY 1, 2, 3, 4",
        **where.parameters,
    ):
        sessions[environment if by == "environment" else agent_id] += count
        if version is not None:
            seen = first_seen.setdefault(buckets.of_slot(slot), {})
            seen[version] = min(started_at, seen.setdefault(version, started_at))
    found = Trends(buckets, sessions, _changes(first_seen), [])
    found.keys = [_key_trend(tx, wanted, key, by, found) for key in keys]
    return found


def _latest(table: str, wanted: Filter) -> Where:
    where = Where(table, wanted.org).add(f"{table}.latest = 1")
    return where.source(wanted).window("started_at", wanted)


def _changes(first_seen: dict[int, dict[str, int]]) -> list[tuple[int, str]]:
    changes: list[tuple[int, str]] = []
    before: dict[str, int] = {}
    for _, versions in sorted(first_seen.items()):
        changes += [(at, version) for version, at in versions.items() if version not in before]
        before = versions
    return sorted(changes)[1:]


def _key_trend(
    tx: Transaction, wanted: Filter, key: str, by: str | None, found: Trends
) -> KeyTrend:
    def scores() -> Where:
        return _latest("c", wanted).add("c.key = ?", key)

    overall = Series(found.sessions.total())
    largest = found.sessions.most_common(MAX_SERIES) if by else []
    groups = {name: Series(count) for name, count in sorted(largest)}
    in_window = scores().hours(wanted)
    for slot, agent_id, environment, count, total in tx.all(
        f"SELECT {found.buckets.slot('c', 'started_at')}, c.agent_id, c.environment, COUNT(*),"
        f" {SCALED_SUM} FROM scores c WHERE {in_window} GROUP BY 1, 2, 3",
        **in_window.parameters,
    ):
        bucket = found.buckets.of_slot(slot)
        overall.add(bucket, count, total)
        if series := groups.get(environment if by == "environment" else agent_id):
            series.add(bucket, count, total)

    if is_narrow(tx, overall.sessions):
        sql = f"SELECT c.value, c.evaluation, c.{by or 'key'} FROM scores c WHERE {in_window}"
        rows = tx.all(sql, **in_window.parameters)
        lowest = [row[:2] for row in heapq.nsmallest(_WORST, rows)]
        for name, series in ((None, overall), *groups.items()):
            values = sorted(value for value, _, group in rows if name in (None, group))
            series.median = percentile(values, 0.5) if values else None
    else:
        where = scores()
        sql = f"SELECT c.value, c.evaluation FROM scores c WHERE {where} ORDER BY c.value"
        lowest = tx.all(f"{sql} LIMIT {_WORST}", **where.parameters)
        for name, series in ((None, overall), *groups.items()):
            where = scores() if name is None else scores().add(f"c.{by} = ?", name)
            series.median = median(tx, where, series.count) if series.count else None

    sql = "SELECT id, session_id FROM evaluations WHERE id IN :ids"
    names: dict[int, str] = dict(tx.all(sql, ids=[number for _, number in lowest]))
    return KeyTrend(key, overall, groups, [(names[number], value) for value, number in lowest])
