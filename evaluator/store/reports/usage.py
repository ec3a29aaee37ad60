"""Latency, tokens and cost over time, by agent, model and tool.

Counts, tokens and cost are exact. Past `MAX_LATENCIES` calls, percentiles come from an even
sample of the sessions.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...analysis.summary import percentile
from ...db import Transaction
from ..filters import Filter
from ..where import Where
from .buckets import Buckets, extent

MAX_LATENCIES = 50_000
_HASH_RANGE = 2**32


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float


@dataclass(slots=True)
class Tally:
    """None is unknown. `unpriced` counts the model calls that `cost` leaves out."""

    count: int = 0
    errors: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    unpriced: int = 0
    latencies: list[float] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.count += other.count
        self.errors += other.errors
        self.unpriced += other.unpriced
        if other.input_tokens is not None:
            self.input_tokens = (self.input_tokens or 0) + other.input_tokens
        if other.output_tokens is not None:
            self.output_tokens = (self.output_tokens or 0) + other.output_tokens
        if other.cost is not None:
            self.cost = (self.cost or 0) + other.cost
        self.latencies += other.latencies

    def latency(self, share: float) -> float | None:
        self.latencies.sort()
        return percentile(self.latencies, share) if self.latencies else None


class Cell(NamedTuple):
    """`kind` is "session", "model" or "tool"; `name` is the model's or the tool's."""

    kind: str
    bucket: int
    agent: str
    name: str


@dataclass
class Usage:
    buckets: Buckets
    cells: dict[Cell, Tally]
    sampled: bool

    def by(self, dimension: str, *kinds: str) -> dict[int | str, Tally]:
        """The cells of these kinds, added up by one field of `Cell`."""
        sums: dict[int | str, Tally] = defaultdict(Tally)
        for cell, tally in self.cells.items():
            if cell.kind in kinds:
                sums[getattr(cell, dimension)].add(tally)
        return sums


def usage(tx: Transaction, wanted: Filter, prices: Mapping[str, Price]) -> Usage | None:
    calls = Where("k", wanted.org).source(wanted).window("ts", wanted).hours(wanted)
    sessions = Where("s", wanted.org).source(wanted).window("last_event_at", wanted)
    ends = extent(tx, "calls", "ts", calls) + sessions.ends(tx, "sessions", "last_event_at")
    if not ends:
        return None
    found = Usage(Buckets.over(min(ends), max(ends)), defaultdict(Tally), False)
    _add_calls(tx, calls, prices, found)
    _add_sessions(tx, sessions, found)
    return found


def _add_calls(tx: Transaction, where: Where, prices: Mapping[str, Price], found: Usage) -> None:
    cell = f"{found.buckets.slot('k', 'ts')}, k.agent_id, k.kind, k.name"
    priceable = "k.cost_usd IS NULL AND k.input_tokens + k.output_tokens IS NOT NULL"
    total = 0
    for slot, agent, kind, name, *sums in tx.all(
        f"SELECT {cell}, COUNT(*), SUM(k.is_error), SUM(k.input_tokens), SUM(k.output_tokens),"
        f" COUNT(k.cost_usd), COUNT(CASE WHEN {priceable} THEN 1 END),"
        f" SUM(CASE WHEN {priceable} THEN k.input_tokens END),"
        f" SUM(CASE WHEN {priceable} THEN k.output_tokens END), SUM(k.cost_usd)"
        f" FROM calls k WHERE {where} GROUP BY 1, 2, 3, 4",
        **where.parameters,
    ):
        cost = sums.pop()
        count, errors, sent, received, priced, unbilled, billed_in, billed_out = (
            n and int(n) for n in sums
        )
        if unbilled and (price := prices.get(name)):
            cost = (cost or 0) + (billed_in * price.input + billed_out * price.output) / 1e6
            priced += unbilled
        tally = Tally(count, errors, sent, received, cost, count - priced if kind == "model" else 0)
        found.cells[Cell(kind, found.buckets.of_slot(slot), agent, name)].add(tally)
        total += count
    where.add("k.duration_ms IS NOT NULL")
    _sample(where, "k.session", total, found)
    sql = f"SELECT {cell}, k.duration_ms FROM calls k WHERE {where}"
    for slot, agent, kind, name, duration in tx.all(sql, **where.parameters):
        found.cells[Cell(kind, found.buckets.of_slot(slot), agent, name)].latencies.append(duration)


def _add_sessions(tx: Transaction, where: Where, found: Usage) -> None:
    source = "FROM sessions s WHERE"
    counts = tx.all(f"SELECT s.agent_id, COUNT(*) {source} {where} GROUP BY 1", **where.parameters)
    for agent, count in counts:
        found.cells[Cell("session", 0, agent, "")].count += count
    _sample(where, "s.id", sum(count for _, count in counts), found)
    for at, agent, duration in tx.all(
        f"SELECT s.last_event_at, s.agent_id, s.ended_at - s.started_at {source} {where}"
        " AND s.ended_at > s.started_at",
        **where.parameters,
    ):
        cell = Cell("session", found.buckets.of_time(at), agent, "")
        found.cells[cell].latencies.append(duration / 1000)


def _sample(where: Where, session: str, count: int, found: Usage) -> None:
    if count > MAX_LATENCIES:
        found.sampled = True
        # Fibonacci hashing spreads consecutive ids evenly.
        rank = f"{session} % 1000000007 * 2654435769 % {_HASH_RANGE}"
        where.add(f"{rank} < ?", _HASH_RANGE * MAX_LATENCIES // count)
