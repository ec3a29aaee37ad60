"""Scored sessions that three people labelled, and their figures counted the long way."""

import random
from itertools import permutations
from statistics import fmean, linear_regression

from evaluator.store import labels, sampling, sessions
from evaluator.store.filters import Filter

from .data import ended, put
from .operator import finish

_rng = random.Random(5)
GOOD = {f"s{n}": _rng.random() < 0.6 for n in range(240)}
NO_RESULT = [name for n, name in enumerate(GOOD) if n % 20 == 0]
FAILED = [name for n, name in enumerate(GOOD) if n % 20 == 3]
SCORES = {
    name: (_rng.randint(0, 6) + 4 * good) / 10
    for name, good in GOOD.items()
    if name not in NO_RESULT + FAILED
}
SAMPLE = list(GOOD)[::3]
# The last few were picked by hand, so they count for the agreement alone.
VOTES = {
    name: [GOOD[name] != (_rng.random() < 0.12) for _ in range(_rng.randint(1, 3))]
    for name in SAMPLE + list(GOOD)[1:60:3]
}
STARS = {name: [_rng.randint(1, 3) + 2 * it for it in votes] for name, votes in VOTES.items()}
DECIDED = {name: fmean(it) > 0.5 for name, it in VOTES.items() if fmean(it) != 0.5}
PAIRS = {name: (SCORES[name], it) for name, it in DECIDED.items() if name in SCORES}


def fill(db):
    def add(names):
        put(db, [it for name in names for it in ended(name, int(name[1:]), task=name[-1])])

    add(name for name in GOOD if name not in NO_RESULT)
    finish(db, lambda it: {"q": SCORES[it], "cost": -SCORES[it]} if it in SCORES else None)
    add(NO_RESULT)
    for label, given in (("ok", VOTES), ("stars", STARS)):
        give(db, label, given, SAMPLE)


def give(db, label, given, sample, **drawn_under):
    with db.write() as tx:
        drawn = sampling.population(tx, Filter("default", **drawn_under))
        for name, votes in given.items():
            key = sessions.find(tx, "default", name).key
            for n, vote in enumerate(votes):
                labels.put(tx, "default", key, label, vote, f"p{n}")
                if name in sample:
                    sampling.record(tx, drawn, label, {(key, f"p{n}")})


def alpha_by_pairs(units):
    """Krippendorff's definition: disagreement within units, over that between any two values."""
    units = [it for it in units if len(it) > 1]
    values = [value for unit in units for value in unit]
    within = sum((a - b) ** 2 / (len(it) - 1) for it in units for a, b in permutations(it, 2))
    return 1 - within / len(values) / fmean((a - b) ** 2 for a, b in permutations(values, 2))


def confusion(threshold):
    pairs = [(score >= threshold, label) for score, label in PAIRS.values()]
    return [pairs.count((said, label)) for said in (True, False) for label in (True, False)]


def disagreements(threshold):
    return [name for name, (score, label) in PAIRS.items() if (score >= threshold) != label]


def pass_rate():
    """The mean, over all sessions, of a line fitted from rank to label in the sample."""
    ranks = {
        name: sum((SCORES[name] > it) - (SCORES[name] < it) for it in SCORES.values())
        for name in SCORES
    }
    slope, intercept = linear_regression(
        [ranks.get(name, 0) for name in SAMPLE], [float(DECIDED.get(name, 0.5)) for name in SAMPLE]
    )
    return fmean(intercept + slope * ranks.get(name, 0) for name in GOOD)
