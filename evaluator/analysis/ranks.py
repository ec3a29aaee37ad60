"""Ranks, which make figures that no outlier can sway."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection
from statistics import correlation


def centred_ranks(values: Collection[float]) -> list[float]:
    """Place each value between -1 and 1. Ties share a place, and the mean is 0."""
    ordered, count = sorted(values), len(values)
    return [(bisect_left(ordered, it) + bisect_right(ordered, it) - count) / count for it in values]


def rank_correlation(first: Collection[float], second: Collection[float]) -> float | None:
    """Return Spearman's correlation, or None if either side is all alike."""
    ranks = centred_ranks(first), centred_ranks(second)
    return correlation(*ranks) if all(map(any, ranks)) else None
