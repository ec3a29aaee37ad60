"""The true pass rate, from the scores of all sessions and the labels of a random few.

This is prediction-powered inference with power tuning. The labels' own pass rate is moved by how
much better or worse the labelled sessions scored than all sessions did, times a weight. The weight
is the slope of label on score, which leaves the least variance: a useless score gets none.

The prediction is a score's rank, so no threshold, scale or direction matters. A session with no
score is given the middle rank. Like any other wrong prediction, that costs width and adds no bias.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import NormalDist, fmean

from .ranks import centred_ranks

MIN_LABELS = 30
_Z = NormalDist().inv_cdf(0.975)
# A small sample can miss the score's rare mistakes, so this many are added to those that it shows.
_UNSEEN_MISTAKES = 2


@dataclass(frozen=True)
class Estimate:
    """A pass rate, with its 95% interval."""

    rate: float
    low: float
    high: float


def estimate(
    scores: Mapping[str, float],
    labels: Mapping[str, float],
    sessions: int,
    skipped: Collection[str] = (),
) -> Estimate | None:
    """`labels` run from 0 to 1, on a random sample of the `sessions`. Some may have no score.

    The `skipped` sessions were drawn too, but got no label. People skip what is hard to judge, so
    the interval allows for all of them failing, and for all of them passing.
    """
    if len(labels) < MIN_LABELS:
        return None
    ranks = dict(zip(scores, centred_ranks(scores.values()), strict=True))
    rate = _fit(ranks, labels, sessions).rate
    worst, best = (_fit(ranks, {**dict.fromkeys(skipped, it), **labels}, sessions) for it in (0, 1))
    return Estimate(rate, min(worst.low, rate), max(best.high, rate))


def _fit(ranks: Mapping[str, float], labels: Mapping[str, float], sessions: int) -> Estimate:
    count = len(labels)
    predictions = [ranks.get(name, 0.0) for name in labels]
    # The mean prediction of all the sessions is 0, so that of the sample is its luck.
    luck, labelled_rate = fmean(predictions), fmean(labels.values())
    xs, ys = [it - luck for it in predictions], [it - labelled_rate for it in labels.values()]
    weight, unexplained = 0.0, 1.0
    if len(set(predictions)) > 1:
        spread = _dot(xs, xs)
        weight = _dot(xs, ys) / spread
        mistakes = _dot(ys, ys) - weight**2 * spread
        # The weight is fitted to the same labels, which hides some mistakes and adds variance.
        mistakes *= (count - 1) / (count - 2) * (1 + count * luck**2 / spread)
        unexplained = (mistakes + _UNSEEN_MISTAKES) / (_dot(ys, ys) + _UNSEEN_MISTAKES)
    rate = min(max(labelled_rate - weight * luck, 0.0), 1.0)
    return _interval(rate, 1 / (unexplained / count + (1 - unexplained) / sessions))


def _interval(rate: float, worth: float) -> Estimate:
    """This is Agresti and Coull's for a sample of size `worth`. It stays wide at 0 and at 1."""
    size = worth + _Z**2
    centre = (rate * worth + _Z**2 / 2) / size
    margin = _Z * math.sqrt(centre * (1 - centre) / size)
    return Estimate(rate, max(centre - margin, 0.0), min(centre + margin, 1.0))


def _dot(first: list[float], second: list[float]) -> float:
    return math.fsum(a * b for a, b in zip(first, second, strict=True))
