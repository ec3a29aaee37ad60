"""Latency, tokens and cost over time, by agent, model and tool.

Counts, tokens and cost are exact. Past `MAX_LATENCIES` times of one kind, percentiles come from
an even sample, which is denser for a rare name, agent or bucket.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...analysis.summary import percentile
from ...db import Transaction
from ...trace.model_calls import TOKEN_KINDS
from ..conditions import SESSIONS
from ..filters import Filter
from ..selection import matching
from ..where import Where
from .buckets import Buckets

MAX_LATENCIES = 50_000
MIN_LATENCIES = 500  # A name, agent or bucket gets about this many, or all that it has.
_MAX_DENSER = 100  # Each takes a parameter. A page shows fewer.
_RANKS = 2**32
# Fibonacci hashing spreads consecutive ids evenly.
_SESSION_RANK = "s.id % 1000000007 * 2654435769"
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

    `timed` counts those that have a duration, and `latencies` is a sorted sample of them.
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
    latencies: list[float] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        """Samples of different density cannot be added, so `latencies` is left alone."""
        for name in ("count", "timed", "errors", "unpriced", "cost", *TOKEN_KINDS):
            if (value := getattr(other, name)) is not None:
                setattr(self, name, (getattr(self, name) or 0) + value)

    @property
    def tokens(self) -> int | None:
        known = [it for it in (self.input_tokens, self.output_tokens) if it is not None]
        return sum(known) if known else None

    def latency(self, share: float) -> float | None:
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
    cells: dict[Cell, Tally] = field(default_factory=dict)
    sampled: bool = False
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


def usage(tx: Transaction, wanted: Filter, prices: Mapping[str, Price]) -> Usage | None:
    where = matching(tx, SESSIONS, wanted)
    ends = where.ends(tx, "sessions", "started_at")
    if not ends:
        return None
    found = Usage(Buckets.over(*ends))
    _count_sessions(tx, where, found)
    _count_calls(tx, where, prices, found)
    for kind in ("session", "model", "tool"):
        _sample(tx, where.copy(), kind, found)
    return found


def _count_sessions(tx: Transaction, where: Where, found: Usage) -> None:
    for bucket, agent, count, timed in tx.all(
        f"SELECT {found.buckets.number('s.started_at')}, s.agent_id, COUNT(*),"
        " COUNT(CASE WHEN s.ended_at > s.started_at THEN 1 END)"
        f" FROM sessions s WHERE {where} GROUP BY 1, 2",
        **where.parameters,
    ):
        found.cells[Cell("session", bucket, agent, "")] = Tally(count, timed)


def _count_calls(tx: Transaction, where: Where, prices: Mapping[str, Price], found: Usage) -> None:
    priceable = "k.cost_usd IS NULL AND k.input_tokens + k.output_tokens IS NOT NULL"
    used = ", ".join(f"SUM(k.{it})" for it in TOKEN_KINDS)
    billed = ", ".join(f"SUM(CASE WHEN {priceable} THEN k.{it} END)" for it in TOKEN_KINDS)
    for kind, bucket, agent, name, cost, *figures in tx.all(
        f"SELECT k.kind, {found.buckets.number('s.started_at')}, s.agent_id, k.name,"
        " SUM(k.cost_usd), COUNT(*), COUNT(k.duration_ms), COUNT(k.error), COUNT(k.cost_usd),"
        f" COUNT(CASE WHEN {priceable} THEN 1 END), {used}, {billed}"
        f" FROM {_CALLS} WHERE {where} GROUP BY 1, 2, 3, 4",
        **where.parameters,
    ):
        count, timed, errors, priced, unbilled, *sums = figures
        tokens = [None if n is None else int(n) for n in sums]  # PostgreSQL gives decimals.
        if unbilled and (price := prices.get(name)):
            cost = (cost or 0) + price.of(*(n or 0 for n in tokens[len(TOKEN_KINDS) :]))
            priced += unbilled
        unpriced = count - priced if kind == "model" else 0
        counts: dict[str, Any] = dict(zip(TOKEN_KINDS, tokens, strict=False))
        tally = Tally(count, timed, errors, unpriced, cost, **counts)
        found.cells[Cell(kind, bucket, agent, name)] = tally


def _sample(tx: Transaction, where: Where, kind: str, found: Usage) -> None:
    """Each time has a fixed rank, and each sum takes the times that rank under its own limit."""
    whole = found.of(kind)
    if not whole.timed:
        return
    columns = {"bucket": found.buckets.number("s.started_at"), "agent": "s.agent_id"}
    if kind == "session":
        source, duration = "sessions s", "(s.ended_at - s.started_at) / 1000.0"
        rank = f"{_SESSION_RANK} % {_RANKS}"
        where.add("s.ended_at > s.started_at")
    else:
        source, duration, columns["name"] = _CALLS, "k.duration_ms", "k.name"
        rank = f"({_SESSION_RANK} + k.number * 1779033703) % {_RANKS}"
        where.add("k.kind = ? AND k.duration_ms IS NOT NULL", kind)
    usual = _RANKS * MAX_LATENCIES // whole.timed
    sums = [found.by(dimension, kind) for dimension in columns]
    denser = [_denser(tallies, usual) for tallies in sums]
    if usual < _RANKS:
        found.sampled = True
        tests = [f"{rank} < {usual}"]
        for column, limits in zip(columns.values(), denser, strict=True):
            if cases := " ".join(f"WHEN {where.bind(it)} THEN {n}" for it, n in limits.items()):
                tests.append(f"{rank} < CASE {column} {cases} END")
        where.add(f"({' OR '.join(tests)})")
    sql = f"SELECT {duration}, {rank}, {', '.join(columns.values())} FROM {source} WHERE {where}"
    for time, place, *values in sorted(tx.all(sql, **where.parameters)):
        milliseconds = float(time)
        if place < usual:
            whole.latencies.append(milliseconds)
        for value, tallies, limits in zip(values, sums, denser, strict=True):
            if place < limits.get(value, usual):
                tallies[value].latencies.append(milliseconds)


def _denser(tallies: Mapping[Any, Tally], usual: int) -> dict[Any, int]:
    """The limits of those to which the usual one would give too few times."""
    busiest = sorted(tallies.items(), key=lambda pair: (-pair[1].count, pair[0]))[:_MAX_DENSER]
    limits = {value: _RANKS * MIN_LATENCIES // it.timed for value, it in busiest if it.timed}
    return {value: limit for value, limit in limits.items() if limit > usual}
