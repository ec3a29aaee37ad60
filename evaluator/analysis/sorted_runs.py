"""Exact percentiles of many sorted runs, without sorting them together."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import chain, repeat
from math import inf, nextafter

from .summary import percentile

_PIVOTS = 500


def percentile_of_runs(runs: Sequence[Sequence[float]], share: float) -> float | None:
    """As `percentile` of all their values, or None if there are none."""
    count = sum(map(len, runs))
    if not count:
        return None
    step = count // _PIVOTS + 1
    sample = chain.from_iterable(run[n % step :: step] for n, run in enumerate(runs))
    pivots = [-inf, *sorted(set(sample)), inf]

    @cache
    def cuts(pivot: float) -> list[int]:
        return list(map(bisect_right, runs, repeat(pivot)))

    def at(rank: int) -> float:
        """Only the values between the two pivots around it are sorted."""
        place = bisect_right(pivots, rank, key=lambda pivot: sum(cuts(pivot)))
        low, high = pivots[place - 1 : place + 1]
        starts, ends = cuts(low), cuts(nextafter(high, -inf))
        if rank >= sum(ends):
            return high
        parts = (run[start:end] for run, start, end in zip(runs, starts, ends, strict=True))
        return sorted(chain.from_iterable(parts))[rank - sum(starts)]

    rank, weight = divmod(share * (count - 1), 1)
    return percentile([at(int(rank)), at(int(rank) + bool(weight))], weight)
