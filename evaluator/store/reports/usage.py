"""Latency, tokens and cost over time, by agent, model and tool. Every figure is exact."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from ...analysis.sorted_runs import percentile_of_runs
from ...db import Row, Transaction
from ...times import DAY
from ...trace.model_calls import TOKEN_KINDS
from ..conditions import SESSIONS
from ..filters import Filter
from ..selection import matching
from ..where import Reach, Where
from .buckets import Buckets
from .sums import Group, Reading, Sums, gathered, ordered

_CALLS = "sessions s JOIN calls k ON k.session = s.id"
_FAILED = "k.error IS NOT NULL"
_PRICEABLE = "k.cost_usd IS NULL AND k.input_tokens + k.output_tokens IS NOT NULL"


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def of(self, sent: int, received: int, read: int, written: int) -> float:
        """`sent` includes the tokens that were read from and written to the cache."""
        fresh = max(sent - read - written, 0)
        cached = read * self.cache_read + written * self.cache_write
        return (fresh * self.input + cached + received * self.output) / 1e6


@dataclass(slots=True)
class UsageTotals:
    """None is unknown. `unpriced` counts the model calls that `cost` leaves out.

    `timed` counts those that have a duration, and `latencies` holds those in sorted runs.
    """

    count: int = 0
    timed: int = 0
    errors: int = 0
    unpriced: int = 0
    cost: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    latencies: list[Sequence[float]] = field(default_factory=list)

    def add(self, other: "UsageTotals") -> None:
        self.latencies += other.latencies
        for name in ("count", "timed", "errors", "unpriced", "cost", *TOKEN_KINDS):
            if (value := getattr(other, name)) is not None:
                setattr(self, name, (getattr(self, name) or 0) + value)

    @property
    def tokens(self) -> int | None:
        known = [it for it in (self.input_tokens, self.output_tokens) if it is not None]
        return sum(known) if known else None

    def latency(self, share: float) -> float | None:
        return percentile_of_runs(self.latencies, share)


class Cell(NamedTuple):
    """`kind` is "session", "model" or "tool"; `name` is the model's or the tool's."""

    kind: str
    bucket: int
    agent: str
    name: str


@dataclass
class Usage:
    buckets: Buckets
    cells: dict[Cell, UsageTotals] = field(default_factory=dict)
    _sums: dict[tuple[str, str], dict[Any, UsageTotals]] = field(default_factory=dict)

    def by(self, dimension: str, kind: str) -> dict[Any, UsageTotals]:
        """The cells of one kind, added up by one field of `Cell`."""
        if (dimension, kind) not in self._sums:
            sums = self._sums[dimension, kind] = {}
            for cell, totals in self.cells.items():
                if cell.kind == kind:
                    sums.setdefault(getattr(cell, dimension), UsageTotals()).add(totals)
        return self._sums[dimension, kind]

    def busiest(self, dimension: str, kind: str) -> list[Any]:
        """The values of a field of `Cell`, the commonest first."""
        sums = self.by(dimension, kind)
        return sorted(sums, key=lambda value: (-sums[value].count, value))

    def of(self, kind: str, dimension: str = "kind", value: Any = None) -> UsageTotals:
        """The totals for one value of a field of `Cell`, or with no value, for the whole kind."""
        return self.by(dimension, kind).get(kind if value is None else value) or UsageTotals()


def usage(
    tx: Transaction, wanted: Filter, prices: Mapping[str, Price], sums: Sums | None = None
) -> Usage | None:
    ends = matching(tx, SESSIONS, wanted).ends(tx, "sessions", "started_at")
    if not ends:
        return None
    buckets = Buckets.over(*ends)
    cells: dict[Cell, UsageTotals] = defaultdict(UsageTotals)
    # A group is placed at the start of its step, and a day's sums may serve a chart by day later.
    read = partial(_read, tx, buckets.at_most(DAY))
    reading = (sums or Sums()).read(tx, wanted, buckets, ["sessions", "calls"], read)
    for at, agent, _, (count,), times in reading["sessions"]:
        totals = UsageTotals(count, len(times), latencies=[times])
        cells[Cell("session", buckets.of_time(at), agent, "")].add(totals)
    for it in reading["calls"]:
        kind, name = it.figures[:2]
        cells[Cell(kind, buckets.of_time(it.at), it.agent_id, name)].add(_priced(it, prices))
    return Usage(buckets, dict(cells))


def _read(tx: Transaction, buckets: Buckets, wanted: Filter) -> Reading:
    where = matching(tx, SESSIONS, wanted, Reach.ALL)
    return {
        "sessions": list(_read_sessions(tx, buckets, where)),
        "calls": list(_read_calls(tx, buckets, where)),
    }


def _place(buckets: Buckets) -> tuple[str, ...]:
    return buckets.number("s.started_at"), "s.agent_id", "s.environment"


def _groups(tx: Transaction, sql: str, where: Where, width: int) -> Iterator[tuple[Row, list[Row]]]:
    return chain.from_iterable(map(dict.items, gathered(tx, sql, where, width)))


def _read_sessions(tx: Transaction, buckets: Buckets, where: Where) -> Iterator[Group]:
    shared = _place(buckets)
    sql = f"SELECT {', '.join(shared)}, s.ended_at - s.started_at FROM sessions s WHERE {where}"
    for labels, rows in _groups(tx, sql, where, len(shared)):
        bucket, agent_id, environment = labels
        times = ordered([took / 1000 for _, _, _, took in rows if took and took > 0])
        yield Group(buckets.span(bucket)[0], agent_id, environment, [len(rows)], times)


def _read_calls(tx: Transaction, buckets: Buckets, where: Where) -> Iterator[Group]:
    """Calls are grouped by whether they failed, and by whether a price list could price them."""
    shared = (*_place(buckets), "k.kind", "k.name", _FAILED, _PRICEABLE)
    own = ("k.duration_ms", "k.cost_usd", *(f"k.{it}" for it in TOKEN_KINDS))
    sql = f"SELECT {', '.join(shared + own)} FROM {_CALLS} WHERE {where}"
    for labels, rows in _groups(tx, sql, where, len(shared)):
        bucket, agent_id, environment, *about = labels
        times, costs, *tokens = (
            [row[column] for row in rows if row[column] is not None]
            for column in range(len(shared), len(shared + own))
        )
        sums = (sum(it) if it else None for it in (costs, *tokens))
        figures = (*about, len(rows), len(costs), *sums)
        yield Group(buckets.span(bucket)[0], agent_id, environment, figures, ordered(times))


def _priced(calls: Group, prices: Mapping[str, Price]) -> UsageTotals:
    """Prices may change at any time, so they are no part of what is kept."""
    kind, name, failed, is_priceable, count, priced, cost, *tokens = calls.figures
    if is_priceable and (price := prices.get(name)):
        cost, priced = price.of(*(n or 0 for n in tokens)), count
    unpriced = count - priced if kind == "model" else 0
    counts: dict[str, Any] = dict(zip(TOKEN_KINDS, tokens, strict=True))
    times = calls.values
    return UsageTotals(
        count, len(times), count * failed, unpriced, cost, **counts, latencies=[times]
    )
