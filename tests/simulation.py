"""How often `compare` fires, by seeded simulation. For the table: python -m tests.simulation"""

import random

from evaluator.analysis.comparison import ALARMS, Outcome, compare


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
