"""The figures in docs/alerts.md: `python -m tests.alert_simulation`."""

import random
from collections import Counter
from itertools import pairwise
from statistics import fmean, median

from evaluator.analysis import silence
from evaluator.analysis.drift import find_fall, find_recovery
from evaluator.times import DAY, HOUR, MINUTE


def passes(rate):
    return lambda rng: float(rng.random() < rate)


def bell(mean, deviation):
    return lambda rng: min(max(rng.gauss(mean, deviation), 0), 1)


STEADY = {
    **{f"Pass rate {rate}": passes(rate) for rate in (0.5, 0.7, 0.9, 0.95, 0.99, 0.999)},
    "Bell, 0.8 ± 0.1": bell(0.8, 0.1),
    "Uniform": lambda rng: rng.random(),
    "Skewed towards 1": lambda rng: 1 - rng.random() ** 6,
    "0.9, with 2% zeros": lambda rng: 0.9 * (rng.random() > 0.02),
}
FALLS = {
    "Pass rate 0.9 to 0.7": (passes(0.9), passes(0.7)),
    "Pass rate 0.9 to 0.5": (passes(0.9), passes(0.5)),
    "Pass rate 0.99 to 0.9": (passes(0.99), passes(0.9)),
    "Pass rate 0.5 to 0.25": (passes(0.5), passes(0.25)),
    "Bell, 0.8 to 0.7, ± 0.1": (bell(0.8, 0.1), bell(0.7, 0.1)),
}


def draws(draw, count, rng):
    return [draw(rng) for _ in range(count)]


def false_drops(draw, sessions, seed=1):
    """In series of 10,000, each of which starts with no baseline."""
    rng, count = random.Random(seed), 0
    for _ in range(sessions // 10_000):
        scores, start = draws(draw, 10_000, rng), 0
        while fall := find_fall(scores, start, start):
            count, start = count + 1, fall.noticed + 1
    return count


def incidents(before, after, trials, past=1000, seed=1):
    """Falls that last 1,000 sessions.

    Gives the median sessions until an alert opens, how many resolve too soon, and the median
    sessions until the rest resolve.
    """
    rng, delays, early, recoveries = random.Random(seed), [], 0, []
    for _ in range(trials):
        scores = draws(before, past, rng) + draws(after, 1000, rng)
        fall = find_fall(scores, past)
        delays.append(fall.noticed + 1 - past if fall else 1000)
        if fall:
            level = fmean(scores[fall.began : fall.noticed + 1])
            low = scores[fall.noticed + 1 :]
            back = find_recovery(low + draws(before, 1000, rng), fall.baseline, level)
            if back is not None and back < len(low):
                early += 1
            else:
                recoveries.append(1000 if back is None else back + 1 - len(low))
    return median(delays), early, median(recoveries)


def always(at):
    return True


def office(at):
    """From 9 to 5 on five days of seven, and the clocks change in the sixth week."""
    at -= HOUR * (at > 40 * DAY)
    return at // DAY % 7 < 5 and 9 <= at % DAY // HOUR < 17


def arrivals(is_open, per_hour, days, rng):
    at, times = 0, []
    while (at := at + round(rng.expovariate(per_hour) * HOUR)) < days * DAY:
        if is_open(at):
            times.append(at)
    return times


def overdue_at(times, last):
    kept = (at // silence.SLOT for at in times if last - silence.HISTORY <= at <= last)
    return silence.overdue_at(Counter(kept), last)


def silences(is_open, per_hour, weeks, seed=1):
    """The false alarms, and the median minutes until a stop after the first week is noticed."""
    rng = random.Random(seed)
    times = arrivals(is_open, per_hour, 7 * weeks, rng)
    pauses = [(last, then) for last, then in pairwise(times) if then - last > silence.SHORTEST]
    false = sum((overdue_at(times, last) or then) < then for last, then in pauses)
    stops = rng.sample([at for at in times if at > 8 * DAY], 25)
    return false, median((overdue_at(times, last) - last) // MINUTE for last in stops)


if __name__ == "__main__":
    for name, pair in FALLS.items():
        print(name, incidents(*pair, 400), "after 300:", incidents(*pair, 400, 300)[0], flush=True)
    for name, draw in STEADY.items():
        print(name, false_drops(draw, 1_000_000), "in 1,000,000", flush=True)
    for is_open in (always, office):
        for per_hour in (5, 60):
            print(is_open.__name__, per_hour, silences(is_open, per_hour, 12), flush=True)
