import random

import pytest

from evaluator.analysis.people import People, among_people

from ..support.labelled import alpha_by_pairs


def test_alpha_matches_its_definition():
    rng = random.Random(3)
    for most in (1, 5) * 20:
        units = [[rng.randint(0, most) for _ in range(rng.randint(1, 4))] for _ in range(25)]
        assert among_people(units).alpha == pytest.approx(alpha_by_pairs(units))


@pytest.mark.parametrize(
    ("units", "people"), [([[1], [0]], People(0, 0, None)), ([[1, 1], [0]], People(1, 1, None))]
)
def test_alpha_needs_shared_sessions_whose_labels_vary(units, people):
    assert among_people(units) == people
