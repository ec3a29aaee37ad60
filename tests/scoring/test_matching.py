import itertools
import random

from evaluator.testing import tool

from .test_reference import score


def test_matching_agrees_with_brute_force():
    rng = random.Random(3)

    def arguments(chance):
        return {key: rng.randrange(2) for key in "xyz" if rng.random() < chance}

    for _ in range(600):
        wanted = [arguments(0.4) for _ in range(rng.randint(1, 4))]
        given = [arguments(1) for _ in range(rng.randint(4, 5))]

        def hits(choice, wanted=wanted):
            return sum(a.items() <= b.items() for a, b in zip(wanted, choice, strict=True))

        expected, made = [("t", it) for it in wanted], [tool("t", it) for it in given]
        best = max(map(hits, itertools.permutations(given, len(wanted))))
        assert score(expected, *made, allow_extra=True).value == best / len(wanted)
        in_order = len(wanted) in map(hits, itertools.combinations(given, len(wanted)))
        assert (score(expected, *made, allow_extra=True, ordered=True).value == 1) == in_order
