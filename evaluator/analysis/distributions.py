"""The two distributions that `compare` needs."""

import math
from statistics import NormalDist

_MOST_TERMS = 200


def t_critical(tail: float, degrees: float) -> float:
    """The t that Student's distribution exceeds, on either side, with probability `tail`.

    The normal distribution's answer is too low, and Newton's method climbs from it to the root
    without passing it, because the tail is convex.
    """
    t = -NormalDist().inv_cdf(tail / 2)
    log_peak = -_log_beta(degrees / 2, 0.5) - math.log(degrees) / 2
    while True:
        density = math.exp(log_peak - (degrees + 1) / 2 * math.log1p(t * t / degrees))
        step = (_beta(degrees / 2, 0.5, degrees / (degrees + t * t)) - tail) / (2 * density)
        t += step
        if step < 1e-7 * t:
            return t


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


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _beta(a: float, b: float, x: float) -> float:
    """The regularized incomplete beta function, by its continued fraction (DLMF 8.17.22)."""
    if x <= 0 or x >= 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta(b, a, 1 - x)
    # Lentz's method goes term by term, so it can stop once the fraction has settled.
    fraction, upper, lower = 1.0, 1.0, 0.0
    for m in range(_MOST_TERMS):
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        before = fraction
        for term in (odd, even):
            upper, lower = 1 + term / upper, 1 / (1 + term * lower)
            fraction *= upper * lower
        if math.isclose(fraction, before, rel_tol=1e-12):
            break
    return math.exp(a * math.log(x) + b * math.log1p(-x) - _log_beta(a, b)) / a / fraction
