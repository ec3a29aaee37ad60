"""How well a score agrees with pass/fail labels."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

THRESHOLD = 0.5


@dataclass(frozen=True)
class Disagreement:
    session_id: str
    score: float
    label: bool


@dataclass(frozen=True)
class BestThreshold:
    """The threshold with the highest kappa. Its figures flatter it, since it is fitted."""

    threshold: float
    accuracy: float
    kappa: float


@dataclass(frozen=True)
class Agreement:
    """The figures cover the labelled sessions that have the score. An undefined one is None."""

    labelled: int
    scored: int
    coverage: float
    accuracy: float
    kappa: float | None
    auc: float | None
    confusion: dict[str, int]
    disagreements: list[Disagreement]
    best_threshold: BestThreshold | None


class _Confusion(NamedTuple):
    true_positive: int
    false_positive: int
    false_negative: int
    true_negative: int

    def accuracy(self) -> float:
        return (self.true_positive + self.true_negative) / sum(self)

    def kappa(self) -> float | None:
        tp, fp, fn, tn = self
        by_chance = (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)
        return 2 * (tp * tn - fp * fn) / by_chance if by_chance else None


def rule(key: str, threshold: float, lower_is_better: bool) -> str:
    """Spell what predicts a pass, with every digit that the threshold needs."""
    return f"{key} {'<=' if lower_is_better else '>='} {str(threshold).removesuffix('.0')}"


def agreement(
    scores: Mapping[str, float],
    labels: Mapping[str, bool],
    threshold: float,
    lower_is_better: bool = False,
) -> Agreement:
    """A score at `threshold` or better predicts a pass. At least one session must have both."""
    sign = -1 if lower_is_better else 1
    merits = {name: sign * scores[name] for name in labels if name in scores}
    passed = sorted(merit for name, merit in merits.items() if labels[name])
    failed = sorted(merit for name, merit in merits.items() if not labels[name])
    wins = sum(bisect_left(failed, merit) + bisect_right(failed, merit) for merit in passed) / 2
    cells = _confusion(passed, failed, sign * threshold)
    return Agreement(
        labelled=len(labels),
        scored=len(merits),
        coverage=len(merits) / len(labels),
        accuracy=cells.accuracy(),
        kappa=cells.kappa(),
        auc=wins / (len(passed) * len(failed)) if passed and failed else None,
        confusion=cells._asdict(),
        disagreements=[
            Disagreement(name, scores[name], labels[name])
            for name, merit in merits.items()
            if (merit >= sign * threshold) != labels[name]
        ],
        best_threshold=_best_threshold(passed, failed, sign),
    )


def _confusion(passed: list[float], failed: list[float], threshold: float) -> _Confusion:
    """Both lists are sorted."""
    missed, caught = bisect_left(passed, threshold), bisect_left(failed, threshold)
    return _Confusion(len(passed) - missed, len(failed) - caught, missed, caught)


def _best_threshold(passed: list[float], failed: list[float], sign: int) -> BestThreshold | None:
    """Return None if no threshold does better than chance."""
    kappa, gap = 0.0, None
    for below, at in pairwise(sorted({*passed, *failed})):
        found = _confusion(passed, failed, at).kappa() or 0
        if found > kappa:
            kappa, gap = found, (below, at)
    if gap is None:
        return None
    below, at = gap
    # Any number in the gap divides the labels alike, so a short one is chosen.
    short = (round(it, digits) for digits in range(16) for it in (below / 2 + at / 2, at))
    threshold = next((it for it in short if below < it <= at), at)
    accuracy = _confusion(passed, failed, at).accuracy()
    return BestThreshold(sign * threshold + 0.0, accuracy, kappa)
