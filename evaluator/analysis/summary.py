"""Per-key statistics of scores held in memory."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple


class Stat(NamedTuple):
    key: str
    count: int  # type: ignore[assignment]
    avg: float
    min: float
    max: float
    p50: float


def mean(values: Sequence[float]) -> float:
    try:
        return math.fsum(values) / len(values)
    except OverflowError:
        return math.fsum(value / len(values) for value in values)


def percentile(ordered: Sequence[float], share: float) -> float:
    """Interpolates between neighbours, so that a share of 0.5 is the usual median."""
    index, weight = divmod(share * (len(ordered) - 1), 1)
    low = ordered[int(index)]
    return low * (1 - weight) + ordered[int(index) + 1] * weight if weight else low


def summarize(scores: Iterable[tuple[Any, float]]) -> list[Stat]:
    """Sorted by key."""
    by_key: dict[str, list[float]] = {}
    for key, value in scores:
        by_key.setdefault(key, []).append(value)
    stats = []
    for key, values in sorted(by_key.items()):
        values.sort()
        low, high = values[0], values[-1]
        # Rounding must not put the mean of equal scores below them, and fail a gate.
        average = min(max(mean(values), low), high)
        stats.append(Stat(key, len(values), average, low, high, percentile(values, 0.5)))
    return stats


def with_failures(stats: Iterable[Stat], failed: Mapping[str, int]) -> list[dict[str, Any]]:
    """Each key's statistics, and how often its scorer `failed`. A key may only have failed."""
    unscored = {**dict.fromkeys(Stat._fields), "count": 0}
    scored = {stat.key: stat._asdict() for stat in stats}
    return [
        {**scored.get(key, unscored), "key": key, "failed": failed.get(key, 0)}
        for key in sorted({*scored, *failed})
    ]
