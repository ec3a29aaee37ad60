"""How urgent a session's evaluation is. Lower lanes go first."""

from ..times import HOUR

LIVE, BACKFILL = 0, 3
_MOST_LIVE_AT_ONCE = 100
_OLDEST_LIVE = 6 * HOUR  # An agent's clock may be hours behind.


def lane_of(age: int, among: int) -> int:
    """`age` is that of the session's last event, and `among` is how many sessions came at once."""
    return 2 * (age > _OLDEST_LIVE) + (among > _MOST_LIVE_AT_ONCE)
