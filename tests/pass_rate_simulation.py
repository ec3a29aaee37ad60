"""How often the pass rate's interval holds the truth: `python -m tests.pass_rate_simulation`."""

import math
import random
from typing import NamedTuple

from evaluator.analysis.pass_rate import estimate


class World(NamedTuple):
    rate: float = 0.6
    passes_bad: float = 0.3
    passes_good: float = 0.98
    labels: int = 120
    sessions: int = 800
    bad_unscored: float = 0


class Figures(NamedTuple):
    covers_process: float
    covers_sessions: float
    width: float
    wilson_width: float
    bias: float


WORLDS = {
    "As above": World(),
    "A useless judge": World(passes_bad=0.7, passes_good=0.7),
    "A true rate of 0.95": World(rate=0.95),
    "A true rate of 0.99": World(rate=0.99),
    "0.99, and a useless judge": World(rate=0.99, passes_bad=0.7, passes_good=0.7),
    "0.998, so most samples are all passes": World(rate=0.998),
    "Half of the bad runs have no score": World(bad_unscored=0.5),
    "30 labels": World(labels=30),
    "A judge that passes 5% of bad runs and all good ones": World(passes_bad=0.05, passes_good=1),
}


def wilson_width(passes, count, z=1.959964):
    return 2 * z * math.sqrt(passes * (count - passes) / count + z * z / 4) / (count + z * z)


def trial(world, rng):
    good = [rng.random() < world.rate for _ in range(world.sessions)]
    scores = {
        n: float(rng.random() < (world.passes_good if it else world.passes_bad))
        for n, it in enumerate(good)
        if it or rng.random() >= world.bad_unscored
    }
    labels = {n: float(good[n]) for n in rng.sample(range(world.sessions), world.labels)}
    found = estimate(scores, labels, world.sessions)
    return Figures(
        found.low <= world.rate <= found.high,
        found.low <= sum(good) / world.sessions <= found.high,
        found.high - found.low,
        wilson_width(sum(labels.values()), world.labels),
        found.rate - world.rate,
    )


def simulate(world, trials):
    rng = random.Random(1)
    runs = [trial(world, rng) for _ in range(trials)]
    return Figures(*(sum(column) / trials for column in zip(*runs, strict=True)))


if __name__ == "__main__":
    for name, world in WORLDS.items():
        it = simulate(world, 4000)
        print(
            f"| {name} | {it.covers_process:.1%} | {it.covers_sessions:.1%}"
            f" | {it.width:.3f} | {it.wilson_width:.3f} |",
            flush=True,
        )
