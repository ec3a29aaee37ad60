"""Scores over the time when their sessions ran. Only each session's latest result counts."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import fsum
from typing import NamedTuple

from ...analysis.merged import percentile_of_runs
from ...db import Row, Transaction
from ...times import HOUR
from ..conditions import EVALUATIONS, SCORES
from ..evaluations import FAILURES
from ..filters import Filter
from ..selection import can_apply, matching, searched
from ..where import Where
from .buckets import Buckets, extent
from .sums import Group, Reader, Sums
from .totals import SCALE, Totals
from .versions import Change, Stretch, version_changes

MAX_SERIES = 6
_WORST = 5


@dataclass
class Series:
    """One key's scores in a group of `sessions`: in all, and by bucket."""

    sessions: int
    totals: Totals = field(default_factory=Totals)
    points: dict[int, Totals] = field(default_factory=lambda: defaultdict(Totals))
    versions: dict[int, Counter[str | None]] = field(default_factory=lambda: defaultdict(Counter))
    runs: list[Sequence[float]] = field(default_factory=list)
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

    def sql(self, where: Where) -> str:
        """A result's value of the metadata, which is NULL if it has none."""
        if not self.meta:
            return "CAST(NULL AS TEXT)"
        test = f"m.session = e.session AND m.name = {where.bind(self.meta)}"
        return f"(SELECT m.value FROM metadata m WHERE {test})"

    def name(self, agent_id: str, environment: str, value: str | None) -> str | None:
        return {"agent_id": agent_id, "environment": environment}.get(self.column or "", value)


def trends(
    tx: Transaction,
    wanted: Filter,
    keys: Sequence[str],
    by: str | None,
    meta: str | None = None,
    lower_is_better: Collection[str] = (),
    sums: Sums | None = None,
) -> Trends | None:
    """Split `by` "agent_id" or "environment", or else by the metadata name `meta`."""
    wanted = searched(tx, EVALUATIONS, wanted)
    ends = extent(tx, "evaluations", "started_at", _results(tx, wanted))
    if not ends:
        return None
    split, buckets = _Split(None if meta else by, meta), Buckets.over(*ends)

    def groups(report: str, read: Reader) -> Iterable[Group]:
        return sums.groups(tx, wanted, buckets, report, read) if sums and not meta else read(wanted)

    found, stretches = Trends(buckets, 0, Counter(), [], []), []
    for first, agent_id, environment, figures, _ in groups(
        "results", partial(_read_results, tx, buckets, split)
    ):
        slot, version, value, count, last, is_known = figures
        found.sessions += count
        if (name := split.name(agent_id, environment, value)) is not None:
            found.groups[name] += count
        if is_known:
            stretches.append(Stretch(slot, agent_id, environment, version, first, last))
    found.changes = version_changes(tx, wanted.org, stretches) if stretches else []
    for key in keys:
        scores = groups(f"score {key}", partial(_read_scores, tx, buckets, split, key))
        found.keys.append(_key_trend(tx, wanted, key, split, found, scores, key in lower_is_better))
    return found


def _results(tx: Transaction, wanted: Filter) -> Where:
    """The latest results, along the index by hour unless the filter has a better one."""
    if not can_apply(SCORES, *wanted.given()):
        return matching(tx, EVALUATIONS, replace(wanted, latest=True))
    since, until = wanted.started_from, wanted.started_until
    rest = replace(wanted, latest=False, started_from=None, started_until=None)
    where = matching(tx, EVALUATIONS, rest).add("e.latest = 1")  # This is spelled as the index is.
    where.window("hour", since and since // HOUR, None if until is None else until // HOUR + 1)
    return where.window("started_at", since, until)


def _read_results(tx: Transaction, buckets: Buckets, split: _Split, wanted: Filter) -> list[Group]:
    """A call that failed with no reply says nothing of the evaluator's version."""
    where = _results(tx, wanted)
    is_known = "MAX(CASE WHEN e.version IS NOT NULL OR e.status = 'done' THEN 1 ELSE 0 END)"
    rows = tx.all(
        f"SELECT MIN(e.started_at), e.agent_id, e.environment, {buckets.slot('e', 'started_at')},"
        f" e.version, {split.sql(where)}, COUNT(*), MAX(e.started_at), {is_known}"
        f" FROM evaluations e WHERE {where} GROUP BY 4, 2, 3, 5{', 6' if split.meta else ''}",
        **where.parameters,
    )
    return [Group(first, agent, environment, rest) for first, agent, environment, *rest in rows]


def _read_scores(
    tx: Transaction, buckets: Buckets, split: _Split, key: str, wanted: Filter
) -> list[Group]:
    """Each group has its lowest and its highest few scores, with the ids of their results."""
    where = _results(tx, wanted).add("c.evaluation = e.id AND c.key = ?", key)
    grouped: dict[Row, list[Row]] = defaultdict(list)
    for row in tx.all(
        f"SELECT c.value, e.id, e.started_at, {buckets.number('e.started_at')}, e.agent_id,"
        f" e.environment, e.version, {split.sql(where)}"
        f" FROM evaluations e CROSS JOIN scores c WHERE {where}",
        **where.parameters,
    ):
        grouped[row[3:]].append(row[:3])
    groups = []
    for (_, agent_id, environment, version, value), scores in grouped.items():
        scores.sort()
        values, _, starts = zip(*scores, strict=True)
        total = fsum(it * SCALE for it in values)
        figures = (version, value, total, scores[:_WORST], scores[-_WORST:])
        groups.append(Group(starts[0], agent_id, environment, figures, values))
    return groups


def _key_trend(
    tx: Transaction,
    wanted: Filter,
    key: str,
    split: _Split,
    found: Trends,
    scores: Iterable[Group],
    lower_is_better: bool,
) -> KeyTrend:
    overall = Series(found.sessions)
    groups: dict[str | None, Series] = {it: Series(n) for it, n in sorted(found.groups.items())}

    def owners(agent_id: str, environment: str, value: str | None) -> Iterable[Series]:
        return filter(None, (overall, groups.get(split.name(agent_id, environment, value))))

    extremes: list[Row] = []
    for at, agent_id, environment, (version, value, total, lowest, highest), values in scores:
        bucket = found.buckets.of_time(at)
        extremes += map(tuple, highest if lower_is_better else lowest)
        for series in owners(agent_id, environment, value):
            series.totals.add(len(values), total)
            series.points[bucket].add(len(values), total)
            series.versions[bucket][version] += len(values)
            series.runs.append(values)

    where = matching(tx, EVALUATIONS, replace(wanted, latest=True, incomplete=True))
    where.add("f.key || '' = ?", key)
    for agent_id, environment, value, count in tx.all(
        f"SELECT e.agent_id, e.environment, {split.sql(where)}, COUNT(*)"
        f" FROM {FAILURES} WHERE {where} GROUP BY 1, 2, 3",
        **where.parameters,
    ):
        for series in owners(agent_id, environment, value):
            series.failed += count

    largest = heapq.nlargest(MAX_SERIES, sorted(found.groups), key=lambda it: groups[it].size)
    shown = {name: groups[name] for name in sorted(largest)}
    for series in (overall, *shown.values()):
        series.median, series.runs = percentile_of_runs(series.runs, 0.5), []
    worst = (heapq.nlargest if lower_is_better else heapq.nsmallest)(_WORST, extremes)
    sql = "SELECT id, session_id FROM evaluations WHERE id IN :ids"
    names: dict[int, str] = dict(tx.all(sql, ids=[number for _, number, _ in worst]))
    return KeyTrend(key, overall, shown, [(names[number], value) for value, number, _ in worst])
