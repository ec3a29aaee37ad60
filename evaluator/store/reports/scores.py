"""Scores over the time when their sessions ran. Only each session's latest result counts."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ...analysis.sorted_runs import percentile_of_runs
from ...db import Row, Transaction
from ..conditions import EVALUATIONS
from ..evaluations import FAILURES
from ..filters import Filter
from ..selection import matching, searched
from .buckets import Buckets
from .score_groups import WORST, Results, Scores, SeriesBy, latest_results, read_groups, reports_of
from .sums import Group, Sums
from .totals import Totals
from .versions import Stretch, VersionChange, version_changes

MAX_SERIES = 6


@dataclass
class Series:
    """One key's scores in a group of `sessions`. `points` and `versions` are by bucket."""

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
    """`groups` has the series with the most scores of this key. `worst` has ids and scores."""

    key: str
    overall: Series
    groups: dict[str, Series]
    worst: list[tuple[str, float]]


@dataclass
class Trends:
    """`groups` counts the sessions of each agent, environment or value that series are split by."""

    buckets: Buckets
    sessions: int
    groups: Counter[str]
    changes: list[VersionChange]
    keys: list[KeyTrend]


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
    ends = latest_results(tx, wanted).ends(tx, "evaluations", "started_at")
    if not ends:
        return None
    split, buckets = SeriesBy(None if meta else by, meta), Buckets.over(*ends)
    read, reports = partial(read_groups, tx, buckets, split, keys), reports_of(keys)
    # A metadata name may have a value for each session, so sums that are split by it are not kept.
    reading = sums.read(tx, wanted, buckets, reports, read) if sums and not meta else read(wanted)
    results, *scores = (reading[it] for it in reports)
    found, stretches = Trends(buckets, 0, Counter(), [], []), []
    for first, agent_id, environment, figures, _ in results:
        it = Results(*figures)
        found.sessions += it.sessions
        if (name := split.name(agent_id, environment, it.meta_value)) is not None:
            found.groups[name] += it.sessions
        if it.is_version_known:
            stretches.append(Stretch(it.slot, agent_id, environment, it.version, first, it.last))
    found.changes = version_changes(tx, wanted.org, stretches) if stretches else []
    for key, groups in zip(keys, scores, strict=True):
        found.keys.append(_key_trend(tx, wanted, key, split, found, groups, key in lower_is_better))
    return found


def _key_trend(
    tx: Transaction,
    wanted: Filter,
    key: str,
    split: SeriesBy,
    found: Trends,
    scores: Iterable[Group],
    lower_is_better: bool,
) -> KeyTrend:
    overall = Series(found.sessions)
    groups: dict[str | None, Series] = {it: Series(n) for it, n in sorted(found.groups.items())}

    def owners(agent_id: str, environment: str, value: str | None) -> Iterable[Series]:
        return filter(None, (overall, groups.get(split.name(agent_id, environment, value))))

    extremes: list[Row] = []
    for at, agent_id, environment, figures, values in scores:
        it, bucket = Scores(*figures), found.buckets.of_time(at)
        extremes += map(tuple, it.highest if lower_is_better else it.lowest)
        for series in owners(agent_id, environment, it.meta_value):
            series.totals.add(len(values), it.scaled_sum)
            series.points[bucket].add(len(values), it.scaled_sum)
            series.versions[bucket][it.version] += len(values)
            series.runs.append(values)
    for agent_id, environment, value, count in _failures(tx, wanted, key, split):
        for series in owners(agent_id, environment, value):
            series.failed += count

    largest = heapq.nlargest(MAX_SERIES, sorted(found.groups), key=lambda it: groups[it].size)
    shown = {name: groups[name] for name in sorted(largest)}
    for series in (overall, *shown.values()):
        series.median, series.runs = percentile_of_runs(series.runs, 0.5), []
    worst = (heapq.nlargest if lower_is_better else heapq.nsmallest)(WORST, extremes)
    sql = "SELECT id, session_id FROM evaluations WHERE id IN :ids"
    names: dict[int, str] = dict(tx.all(sql, ids=[number for _, number in worst]))
    return KeyTrend(key, overall, shown, [(names[number], value) for value, number in worst])


def _failures(tx: Transaction, wanted: Filter, key: str, split: SeriesBy) -> list[Row]:
    """How often the key's scorer failed, by agent, environment and value of the metadata."""
    where = matching(tx, EVALUATIONS, replace(wanted, latest=True, incomplete=True))
    where.add("f.key || '' = ?", key)  # This makes the query start from the filter's matches.
    meta, join = split.sql(where)
    return tx.all(
        f"SELECT e.agent_id, e.environment, {meta}, COUNT(*)"
        f" FROM {FAILURES} {join} WHERE {where} GROUP BY 1, 2, 3",
        **where.parameters,
    )
