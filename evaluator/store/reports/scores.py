"""Scores over the time when their sessions ran. Only each session's latest result counts."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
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
from .versions import Change, Stretch, Versions

MAX_SERIES = 6
_WORST = 5


@dataclass
class Series:
    """One key's scores in a group of `sessions`: in all, and by bucket."""

    sessions: int
    totals: Totals = field(default_factory=Totals)
    points: dict[int, Totals] = field(default_factory=lambda: defaultdict(Totals))
    versions: dict[int, Counter[str | None]] = field(default_factory=lambda: defaultdict(Counter))
    median: float | None = None
    failed: int = 0

    @property
    def mean(self) -> float | None:
        return self.totals.mean if self.totals.count else None

    @property
    def size(self) -> tuple[int, int, int]:
        return self.totals.count, self.failed, self.sessions


@dataclass
class KeyTrend:
    """`groups` are those with the most scores of this key."""

    key: str
    overall: Series
    groups: dict[str, Series]
    worst: list[tuple[str, float]]


@dataclass
class Trends:
    """`groups` counts sessions."""

    buckets: Buckets
    sessions: int
    groups: Counter[str]
    changes: list[Change]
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
    tx: Transaction,
    wanted: Filter,
    keys: Sequence[str],
    by: str | None,
    meta: str | None = None,
    lower_is_better: Collection[str] = (),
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
    versions = Versions()
    for slot, agent_id, environment, version, name, count, first, last in tx.all(
        f"SELECT {found.buckets.slot('e', 'started_at')}, e.agent_id, e.environment, e.version,"
        f" {split.name('e', where)}, COUNT(*), MIN(e.started_at), MAX(e.started_at)"
        f" FROM evaluations e WHERE {where} GROUP BY 1, 2, 3, 4{', 5' if meta else ''}",
        **where.parameters,
    ):
        found.sessions += count
        if name is not None:
            found.groups[name] += count
        versions.add(Stretch(slot, agent_id, environment, version, first, last))
    found.changes = versions.changes(tx, wanted.org)
    for key in keys:
        trend = _key_trend(tx, wanted, key, split, found, versions, key in lower_is_better)
        _count_mixed(tx, where, split, found.buckets, versions.mixed, trend)
        found.keys.append(trend)
    return found


def _by_hour(where: Where, wanted: Filter) -> Where:
    """Narrow a scan of an index on `hour` to the window."""
    since, until = wanted.started_from, wanted.started_until
    return where.window(
        "hour", since and since // HOUR, None if until is None else until // HOUR + 1
    )


def _count_mixed(
    tx: Transaction,
    results: Where,
    split: _Split,
    buckets: Buckets,
    slots: set[int],
    trend: KeyTrend,
) -> None:
    """Scores do not carry their version, so it is looked up where there is more than one."""
    if not slots:
        return
    slot, listed = buckets.slot("e", "started_at"), ", ".join(f"{it:d}" for it in slots)
    where = results.copy().add(
        f"{slot} IN ({listed}) AND c.evaluation = e.id AND c.key = ?", trend.key
    )
    for at, name, version, count in tx.all(
        f"SELECT {slot}, {split.name('e', where)}, e.version, COUNT(*)"
        f" FROM evaluations e CROSS JOIN scores c WHERE {where} GROUP BY 1, 2, 3",
        **where.parameters,
    ):
        for series in filter(None, (trend.overall, trend.groups.get(name))):
            series.versions[buckets.of_slot(at)][version] += count


def _key_trend(
    tx: Transaction,
    wanted: Filter,
    key: str,
    split: _Split,
    found: Trends,
    versions: Versions,
    lower_is_better: bool,
) -> KeyTrend:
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
    groups = {name: Series(count) for name, count in sorted(found.groups.items())}
    guess = guess_median(tx, wanted.org, key)
    group_name = split.name("c", in_window)
    for slot, agent_id, environment, name, *totals in tx.all(
        f"SELECT {found.buckets.slot('c', 'started_at')}, c.agent_id, c.environment, {group_name},"
        f" {TOTALS} FROM {source} WHERE {in_window} GROUP BY 1, 2, 3{', 4' if split.meta else ''}",
        guess=guess,
        **in_window.parameters,
    ):
        bucket = found.buckets.of_slot(slot)
        for series in filter(None, (overall, groups.get(name))):
            series.totals.add(*totals)
            series.points[bucket].add(*totals)
            if slot not in versions.mixed:
                series.versions[bucket][versions.sole[slot, agent_id, environment]] += totals[0]

    where = results.add("e.errors IS NOT NULL AND f.key || '' = ?", key)
    sql = f"SELECT {split.name('e', where)}, COUNT(*) FROM {FAILURES} WHERE {where} GROUP BY 1"
    for name, count in tx.all(sql, **where.parameters):
        for series in filter(None, (overall, groups.get(name))):
            series.failed += count

    largest = heapq.nlargest(MAX_SERIES, groups, key=lambda name: groups[name].size)
    groups = {name: groups[name] for name in sorted(largest)}
    if not indexed or is_narrow(tx, overall.sessions):
        sql = f"SELECT c.value, c.evaluation, {group_name} FROM {source} WHERE {in_window}"
        rows = tx.all(sql, **in_window.parameters)
        pick = heapq.nlargest if lower_is_better else heapq.nsmallest
        worst = [row[:2] for row in pick(_WORST, rows)]
        for name, series in ((None, overall), *groups.items()):
            values = sorted(value for value, _, group in rows if name in (None, group))
            series.median = percentile(values, 0.5) if values else None
    else:
        where = scores
        sql = f"SELECT c.value, c.evaluation FROM scores c WHERE {where} ORDER BY c.value"
        way = "DESC" if lower_is_better else "ASC"
        worst = tx.all(f"{sql} {way} LIMIT {_WORST}", **where.parameters)
        for name, series in ((None, overall), *groups.items()):
            where = scores if name is None else scores.copy().add(f"{group_name} = ?", name)
            series.median = series.totals.median(tx, where, guess) if series.points else None

    sql = "SELECT id, session_id FROM evaluations WHERE id IN :ids"
    names: dict[int, str] = dict(tx.all(sql, ids=[number for _, number in worst]))
    return KeyTrend(key, overall, groups, [(names[number], value) for value, number in worst])
