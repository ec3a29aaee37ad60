import math
import random

import pytest

from evaluator.analysis.distributions import fisher_lower, t_critical


@pytest.mark.parametrize("tail", [0.05, 0.00005])
def test_critical_values_match_the_closed_forms(tail):
    assert t_critical(tail, 1) == pytest.approx(1 / math.tan(math.pi * tail / 2))
    assert t_critical(tail, 2) == pytest.approx(math.sqrt(2 / (tail * (2 - tail)) - 2))


@pytest.mark.oracle
def test_critical_values_match_scipy():
    from scipy import stats

    for tail in (0.05, 0.00005):
        for degrees in (9, 17.3, 1000, 10**6):
            assert t_critical(tail, degrees) == pytest.approx(stats.t.isf(tail / 2, degrees))


@pytest.mark.oracle
def test_fishers_test_matches_scipy():
    from scipy import stats

    rng = random.Random(14)
    for _ in range(60):
        hits, other = rng.randint(0, 30), rng.randint(0, 40)
        expected = stats.fisher_exact([[hits, 30 - hits], [other, 40 - other]], "less").pvalue
        assert fisher_lower(hits, 30, other, 40) == pytest.approx(expected)
