"""Scores over the time when their sessions ran. Only each session's latest result counts."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...analysis.summary import percentile
from ...db import Transaction
from ...times import HOUR
from ..conditions import EVALUATIONS, SCORES
from ..evaluations import FAILURES
from ..filters import Filter
from ..selection import can_apply, matching, searched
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
    """`groups` counts sessions. `versions` are (time, version) where the evaluator changed."""

    buckets: Buckets
    sessions: int
    groups: Counter[str]
    versions: list[tuple[int, str]]
    keys: list[KeyTrend]


class _Split(NamedTuple):
    column: str | None
    meta: str | None

    def name(self, table: str, where: Where) -> str:
        """SQL for the name of a row's group, which is NULL if it has none."""
        if self.meta:
            test = f"m.session = e.session AND m.name = {where.bind(self.meta)}"
            return f"(SELECT m.value FROM metadata m WHERE {test})"
        return f"{table}.{self.column}" if self.column else "CAST(NULL AS TEXT)"


def trends(
    tx: Transaction, wanted: Filter, keys: Sequence[str], by: str | None, meta: str | None = None
) -> Trends | None:
    """Split `by` "agent_id" or "environment", or else by the metadata name `meta`."""
    wanted = searched(tx, EVALUATIONS, replace(wanted, latest=True))
    if can_apply(SCORES, *wanted.given()):
        where = matching(tx, EVALUATIONS, replace(wanted, latest=False))
        _by_hour(where.add("e.latest = 1"), wanted)  # This is spelled as the index by hour is.
    else:
        where = matching(tx, EVALUATIONS, wanted)
    ends = extent(tx, "evaluations", "started_at", where)
    if not ends:
        return None
    split = _Split(by, meta)
    found = Trends(Buckets.over(*ends), 0, Counter(), [], [])
    first_seen: dict[int, dict[str, int]] = {}
    for slot, _, _, version, name, count, started_at in tx.all(
        f"SELECT {found.buckets.slot('e', 'started_at')}, e.agent_id, e.environment, e.version,"
        f" {split.name('e', where)}, COUNT(*), MIN(e.started_at) FROM evaluations e WHERE {where}"
        f" GROUP BY 1, 2, 3, 4{', 5' if meta else ''}",
        **where.parameters,
    ):
        found.sessions += count
        if name is not None:
            found.groups[name] += count
        if version is not None:
            seen = first_seen.setdefault(found.buckets.of_slot(slot), {})
            seen[version] = min(started_at, seen.setdefault(version, started_at))
    found.versions = _changes(first_seen)
    found.keys = [_key_trend(tx, wanted, key, split, found) for key in keys]
    return found


def _by_hour(where: Where, wanted: Filter) -> Where:
    """Narrow a scan of an index on `hour` to the window."""
    since, until = wanted.started_from, wanted.started_until
    return where.window(
        "hour", since and since // HOUR, None if until is None else until // HOUR + 1
    )


def _changes(first_seen: dict[int, dict[str, int]]) -> list[tuple[int, str]]:
    changes: list[tuple[int, str]] = []
    before: dict[str, int] = {}
    for _, versions in sorted(first_seen.items()):
        changes += [(at, version) for version, at in versions.items() if version not in before]
        before = versions
    return sorted(changes)[1:]


def _key_trend(tx: Transaction, wanted: Filter, key: str, split: _Split, found: Trends) -> KeyTrend:
    results = matching(tx, EVALUATIONS, wanted)
    # The indexes of scores know nothing of their sessions.
    indexed = not split.meta and can_apply(SCORES, *wanted.given())
    if indexed:
        scores = matching(tx, SCORES, wanted).add("c.key = ?", key)
        source, in_window = "scores c", _by_hour(scores.copy(), wanted)
    else:
        scores = results.copy().add("c.evaluation = e.id AND c.key = ?", key)
        source, in_window = "evaluations e CROSS JOIN scores c", scores
    overall = Series(found.sessions)
    largest = found.groups.most_common(MAX_SERIES)
    groups = {name: Series(count) for name, count in sorted(largest)}
    guess = guess_median(tx, wanted.org, key)
    group_name = split.name("c", in_window)
    for slot, _, _, name, *totals in tx.all(
        f"SELECT {found.buckets.slot('c', 'started_at')}, c.agent_id, c.environment, {group_name},"
        f" {TOTALS} FROM {source} WHERE {in_window} GROUP BY 1, 2, 3{', 4' if split.meta else ''}",
        guess=guess,
        **in_window.parameters,
    ):
        for series in filter(None, (overall, groups.get(name))):
            series.totals.add(*totals)
            series.points[found.buckets.of_slot(slot)].add(*totals)

    where = results.add("e.errors IS NOT NULL AND f.key || '' = ?", key)
    sql = f"SELECT {split.name('e', where)}, COUNT(*) FROM {FAILURES} WHERE {where} GROUP BY 1"
    for name, count in tx.all(sql, **where.parameters):
        for series in filter(None, (overall, groups.get(name))):
            series.failed += count

    if not indexed or is_narrow(tx, overall.sessions):
        sql = f"SELECT c.value, c.evaluation, {group_name} FROM {source} WHERE {in_window}"
        rows = tx.all(sql, **in_window.parameters)
        lowest = [row[:2] for row in heapq.nsmallest(_WORST, rows)]
        for name, series in ((None, overall), *groups.items()):
            values = sorted(value for value, _, group in rows if name in (None, group))
            series.median = percentile(values, 0.5) if values else None
    else:
        where = scores
        sql = f"SELECT c.value, c.evaluation FROM scores c WHERE {where} ORDER BY c.value"
        lowest = tx.all(f"{sql} LIMIT {_WORST}", **where.parameters)
        for name, series in ((None, overall), *groups.items()):
            where = scores if name is None else scores.copy().add(f"{group_name} = ?", name)
            series.median = series.totals.median(tx, where, guess) if series.points else None

    sql = "SELECT id, session_id FROM evaluations WHERE id IN :ids"
    names: dict[int, str] = dict(tx.all(sql, ids=[number for _, number in lowest]))
    return KeyTrend(key, overall, groups, [(names[number], value) for value, number in lowest])
