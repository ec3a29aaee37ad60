"""Scores over the time when their sessions ran. Only each session's latest result counts."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...analysis.summary import percentile
from ...db import Transaction
from ..evaluations import FAILURES
from ..filters import Filter
from ..where import Where
from .buckets import Buckets, extent
from .totals import TOTALS, Totals, guess_median, is_narrow

MAX_SERIES = 6
_WORST = 5


@dataclass
class Series:
    """One key's scores in a group of `sessions`: in all, and by bucket."""

    sessions: int
    totals: Totals = field(default_factory=Totals)
    points: dict[int, Totals] = field(default_factory=lambda: defaultdict(Totals))
    median: float | None = None
    failed: int = 0

    @property
    def mean(self) -> float | None:
        return self.totals.mean if self.totals.count else None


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
    guess = guess_median(tx, wanted.org, key)
    for slot, agent_id, environment, *totals in tx.all(
        f"SELECT {found.buckets.slot('c', 'started_at')}, c.agent_id, c.environment, {TOTALS}"
        f" FROM scores c WHERE {in_window} GROUP BY 1, 2, 3",
        guess=guess,
        **in_window.parameters,
    ):
        group = groups.get(environment if by == "environment" else agent_id)
        for series in filter(None, (overall, group)):
            series.totals.add(*totals)
            series.points[found.buckets.of_slot(slot)].add(*totals)

    where = Where("e", wanted.org).source(wanted).window("started_at", wanted)
    where.add("e.errors IS NOT NULL AND e.latest + 0 = 1 AND f.key || '' = ?", key)
    sql = f"SELECT e.{by or 'org'}, COUNT(*) FROM {FAILURES} WHERE {where} GROUP BY 1"
    for name, count in tx.all(sql, **where.parameters):
        for series in filter(None, (overall, groups.get(name))):
            series.failed += count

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
            series.median = series.totals.median(tx, where, guess) if series.points else None

    sql = "SELECT id, session_id FROM evaluations WHERE id IN :ids"
    names: dict[int, str] = dict(tx.all(sql, ids=[number for _, number in lowest]))
    return KeyTrend(key, overall, groups, [(names[number], value) for value, number in lowest])
