"""How long an agent may be quiet before that is unusual for it."""

from collections.abc import Mapping
from itertools import accumulate, pairwise

from ..times import DAY, HOUR, MINUTE

SLOT = 15 * MINUTE
SHORTEST = 2 * SLOT
_WEEKS = 4
HISTORY = _WEEKS * 7 * DAY + 2 * HOUR

_WEEK, _DAY, _HOUR = 7 * DAY // SLOT, DAY // SLOT, HOUR // SLOT
_NIGHT = 6 * _HOUR
_MISSED = 15  # This many of the usual sessions must have failed to come.
_PAUSES = 5  # A weekend lasts four times as long as an office's night, and must not count.


def overdue_at(counts: Mapping[int, int], last: int) -> int | None:
    """Find when a silence since `last` becomes unusual, or None if the agent is not steady.

    `counts` has the number of sessions for each time // SLOT that had any.
    """
    quiet = last // SLOT + 1
    slots = sorted(slot for slot in counts if slot < quiet)
    if not slots or quiet - slots[0] < _DAY:
        return None
    age = quiet - slots[0]
    before = [0, *accumulate(counts.get(slot, 0) for slot in range(slots[0], quiet))]
    weeks = range(1, min((age - _HOUR) // _WEEK, _WEEKS) + 1)
    longest_pause = max((later - slot - 1 for slot, later in pairwise(slots)), default=age)

    def missed(length: int) -> float:
        if not weeks:  # Its weekends are not known yet.
            return before[-1] / age * length if length > _PAUSES * longest_pause else 0
        # Clocks change, so each week counts for the least that it had within an hour either way.
        # They may also change during a night, which makes it an hour longer.
        length -= _HOUR if length > _NIGHT else 0
        usual = sorted(
            min(
                before[min(start + length, age)] - before[start]
                for start in (age - week * _WEEK + shift for shift in (-_HOUR, 0, _HOUR))
            )
            for week in weeks
        )
        return usual[1 if len(usual) > 2 else 0]  # One of the weeks may have had a holiday.

    lengths = range(SHORTEST // SLOT, _WEEK)
    return next(((quiet + length) * SLOT for length in lengths if missed(length) >= _MISSED), None)
