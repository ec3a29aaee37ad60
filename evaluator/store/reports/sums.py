"""Keep what a report read of each past period, so that the next reader need not read it again.

A report has one function that reads sessions into groups. It fills the sums, and also serves
whatever they cannot: today, a period that the filter cuts, and a filter on anything but time,
agent and environment. So the figures are the same whether or not sums are used.
"""

import json
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

from ...db import Database, DatabaseError, Row, Transaction
from ...times import DAY, HOUR
from .. import revisions
from ..filters import Filter
from ..where import Where
from .buckets import Buckets

_SERVED = {"started_from", "started_until", "root_agents", "session_environments", "latest"}
# A writer that began before midnight marks nothing for that day, so it gets this long to finish.
_GRACE = HOUR
_ROWS_AT_ONCE = 25_000


class Group(NamedTuple):
    """Some or all of a bucket's sessions, one of which started `at`. `values` are sorted."""

    at: int
    agent_id: str
    environment: str
    figures: Sequence[Any]
    values: Sequence[float] = ()


# A reader serves several reports in one pass, and gives each one's groups under its name.
Reading = dict[str, list[Group]]
Reader = Callable[[Filter], Reading]


def gathered(tx: Transaction, sql: str, where: Where, width: int) -> Iterator[dict[Row, list[Row]]]:
    """A query's rows by their first `width` columns, in batches that bound the memory used."""
    for batch in tx.batches(_ROWS_AT_ONCE, sql, **where.parameters):
        by_labels: dict[Row, list[Row]] = defaultdict(list)
        for row in batch:
            by_labels[row[:width]].append(row)
        yield by_labels


def ordered(values: Iterable[float]) -> Sequence[float]:
    """An array takes a quarter of the memory that a list of floats does."""
    return array("d", sorted(values))


class _Sum(NamedTuple):
    """A row of `sums`."""

    org: str
    day: int
    report: str
    period: int
    start: int
    revision: int
    figures: str
    data: bytes


@dataclass
class Sums:
    """What a reading transaction has worked out, until `save` stores it."""

    _unsaved: list[_Sum] = field(default_factory=list)

    def read(
        self, tx: Transaction, wanted: Filter, buckets: Buckets, reports: list[str], read: Reader
    ) -> Reading:
        """What `read(wanted)` would give, though the groups may be divided differently."""
        starts = _whole_periods(tx, wanted, buckets)
        if not starts:
            return read(wanted)
        found = read(replace(wanted, started_from=starts.stop))
        if wanted.started_from is not None and wanted.started_from < starts.start:
            for report, groups in read(replace(wanted, started_until=starts.start)).items():
                found[report] += groups
        agents, environments = wanted.root_agents, wanted.session_environments
        for it in self._of_periods(tx, wanted.org, reports, starts, read):
            found[it.report] += (
                group
                for group in _unpack(it)
                if (not agents or group.agent_id in agents)
                and (not environments or group.environment in environments)
            )
        return found

    def save(self, db: Database) -> None:
        """A day at a time, so that no writer waits long. A database that is full does without."""
        with suppress(DatabaseError):
            for (org, day), sums in groupby(sorted(self._unsaved), lambda it: (it.org, it.day)):
                with db.write() as tx:
                    revisions.take_turn(tx, org)
                    _store(tx, org, day, list(sums))

    def _of_periods(
        self, tx: Transaction, org: str, reports: list[str], starts: range, read: Reader
    ) -> Iterator[_Sum]:
        period, days = starts.step, {"first": starts[0] // DAY, "last": starts[-1] // DAY}
        current = revisions.of_days(tx, org, **days)
        sql = (
            f"SELECT {', '.join(_Sum._fields)} FROM sums WHERE org = :org"
            " AND day BETWEEN :first AND :last AND report IN :reports AND period = :period"
        )
        kept: dict[int, list[_Sum]] = defaultdict(list)
        for it in map(_Sum._make, tx.all(sql, org=org, reports=reports, period=period, **days)):
            if it.revision == current.get(it.day, 0):
                kept[it.start].append(it)
        start = starts.start
        while (start := start if start in kept else _next_start(tx, org, start, starts)) in starts:
            if len(kept[start]) < len(reports):
                day = start // DAY
                reading = read(Filter(org, started_from=start, started_until=start + period))
                kept[start] = [
                    _Sum(org, day, report, period, start, current.get(day, 0), *_pack(groups))
                    for report, groups in reading.items()
                ]
                self._unsaved += kept[start]
            yield from kept[start]
            start += period


def _whole_periods(tx: Transaction, wanted: Filter, buckets: Buckets) -> range:
    """The starts of the periods that sums can serve. These are past, and wholly in the filter."""
    if buckets.size < HOUR or not _SERVED.issuperset(wanted.given()):
        return range(0)
    period, since, until = min(buckets.size, DAY), wanted.started_from, wanted.started_until
    first, end = buckets.start, buckets.start + buckets.size * buckets.count
    if since is not None:
        first = max(first, since + -since % period)
    if until is not None:
        end = min(end, until - until % period)
    return range(first, min(end, (tx.now - _GRACE) // DAY * DAY), period)


def _next_start(tx: Transaction, org: str, start: int, starts: range) -> int:
    """The start of the next period that has a session, so that empty years cost nothing."""
    sql = "SELECT MIN(started_at) FROM sessions WHERE org = :org AND started_at >= :start"
    ((at,),) = tx.all(sql, org=org, start=start)
    return starts.stop if at is None else int(at - at % starts.step)


def _store(tx: Transaction, org: str, day: int, sums: list[_Sum]) -> None:
    revision = revisions.compact(tx, org, day)
    sql = "DELETE FROM sums WHERE org = :org AND day = :day AND revision <> :revision"
    tx.run(sql, org=org, day=day, revision=revision)
    names = _Sum._fields
    tx.run_each(
        f"INSERT INTO sums ({', '.join(names)}) VALUES (:{', :'.join(names)})"
        " ON CONFLICT DO NOTHING",
        [it._asdict() for it in sums if it.revision == revision],
    )


def _pack(groups: list[Group]) -> tuple[str, bytes]:
    figures = [(*it[:-1], len(it.values)) for it in groups]
    return json.dumps(figures), b"".join(array("d", it.values) for it in groups)


def _unpack(stored: _Sum) -> Iterator[Group]:
    values, place = memoryview(stored.data).cast("d"), 0
    for at, agent_id, environment, figures, count in json.loads(stored.figures):
        yield Group(at, agent_id, environment, figures, values[place : place + count])
        place += count
