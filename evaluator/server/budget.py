"""The memory that a process's requests may use at once for events and whole sessions."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..web.messages import HttpError

TOTAL_BYTES = 512 * 1024 * 1024
WAIT_SECS = 3.0
# A heavier request counts as this much. So two never run together, and light ones run beside it.
_LARGEST_SHARE = 320 * 1024 * 1024
# Each holds one of the server's threads, and /health needs one too.
_MOST_WAITING = 4

COPIES = 4  # Stored text is copied this many times on its way from a block to a reply.

# Every value that a parser builds comes with one of these bytes. In protobuf they are the tags of
# repeated fields, which may be padded with the high bit.
JSON_MARKS = b"{[,:"
PROTOBUF_MARKS = b"\x0a\x12\x1a\x4a\x5a\x8a\x92\x9a\xca\xda"

Hold = Callable[[int], None]

_changed = threading.Condition()
_taken = _waiting = 0


def count_marks(data: bytes, marks: bytes = JSON_MARKS) -> int:
    return len(data) - len(data.translate(None, marks))


def parsed_size(length: int, marks: int) -> int:
    """Bound the memory that parsing takes. The factors are rounded up from measurements.

    One emoji makes every character four bytes, text is copied several times, and an event that is
    sent again is parsed twice.
    """
    return 16 * length + 224 * marks


@contextmanager
def share() -> Iterator[Hold]:
    """Give a function that sets how many bytes this request holds, or raises a 503."""
    held = 0

    def hold(size: int) -> None:
        nonlocal held
        more = min(size, _LARGEST_SHARE) - held
        _take(more)
        held += more

    try:
        yield hold
    finally:
        hold(0)


def _take(size: int) -> None:
    global _taken, _waiting
    with _changed:
        patience = WAIT_SECS if _waiting < _MOST_WAITING else 0
        _waiting += 1
        fits = _changed.wait_for(lambda: _taken + size <= TOTAL_BYTES, patience)
        _waiting -= 1
        if not fits:
            message = "the server is busy with other large requests; try again"
            raise HttpError(503, message, ("Retry-After", "2"))
        _taken += size
        if size < 0:
            _changed.notify_all()
