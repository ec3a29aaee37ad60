"""Scores over the time when their sessions ran. Only each session's latest result counts."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from ...analysis.merged import percentile_of_runs
from ...db import Row, Transaction
from ...times import HOUR
from ..conditions import EVALUATIONS
from ..evaluations import FAILURES
from ..filters import Filter
from ..selection import matching, searched
from ..where import Where
from .buckets import Buckets
from .sums import Group, Reading, Sums, rows_by
from .totals import Totals, scaled_sum
from .versions import Change, Stretch, version_changes

MAX_SERIES = 6
_WORST = 5
_RESULTS = "results"
_START, _ID = itemgetter(-2), itemgetter(-1)
# A call that failed with no reply says nothing of the evaluator's version.
_IS_VERSION_KNOWN = "CASE WHEN e.version IS NOT NULL OR e.status = 'done' THEN 1 ELSE 0 END"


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
    """Series are split by a column of the results, or else by a metadata name."""

    column: str | None
    meta: str | None

    def sql(self, where: Where) -> tuple[str, str]:
        """A result's value of the metadata, which is NULL if it has none, and the join for it."""
        if not self.meta:
            return "CAST(NULL AS TEXT)", ""
        test = f"m.org = :org AND m.session = e.session AND m.name = {where.bind(self.meta)}"
        return "m.value", f"LEFT JOIN metadata m ON {test}"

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
    ends = _latest(tx, wanted, thorough=False).ends(tx, "evaluations", "started_at")
    if not ends:
        return None
    split, buckets = _Split(None if meta else by, meta), Buckets.over(*ends)
    read, reports = partial(_read, tx, buckets, split, keys), [_RESULTS, *map(_report, keys)]
    # A metadata name may have a value for each session, so sums that are split by it are not kept.
    reading = sums.read(tx, wanted, buckets, reports, read) if sums and not meta else read(wanted)
    found, stretches = Trends(buckets, 0, Counter(), [], []), []
    for first, agent_id, environment, figures, _ in reading[_RESULTS]:
        slot, version, value, count, last, is_known = figures
        found.sessions += count
        if (name := split.name(agent_id, environment, value)) is not None:
            found.groups[name] += count
        if is_known:
            stretches.append(Stretch(slot, agent_id, environment, version, first, last))
    found.changes = version_changes(tx, wanted.org, stretches) if stretches else []
    for key in keys:
        scores = reading[_report(key)]
        found.keys.append(_key_trend(tx, wanted, key, split, found, scores, key in lower_is_better))
    return found


def _report(key: str) -> str:
    return f"score {key}"


def _latest(tx: Transaction, wanted: Filter, *, thorough: bool) -> Where:
    """The latest results, along the index by start unless the filter has a smaller one."""
    rest = replace(wanted, latest=False, started_from=None, started_until=None)
    only_failures = wanted.incomplete or (wanted.statuses and "done" not in wanted.statuses)
    where = matching(tx, EVALUATIONS, rest, thorough=thorough)
    where.add("e.latest + 0 = 1" if only_failures else "e.latest = 1")
    return where.window("started_at", wanted.started_from, wanted.started_until)


def _read(
    tx: Transaction, buckets: Buckets, split: _Split, keys: Sequence[str], wanted: Filter
) -> Reading:
    """Read each result once, with a column for each key, since a row costs more than a column."""
    where = _latest(tx, wanted, thorough=True)
    meta, joins = split.sql(where)
    for n, key in enumerate(map(where.bind, keys)):
        joins += f" LEFT JOIN scores c{n} ON c{n}.evaluation = e.id AND c{n}.key = {key}"
    # Changes of version are found hour by hour, even where a bucket is longer.
    slot_size = min(buckets.size, HOUR)
    slot = f"(e.started_at - {buckets.start:d}) / {slot_size:d}"
    shared = (slot, _IS_VERSION_KNOWN, "e.agent_id", "e.environment", "e.version", meta)
    columns = (*shared, *(f"c{n}.value" for n in range(len(keys))), "e.started_at", "e.id")
    sql = f"SELECT {', '.join(columns)} FROM evaluations e {joins} WHERE {where}"
    reading: Reading = {report: [] for report in (_RESULTS, *map(_report, keys))}
    by_bucket: dict[Row, list[Row]] = defaultdict(list)
    for labels, rows in rows_by(len(shared), tx.all(sql, **where.parameters)).items():
        _, is_known, agent_id, environment, version, value = labels
        first, last = min(map(_START, rows)), max(map(_START, rows))
        counted = (first // slot_size, version, value, len(rows), last, is_known)
        reading[_RESULTS].append(Group(first, agent_id, environment, counted))
        by_bucket[buckets.of_time(first), agent_id, environment, version, value] += rows
    for (_, agent_id, environment, version, value), rows in by_bucket.items():
        rows.sort(key=_ID)  # Equal scores keep this order.
        for column, key in enumerate(keys, len(shared)):
            score = itemgetter(column)
            if scored := sorted([it for it in rows if it[column] is not None], key=score):
                values = list(map(score, scored))
                lowest, highest = (
                    [(score(it), _ID(it)) for it in end]
                    for end in (scored[:_WORST], scored[-_WORST:])
                )
                figures = (version, value, scaled_sum(values), lowest, highest)
                group = Group(_START(scored[0]), agent_id, environment, figures, values)
                reading[_report(key)].append(group)
    return reading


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
    meta, join = split.sql(where)
    for agent_id, environment, value, count in tx.all(
        f"SELECT e.agent_id, e.environment, {meta}, COUNT(*)"
        f" FROM {FAILURES} {join} WHERE {where} GROUP BY 1, 2, 3",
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
    names: dict[int, str] = dict(tx.all(sql, ids=[number for _, number in worst]))
    return KeyTrend(key, overall, shown, [(names[number], value) for value, number in worst])
