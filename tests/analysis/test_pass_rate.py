import pytest

from evaluator.analysis.pass_rate import MIN_LABELS, estimate

from ..pass_rate_simulation import WORLDS, World, simulate

SCORES = {n: float(n % 4 > 0) for n in range(400)}
LABELS = {n: float(n % 4 > 0 and n % 5 > 0) for n in range(0, 400, 7)}


def test_the_interval_holds_the_truth_and_is_a_fifth_narrower_than_the_labels_alone():
    found = simulate(World(), 400)
    assert min(found.covers_process, found.covers_sessions) >= 0.93
    assert found.width <= 0.8 * found.wilson_width


@pytest.mark.parametrize("name", list(WORLDS)[1:7])
def test_it_stays_honest(name):
    found = simulate(WORLDS[name], 300)
    assert min(found.covers_process, found.covers_sessions) >= 0.93
    assert abs(found.bias) < 0.01


def test_labels_that_all_pass_leave_room_for_failures():
    found = estimate(SCORES, dict.fromkeys(range(120), 1.0), 400)
    assert found.rate == found.high == 1
    assert 0.95 < found.low < 0.025 ** (1 / 120)


def test_a_verdict_weights_each_kind_of_session_by_its_share():
    passed = [it for n, it in LABELS.items() if SCORES[n]]
    assert estimate(SCORES, LABELS, 400).rate == pytest.approx(0.75 * sum(passed) / len(passed))


def test_the_scale_and_direction_of_a_score_do_not_matter():
    turned = {n: -1e300 * it for n, it in SCORES.items()}
    assert estimate(turned, LABELS, 400) == estimate(SCORES, LABELS, 400)


def test_with_no_scores_it_is_the_rate_of_the_labels():
    assert estimate({}, LABELS, 400).rate == pytest.approx(sum(LABELS.values()) / len(LABELS))


def test_too_few_labels_give_none():
    assert estimate(SCORES, dict.fromkeys(range(MIN_LABELS - 1), 1.0), 400) is None
    assert estimate(SCORES, dict.fromkeys(range(MIN_LABELS), 1.0), 400)


def test_the_interval_holds_the_truth_when_half_of_the_failures_are_skipped():
    skipped = [n for n, it in LABELS.items() if not it][::2]
    kept = {n: it for n, it in LABELS.items() if n not in skipped}
    truth = sum(LABELS.values()) / len(LABELS)
    assert estimate({}, kept, 400).low > truth
    found = estimate({}, kept, 400, skipped)
    assert found.low == estimate({}, LABELS, 400).low < truth
    assert found.high > estimate({}, kept, 400).high - 0.01
