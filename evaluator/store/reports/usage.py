"""Latency, tokens and cost over time, by agent, model and tool. Every figure is exact."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ...analysis.merged import percentile_of_runs
from ...db import Row, Transaction
from ...trace.model_calls import TOKEN_KINDS
from ..conditions import SESSIONS
from ..filters import Filter
from ..selection import matching
from .buckets import Buckets
from .sums import Group, Reader, Sums

_CALLS = "sessions s JOIN calls k ON k.session = s.id"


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
class Tally:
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

    def add(self, other: "Tally") -> None:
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
    cells: dict[Cell, Tally] = field(default_factory=dict)
    _sums: dict[tuple[str, str], dict[Any, Tally]] = field(default_factory=dict)

    def by(self, dimension: str, kind: str) -> dict[Any, Tally]:
        """The cells of one kind, added up by one field of `Cell`."""
        if (dimension, kind) not in self._sums:
            sums = self._sums[dimension, kind] = {}
            for cell, tally in self.cells.items():
                if cell.kind == kind:
                    sums.setdefault(getattr(cell, dimension), Tally()).add(tally)
        return self._sums[dimension, kind]

    def busiest(self, dimension: str, kind: str) -> list[Any]:
        """The values of that field, by falling count."""
        sums = self.by(dimension, kind)
        return sorted(sums, key=lambda value: (-sums[value].count, value))

    def of(self, kind: str, dimension: str = "kind", value: Any = None) -> Tally:
        """One of those sums, or the whole kind's."""
        return self.by(dimension, kind).get(kind if value is None else value) or Tally()


def usage(
    tx: Transaction, wanted: Filter, prices: Mapping[str, Price], sums: Sums | None = None
) -> Usage | None:
    ends = matching(tx, SESSIONS, wanted).ends(tx, "sessions", "started_at")
    if not ends:
        return None
    buckets = Buckets.over(*ends)
    cells: dict[Cell, Tally] = defaultdict(Tally)

    def groups(report: str, read: Reader) -> Iterable[Group]:
        return sums.groups(tx, wanted, buckets, report, read) if sums else read(wanted)

    for at, agent, _, (count,), times in groups("sessions", partial(_read_sessions, tx, buckets)):
        tally = Tally(count, len(times), latencies=[times])
        cells[Cell("session", buckets.of_time(at), agent, "")].add(tally)
    for it in groups("calls", partial(_read_calls, tx, buckets)):
        kind, name = it.figures[:2]
        cells[Cell(kind, buckets.of_time(it.at), it.agent_id, name)].add(_priced(it, prices))
    return Usage(buckets, dict(cells))


def _read_sessions(tx: Transaction, buckets: Buckets, wanted: Filter) -> list[Group]:
    where = matching(tx, SESSIONS, wanted)
    grouped: dict[Row, list[int | None]] = defaultdict(list)
    starts = {}
    for at, took, agent_id, environment in tx.all(
        "SELECT s.started_at, s.ended_at - s.started_at, s.agent_id, s.environment"
        f" FROM sessions s WHERE {where}",
        **where.parameters,
    ):
        bucket = buckets.of_time(at)
        starts[bucket] = at
        grouped[bucket, agent_id, environment].append(took)
    groups = []
    for (bucket, agent_id, environment), spans in grouped.items():
        times = sorted(it / 1000 for it in spans if it and it > 0)
        groups.append(Group(starts[bucket], agent_id, environment, [len(spans)], times))
    return groups


def _read_calls(tx: Transaction, buckets: Buckets, wanted: Filter) -> list[Group]:
    where = matching(tx, SESSIONS, wanted)
    keys = f"{buckets.number('s.started_at')}, s.agent_id, s.environment, k.kind, k.name"
    source = f"FROM {_CALLS} WHERE {where}"
    times: dict[Row, list[float]] = defaultdict(list)
    sql = f"SELECT k.duration_ms, {keys} {source} AND k.duration_ms IS NOT NULL"
    for row in tx.all(sql, **where.parameters):
        times[row[1:]].append(row[0])
    priceable = "k.cost_usd IS NULL AND k.input_tokens + k.output_tokens IS NOT NULL"
    used = ", ".join(f"SUM(k.{it})" for it in TOKEN_KINDS)
    billed = ", ".join(f"SUM(CASE WHEN {priceable} THEN k.{it} END)" for it in TOKEN_KINDS)
    groups = []
    for bucket, agent_id, environment, kind, name, at, cost, *counts in tx.all(
        f"SELECT {keys}, MIN(s.started_at), SUM(k.cost_usd), COUNT(*), COUNT(k.error),"
        f" COUNT(k.cost_usd), COUNT(CASE WHEN {priceable} THEN 1 END), {used}, {billed}"
        f" {source} GROUP BY 1, 2, 3, 4, 5",
        **where.parameters,
    ):
        whole = (None if n is None else int(n) for n in counts)  # PostgreSQL gives decimals.
        its_times = sorted(times[bucket, agent_id, environment, kind, name])
        groups.append(Group(at, agent_id, environment, (kind, name, cost, *whole), its_times))
    return groups


def _priced(calls: Group, prices: Mapping[str, Price]) -> Tally:
    """Prices may change at any time, so they are no part of what is kept."""
    kind, name, cost, count, errors, priced, unbilled, *tokens = calls.figures
    if unbilled and (price := prices.get(name)):
        cost = (cost or 0) + price.of(*(n or 0 for n in tokens[len(TOKEN_KINDS) :]))
        priced += unbilled
    unpriced = count - priced if kind == "model" else 0
    counts: dict[str, Any] = dict(zip(TOKEN_KINDS, tokens, strict=False))
    times = calls.values
    return Tally(count, len(times), errors, unpriced, cost, **counts, latencies=[times])
