import random

import pytest

from evaluator.analysis.agreement import agreement


@pytest.mark.oracle
@pytest.mark.parametrize("sign", [1, -1])
def test_no_threshold_beats_the_best(sign):
    from sklearn import metrics

    rng = random.Random(4)
    for _ in range(8):
        labels = {n: n % 3 > 0 for n in range(30)}
        scores = {n: sign * (rng.randrange(9) + 4 * it) / 7 for n, it in labels.items()}
        truth = list(labels.values())
        best = agreement(scores, labels, 0, sign < 0).best_threshold
        said, *others = (
            [sign * it >= sign * threshold for it in scores.values()]
            for threshold in (best.threshold, *set(scores.values()))
        )
        assert best.accuracy == pytest.approx(metrics.accuracy_score(truth, said))
        assert best.kappa == pytest.approx(metrics.cohen_kappa_score(truth, said))
        assert best.kappa == pytest.approx(
            max(metrics.cohen_kappa_score(truth, it) for it in others)
        )


@pytest.mark.parametrize(
    ("failed", "passed", "best"),
    [(0.0, 1.0, 1), (0.6, 2 / 3, 0.63), (-1.7e308, 1.7e308, 0), (1.0, 0.0, None), (1.0, 1.0, None)],
)
def test_the_best_threshold_is_a_short_number_that_beats_chance(failed, passed, best):
    found = agreement({"a": failed, "b": passed}, {"a": False, "b": True}, 0.5).best_threshold
    assert (found and found.threshold) == best


def test_labels_that_are_all_alike_define_no_kappa():
    found = agreement({"a": 1}, {"a": True}, 0.5)
    assert (found.accuracy, found.kappa, found.auc) == (1, None, None)


@pytest.mark.oracle
def test_agreement_matches_scikit_learn():
    from sklearn import metrics

    rng = random.Random(13)
    for _ in range(100):
        labels = {n: n == 0 or (n > 1 and rng.random() < 0.4) for n in range(rng.randint(3, 80))}
        scores = {n: round(rng.random() + 0.3 * label, 1) for n, label in labels.items()}
        found, truth = agreement(scores, labels, 0.6), list(labels.values())
        assert found.kappa == pytest.approx(
            metrics.cohen_kappa_score(truth, [it >= 0.6 for it in scores.values()])
        )
        assert found.auc == pytest.approx(metrics.roc_auc_score(truth, list(scores.values())))
