"""The two distributions that `compare` needs."""

import math
from functools import cache


@cache
def t_critical(tail: float, degrees: float) -> float:
    """The t that Student's distribution exceeds, on either side, with probability `tail`."""
    low, high = 0.0, 1e6
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        beyond = _beta(degrees / 2, 0.5, degrees / (degrees + middle**2))
        low, high = (middle, high) if beyond > tail else (low, middle)
    return high


def fisher_lower(hits: int, total: int, other_hits: int, other_total: int) -> float:
    """Fisher's one-sided p-value for a share as low as hits / total, beside the other."""
    everyone, all_hits = total + other_total, hits + other_hits
    ways = _log_choose(everyone, all_hits)
    return sum(
        math.exp(_log_choose(total, k) + _log_choose(other_total, all_hits - k) - ways)
        for k in range(max(0, all_hits - other_total), hits + 1)
    )


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _beta(a: float, b: float, x: float) -> float:
    """The regularized incomplete beta function, by its continued fraction (DLMF 8.17.22)."""
    if x <= 0 or x >= 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta(b, a, 1 - x)
    fraction = 1.0
    for m in range(200, 0, -1):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1))
        fraction = 1 + odd / (1 + even / fraction)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a / fraction
