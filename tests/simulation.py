"""How often `compare` fires and finds the cause. For the tables: python -m tests.simulation"""

import random

from evaluator.analysis.causes import explain
from evaluator.analysis.comparison import ALARMS, Outcome, Trait, compare

LEDGER = Trait("error", "ledger: lock timeout on row N")
# The cause, its part of the sessions before and after, and whether it did harm before too.
PLANTED = {
    "A tool starts failing": (LEDGER, 0, 0.3, True),
    "A tool fails more often": (LEDGER, 0.05, 0.35, True),
    "A new model takes some traffic": (Trait("model", "new"), 0, 0.3, True),
    "One region breaks": (Trait("meta.region", "eu"), 0.3, 0.3, False),
}


def alarm_rate(before, after, paired, drop, trials, seed=1):
    """Four keys: a pass rate of 0.6 that falls by `drop`, a skewed, a rare and a smooth one."""
    rng = random.Random(seed)

    def run(prefix, eases, fall):
        return {
            f"{prefix}{number}": Outcome(
                {
                    "passed": float(rng.random() < ease - fall),
                    "reliable": float(rng.random() < 0.93),
                    "smooth": rng.betavariate(5, 2),
                    **({"rare": rng.random()} if rng.random() < 0.3 else {}),
                }
            )
            for number, ease in enumerate(eases)
        }

    def tasks(count):
        return [rng.choice([0.25, 0.95]) for _ in range(count)]

    alarms = 0
    for _ in range(trials):
        first = tasks(before)
        second = run("a", first, drop) if paired else run("b", tasks(after), drop)
        alarms += any(it.verdict in ALARMS for it in compare(run("a", first, 0), second))
    return alarms / trials


def incident(rng, planted, size=300, harmed=0.3):
    """Two runs that pass 0.9 of the time, and only `harmed` of the time under the planted cause.

    The decoys are a build that changes with it, ids, a harmless error that appears with it, a
    harmful one that was always there, and a plan that most of the cause's sessions are on.
    """
    cause, *parts, always = planted or (LEDGER, 0, 0, True)

    def session(after):
        has_cause = rng.random() < parts[after]
        traits = {
            "model": rng.choice(["small", "large"]),
            "meta.region": rng.choice(["us", "asia"]),
            "meta.build": str(411 + after),
            "meta.user": str(rng.randrange(60)),
            "meta.request": str(rng.random()),
            "meta.plan": "pro" if rng.random() < (0.9 if has_cause else 0.2) else "free",
            **({cause.facet: cause.value} if has_cause else {}),
        }
        found = [Trait(*it) for it in traits.items()]
        rate = harmed if has_cause and (after or always) else 0.93
        if after and rng.random() < 0.4:
            found.append(Trait("error", "cache: miss on key N"))
        if rng.random() < 0.06:
            found.append(Trait("error", "search: HTTP N"))
            rate /= 2
        return Outcome({"resolved": float(rng.random() < rate)}, traits=found)

    return [{f"{side}-{n}": session(side) for n in range(size)} for side in (0, 1)]


def cause_rate(planted, trials, harmed=0.3, seed=1):
    """How often the planted cause is first; with none planted, how often any is named."""
    rng, hits = random.Random(seed), 0
    for _ in range(trials):
        runs = incident(rng, planted, harmed=harmed)
        named = [(it.facet, it.value) for it in explain(*compare(*runs), *runs)]
        hits += named[:1] == [planted[0]] if planted else bool(named)
    return hits / trials


if __name__ == "__main__":
    print("| Sessions | Unchanged | Fell by 0.1 | Fell by 0.2 |\n|---|---|---|---|")
    for sizes in (
        (50, 50, True),
        (50, 50, False),
        (200, 200, True),
        (200, 200, False),
        (10, 200, False),
        (200, 10, False),
    ):
        rates = " | ".join(f"{alarm_rate(*sizes, drop, 2000):.1%}" for drop in (0, 0.1, 0.2))
        print(f"| {sizes[0]} and {sizes[1]}, {'paired' if sizes[2] else 'unpaired'} | {rates} |")
    print("\n| Planted cause | First, if its sessions pass 0.3 | If they pass 0.5 |\n|---|---|---|")
    for name, it in PLANTED.items():
        print(f"| {name} | {cause_rate(it, 1000):.1%} | {cause_rate(it, 1000, 0.5):.1%} |")
    print(f"\nWith no change, a cause is named in {cause_rate(None, 2000):.1%} of trials.")
