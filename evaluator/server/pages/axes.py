"""Where a chart's ticks and dates go."""

import math
from collections.abc import Iterator

from ...store.reports.buckets import Buckets
from ...times import DAY, HOUR, MINUTE, SECOND, from_micros

_MAX_DATES = 6
_CLOCK_STEPS = (
    *(it * SECOND for it in (1, 2, 5, 10, 15)),
    *(it * MINUTE for it in (0.5, 1, 2, 5, 10, 15, 30)),
    *(it * HOUR for it in (1, 2, 3, 6, 12)),
)


def number_ticks(low: float, high: float) -> list[float]:
    """Round numbers that span `low` to `high`."""
    return _multiples(_round_step(low, high, (1, 2, 2.5, 5, 10)), low, high)


def time_ticks(low: float, high: float) -> list[float]:
    """Round durations, such as 15 min, that span `low` to `high` milliseconds."""
    rough = (high - low) * 1000 / 4
    if rough <= SECOND:
        step = _round_step(low, high, (1, 2, 5, 10))
    elif rough <= _CLOCK_STEPS[-1]:
        step = next(it for it in _CLOCK_STEPS if it >= rough) / 1000
    else:
        step = _round_step(0, max(4 * rough / DAY, 4), (1, 2, 5, 10)) * DAY / 1000
    return _multiples(step, low, high)


def _round_step(low: float, high: float, leading: tuple[float, ...]) -> float:
    rough = max(high - low, 1e-290) / 4 if high > low else 0.25
    power = 10.0 ** math.floor(math.log10(rough))
    return next(power * it for it in leading if power * it >= rough * (1 - 1e-9))


def _multiples(step: float, low: float, high: float) -> list[float]:
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [index * step for index in range(first, max(last, first + 1) + 1)]


def dates(buckets: Buckets) -> Iterator[tuple[int, str]]:
    """A few buckets that start at round times, with short labels. Midnight shows its date."""
    least = math.ceil(buckets.count / _MAX_DATES) * buckets.size
    if buckets.size >= DAY:
        step, origin = least, buckets.start
    else:
        steps = (*_CLOCK_STEPS, math.ceil(least / DAY) * DAY)
        step, origin = next(int(it) for it in steps if it >= least and not it % buckets.size), 0
    for bucket in range(buckets.count):
        if (buckets.start + bucket * buckets.size - origin) % step == 0:
            at = buckets.span(bucket)[0]
            moment = from_micros(at)
            if buckets.size * buckets.count > 300 * DAY:
                yield bucket, f"{moment:%b %Y}"
            else:
                yield bucket, f"{moment:%H:%M}" if at % DAY else f"{moment:%b} {moment.day}"
