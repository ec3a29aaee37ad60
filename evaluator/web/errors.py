"""How a call can fail without a usable reply, and when to make it again."""

import time

from .messages import Response


class TransportError(Exception):
    """The request may have been delivered, but no whole reply came back."""


class Unreachable(TransportError):
    """No connection was made, so nothing was delivered."""


class Interrupted(TransportError):
    """The call was cut short, perhaps by another call's fault. Send it again, alone."""


class ReplyTooLarge(TransportError):
    """The reply is over the client's limit."""


def is_transient(response: Response) -> bool:
    return response.status in (408, 429) or response.status >= 500


def retry_after(response: Response) -> float:
    """The seconds that Retry-After asks for, as a number or a date; 0 without one."""
    text = response.header("retry-after").strip()
    if text.isascii() and text.replace(".", "", 1).isdigit():
        return float(text)
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(text)
        return max(0, mktime_tz(date) - time.time()) if date else 0
    except (ValueError, OverflowError, IndexError):
        return 0


def backoff(failures: int, first: float, most: float, jitter: float) -> float:
    """Seconds to wait: `first`, doubling up to `most`, spread by a `jitter` in 0..1."""
    return min(first * 2.0 ** min(failures - 1, 40) * (0.8 + 0.4 * jitter), most)
