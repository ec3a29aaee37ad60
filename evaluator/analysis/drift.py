"""Whether a series of scores in 0..1 has fallen, and whether it has come back. Higher is better.

Both are CUSUM tests. Each score adds the log of how much likelier it is under one level than under
the other; the sum never goes below zero, and the test ends when it reaches a bound.

Scores are weighed as if they had only two values: 0, and whichever gives the baseline's mean and
variance. For passes and fails that is exact. For other scores it is the case most prone to false
alarms (Bennett's inequality), so rare outliers do no harm.
"""

from collections.abc import Sequence
from itertools import accumulate
from math import log, sqrt
from typing import NamedTuple

BASELINE = 1000
_LEAST_BASELINE = 20
_LAG = 100  # The baseline ends this many scores back, so that it does not follow a fall down.
_RUN_UP = 300  # Evidence is gathered from this many scores before the first new one.
CONTEXT = BASELINE + _LAG + _RUN_UP

# Scores that vary more reach a given bound by chance more often, so theirs is higher.
_FALL_BOUND, _BOUND_PER_DEVIATION = 8.3, 5.4
_RECOVERY_BOUND = 11.0
_MOST_PER_SCORE = 2.5  # With this cap, three misses prove nothing even after a perfect past.
_FALL_IN_DEVIATIONS = 0.6
_LEAST_FALL = 0.05
_REFIT_EVERY = 10


class Baseline(NamedTuple):
    """`dispersion` is the variance, as a share of what passes and fails with this mean have."""

    mean: float
    dispersion: float
    size: int

    @property
    def deviation(self) -> float:
        return sqrt(self.dispersion * self.mean * (1 - self.mean))

    @property
    def cautious_mean(self) -> float:
        """A short past may have been lucky."""
        return min(self.mean - self.deviation / sqrt(self.size), self.size / (self.size + 2))


class Fall(NamedTuple):
    """`began` and `noticed` are positions in the series."""

    began: int
    noticed: int
    baseline: Baseline


def find_fall(scores: Sequence[float], first_new: int = 0, earliest: int = 0) -> Fall | None:
    """Find the first fall that the scores from `first_new` on show, beginning from `earliest`."""
    sums = [0.0, *accumulate(scores)]
    squares = [0.0, *accumulate(score * score for score in scores)]

    def baseline_until(end: int) -> Baseline:
        start = max(end - BASELINE, 0)
        size = end - start
        mean = min(max((sums[end] - sums[start]) / size, 0), 1)
        spread = max(squares[end] - squares[start] - size * mean * mean, 0)
        return Baseline(mean, min((spread + 1) / (size * mean * (1 - mean) + 1), 1), size)

    began = max(first_new - _RUN_UP, earliest, _LEAST_BASELINE)
    evidence = 0.0
    for start in range(began, len(scores), _REFIT_EVERY):
        baseline = baseline_until(max(start - min(_LAG, start // 4), _LEAST_BASELINE))
        usual = baseline.cautious_mean
        if usual < 2 * _LEAST_FALL:  # There is no room to fall.
            evidence, began = 0.0, start + _REFIT_EVERY
            continue
        fallen = usual - max(_FALL_IN_DEVIATIONS * baseline.deviation, _LEAST_FALL)
        at_zero, slope = _weights(max(fallen, usual / 3), usual, baseline)
        bound = _FALL_BOUND + _BOUND_PER_DEVIATION * baseline.deviation
        for position, score in enumerate(scores[start : start + _REFIT_EVERY], start):
            evidence += min(at_zero + slope * score, _MOST_PER_SCORE)
            if evidence <= 0:
                evidence, began = 0.0, position + 1
            elif evidence >= bound:
                return Fall(began, position, baseline_until(began))
    return None


def find_recovery(scores: Sequence[float], baseline: Baseline, level: float) -> int | None:
    """Find the position at which the scores that follow a fall to `level` are seen to be back."""
    usual = max(baseline.cautious_mean, baseline.mean / 2)
    highest = usual - max(_FALL_IN_DEVIATIONS * baseline.deviation, _LEAST_FALL) / 2
    evidence, total, count = 0.0, level * _LEAST_BASELINE, _LEAST_BASELINE
    for position, score in enumerate(scores):
        # Against a deep fall, a small rise would pass for recovery.
        fallen = min(max(total / count, usual - 0.25, usual / 3), max(highest, usual / 2))
        at_zero, slope = _weights(usual, fallen, baseline)
        evidence = max(evidence + min(at_zero + slope * score, _MOST_PER_SCORE), 0)
        if evidence >= _RECOVERY_BOUND:
            return position
        total, count = total + score, count + 1
    return None


def _weights(suspected: float, assumed: float, baseline: Baseline) -> tuple[float, float]:
    """The evidence for the `suspected` level is a line in the score: its value at 0, its slope."""
    top = baseline.mean + baseline.dispersion * (1 - baseline.mean)
    at_zero, at_top = log((top - suspected) / (top - assumed)), log(suspected / assumed)
    return at_zero, (at_top - at_zero) / top
