import random

import pytest

from evaluator.analysis.sorted_runs import percentile_of_runs
from evaluator.analysis.summary import percentile


@pytest.mark.parametrize("seed", range(30))
def test_it_is_the_percentile_of_all_the_values(seed):
    rng = random.Random(seed)
    draw = rng.choice([rng.random, lambda: rng.randrange(3), lambda: rng.uniform(-1, 1) * 1e308])
    longest = rng.choice([2, 20, 400])
    runs = [sorted(draw() for _ in range(rng.randrange(longest))) for _ in range(40)]
    ordered = sorted(value for run in runs for value in run)
    for share in (0, 0.5, 0.95, 1, rng.random()):
        assert percentile_of_runs(runs, share) == percentile(ordered, share)


def test_no_values_have_no_percentile():
    assert percentile_of_runs([[], []], 0.5) is None
