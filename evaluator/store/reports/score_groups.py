"""Reading the latest results into the groups that score charts are drawn from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

from ...db import Row, Transaction
from ...times import HOUR
from ..conditions import EVALUATIONS
from ..filters import Filter
from ..selection import matching
from ..where import Reach, Where
from .buckets import Buckets
from .sums import Group, Reading, gathered, ordered
from .totals import scaled_sum

WORST = 5
# A call that failed with no reply says nothing of the evaluator's version.
_IS_VERSION_KNOWN = "e.version IS NOT NULL OR e.status = 'done'"
# A row ends with these two columns.
_STARTED_AT, _ID = itemgetter(-2), itemgetter(-1)


class SeriesBy(NamedTuple):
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


class Results(NamedTuple):
    """The figures of a group of results. Their sessions started in one `slot`, up to `last`."""

    slot: int
    version: str | None
    is_version_known: bool
    meta_value: str | None
    sessions: int
    last: int


class Scores(NamedTuple):
    """The figures of one key in a bucket. Each extreme is a score and its result's id."""

    version: str | None
    meta_value: str | None
    scaled_sum: float
    lowest: list[Row]
    highest: list[Row]


def reports_of(keys: Sequence[str]) -> list[str]:
    """The first report has `Results`, and then each key has one of `Scores`."""
    return ["results", *(f"score {key}" for key in keys)]


def latest_results(tx: Transaction, wanted: Filter, reach: Reach = Reach.PAGE) -> Where:
    """Select them along the index by start, unless the filter has a smaller one."""
    rest = replace(wanted, latest=False, started_from=None, started_until=None)
    only_failures = wanted.incomplete or (wanted.statuses and "done" not in wanted.statuses)
    where = matching(tx, EVALUATIONS, rest, reach)
    where.add("e.latest + 0 = 1" if only_failures else "e.latest = 1")
    return where.window("started_at", wanted.started_from, wanted.started_until)


def read_groups(
    tx: Transaction, buckets: Buckets, split: SeriesBy, keys: Sequence[str], wanted: Filter
) -> Reading:
    """Read each result once, with a column for each key, since a row costs more than a column."""
    where = latest_results(tx, wanted, Reach.ALL)
    meta, joins = split.sql(where)
    for n, key in enumerate(map(where.bind, keys)):
        joins += f" LEFT JOIN scores c{n} ON c{n}.evaluation = e.id AND c{n}.key = {key}"
    # Changes of version are found hour by hour, even where a bucket is longer.
    slots = buckets.at_most(HOUR)
    slot = slots.number("e.started_at")
    labels = (slot, _IS_VERSION_KNOWN, "e.agent_id", "e.environment", "e.version", meta)
    columns = (*labels, *(f"c{n}.value" for n in range(len(keys))), "e.started_at", "e.id")
    sql = f"SELECT {', '.join(columns)} FROM evaluations e {joins} WHERE {where}"
    reading: Reading = {report: [] for report in reports_of(keys)}
    results, *scores = reading.values()
    for batch in gathered(tx, sql, where, len(labels)):
        by_bucket: dict[Row, list[Row]] = defaultdict(list)
        for (_, is_known, agent_id, environment, version, value), rows in batch.items():
            first, last = min(map(_STARTED_AT, rows)), max(map(_STARTED_AT, rows))
            figures = Results(first // slots.size, version, is_known, value, len(rows), last)
            results.append(Group(first, agent_id, environment, figures))
            by_bucket[buckets.of_time(first), agent_id, environment, version, value] += rows
        for rows in by_bucket.values():
            rows.sort(key=_ID)  # Equal scores will keep this order.
        for column, groups in enumerate(scores, len(labels)):
            groups += _score_groups(by_bucket, column)
    return reading


def _score_groups(by_bucket: dict[Row, list[Row]], column: int) -> list[Group]:
    score, groups = itemgetter(column), []
    for (_, agent_id, environment, version, value), rows in by_bucket.items():
        if scored := sorted([it for it in rows if it[column] is not None], key=score):
            values = ordered(map(score, scored))
            lowest = [(score(it), _ID(it)) for it in scored[:WORST]]
            highest = [(score(it), _ID(it)) for it in scored[-WORST:]]
            figures = Scores(version, value, scaled_sum(values), lowest, highest)
            groups.append(Group(_STARTED_AT(scored[0]), agent_id, environment, figures, values))
    return groups
