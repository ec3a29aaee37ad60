import random

import pytest

from evaluator.analysis.drift import find_fall, find_recovery

from ..alert_simulation import STEADY, bell, draws, false_drops, incidents, passes


@pytest.mark.parametrize("name", STEADY)
def test_a_steady_series_gives_at_most_one_false_drop_in_200_000(name):
    assert false_drops(STEADY[name], 200_000) <= 1


@pytest.mark.parametrize("past", [300, 1000])
def test_a_fall_from_90_to_70_percent_is_caught_in_75_sessions_and_is_one_incident(past):
    delay, resolved_too_soon, recovery = incidents(passes(0.9), passes(0.7), 400, past)
    assert delay <= 75
    assert resolved_too_soon <= 8
    assert recovery <= 120


def test_a_small_fall_is_caught_if_scores_vary_little():
    assert incidents(bell(0.85, 0.03), bell(0.75, 0.03), 10)[0] <= 40


def test_a_fall_has_its_beginning_and_the_level_before_it():
    fall = find_fall([1, 1, 1, 0, 1] * 40 + [0] * 30)
    assert (fall.began, fall.baseline.mean) == (198, pytest.approx(159 / 198))


@pytest.mark.parametrize("scores", [[], [0] * 500, [0.4] * 500, [1] * 2000 + [0] * 3 + [1] * 9])
def test_constants_and_a_few_misses_are_no_fall(scores):
    assert find_fall(scores) is None


def test_a_slight_rise_from_a_deep_fall_is_no_recovery():
    fall = find_fall([1.0] * 9 * 50 + [0.0] * 20)
    assert find_recovery([0, 1] * 500, fall.baseline, 0) is None


def test_any_scores_in_range_can_be_weighed():
    rng = random.Random(1)
    levels = [0, 1e-300, 0.05, 0.11, 0.5, 1 - 1e-16, 1]
    for _ in range(300):
        scores = []
        for level in rng.choices(levels, k=3):
            draw = rng.choice([passes(level), bell(level, 0), bell(level, 0.01)])
            scores += draws(draw, rng.choice([1, 25, 150]), rng)
        if fall := find_fall(scores):
            assert fall.began <= fall.noticed
            assert find_recovery([1] * 2000, fall.baseline, scores[fall.noticed]) is not None
