"""How well a score agrees with pass/fail labels."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Disagreement:
    session_id: str
    score: float
    label: bool


@dataclass(frozen=True)
class Agreement:
    """Over the labelled sessions that have the score. What they cannot define is None."""

    labelled: int
    scored: int
    coverage: float
    accuracy: float
    kappa: float | None
    auc: float | None
    confusion: dict[str, int]
    disagreements: list[Disagreement]


def agreement(
    scores: Mapping[str, float], labels: Mapping[str, bool], threshold: float
) -> Agreement:
    """A score at or above `threshold` predicts a pass. At least one session must have both."""
    pairs = {name: (scores[name], label) for name, label in labels.items() if name in scores}
    cells = Counter((score >= threshold, label) for score, label in pairs.values())
    tp, fp, fn, tn = (cells[said, label] for said in (True, False) for label in (True, False))
    by_chance = (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)
    passed = [score for score, label in pairs.values() if label]
    failed = sorted(score for score, label in pairs.values() if not label)
    wins = sum(bisect_left(failed, score) + bisect_right(failed, score) for score in passed) / 2
    return Agreement(
        labelled=len(labels),
        scored=len(pairs),
        coverage=len(pairs) / len(labels),
        accuracy=(tp + tn) / len(pairs),
        kappa=2 * (tp * tn - fp * fn) / by_chance if by_chance else None,
        auc=wins / (len(passed) * len(failed)) if passed and failed else None,
        confusion={
            "true_positive": tp,
            "false_positive": fp,
            "false_negative": fn,
            "true_negative": tn,
        },
        disagreements=[
            Disagreement(name, score, label)
            for name, (score, label) in pairs.items()
            if (score >= threshold) != label
        ],
    )
