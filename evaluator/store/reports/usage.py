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
from ...trace.model_calls import TOKEN_KINDS
from ..conditions import SESSIONS
from ..filters import Filter
from ..selection import matching
from ..where import Where
from .buckets import Buckets

MAX_LATENCIES = 50_000
_HASH_RANGE = 2**32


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
    where = matching(tx, SESSIONS, wanted)
    ends = where.ends(tx, "sessions", "started_at")
    if not ends:
        return None
    found = Usage(Buckets.over(*ends), defaultdict(Tally), False)
    _add_calls(tx, where.copy(), prices, found)
    _add_sessions(tx, where.copy(), found)
    return found


def _add_calls(tx: Transaction, where: Where, prices: Mapping[str, Price], found: Usage) -> None:
    cell = f"k.kind, {found.buckets.number('s.started_at')}, s.agent_id, k.name"
    source = "FROM sessions s JOIN calls k ON k.session = s.id WHERE"
    priceable = "k.cost_usd IS NULL AND k.input_tokens + k.output_tokens IS NOT NULL"
    billed = ", ".join(f"SUM(CASE WHEN {priceable} THEN k.{it} END)" for it in TOKEN_KINDS)
    total = 0
    for kind, bucket, agent, name, cost, *sums in tx.all(
        f"SELECT {cell}, SUM(k.cost_usd), COUNT(*),"
        " COUNT(CASE WHEN k.outcome IN ('failed', 'unanswered') THEN 1 END),"
        " SUM(k.input_tokens), SUM(k.output_tokens), COUNT(k.cost_usd),"
        f" COUNT(CASE WHEN {priceable} THEN 1 END), {billed} {source} {where} GROUP BY 1, 2, 3, 4",
        **where.parameters,
    ):
        count, errors, sent, received, priced, unbilled, *tokens = (n and int(n) for n in sums)
        if unbilled and (price := prices.get(name)):
            cost = (cost or 0) + price.of(*(n or 0 for n in tokens))
            priced += unbilled
        tally = Tally(count, errors, sent, received, cost, count - priced if kind == "model" else 0)
        found.cells[Cell(kind, bucket, agent, name)].add(tally)
        total += count
    where.add("k.duration_ms IS NOT NULL")
    _sample(where, "s.id", total, found)
    sql = f"SELECT {cell}, k.duration_ms {source} {where}"
    for kind, bucket, agent, name, duration in tx.all(sql, **where.parameters):
        found.cells[Cell(kind, bucket, agent, name)].latencies.append(duration)


def _add_sessions(tx: Transaction, where: Where, found: Usage) -> None:
    source = "FROM sessions s WHERE"
    counts = tx.all(f"SELECT s.agent_id, COUNT(*) {source} {where} GROUP BY 1", **where.parameters)
    for agent, count in counts:
        found.cells[Cell("session", 0, agent, "")].count += count
    _sample(where, "s.id", sum(count for _, count in counts), found)
    for at, agent, duration in tx.all(
        f"SELECT s.started_at, s.agent_id, s.ended_at - s.started_at {source} {where}"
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
