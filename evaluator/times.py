"""One timestamp parser for every Python version. Stored times are microseconds since 1970."""

import re
import sys
import time
from datetime import datetime, timedelta, timezone
from functools import lru_cache

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
EARLIEST, LATEST = -719_162 * DAY, 2_932_897 * DAY - 1  # The years 1 to 9999.

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)
_UNITS = {
    spelling: size
    for name, size in {
        "second": SECOND,
        "minute": MINUTE,
        "hour": HOUR,
        "day": DAY,
        "week": 7 * DAY,
        "year": 365 * DAY,
    }.items()
    for spelling in (name[0], name[:3], name, f"{name}s")
}
_RFC_3339 = re.compile(
    r"(\d{4}-\d\d-\d\d)[T ]((?:[01]\d|2[0-3]):\d\d):(\d\d)(?:[.,](\d+))?"
    r" ?(?:Z|UTC|([+-]\d\d)(?::?([0-5]\d))?)?",
    re.ASCII | re.IGNORECASE,
)
if sys.version_info >= (3, 14):

    def _from_iso(text: str) -> datetime:
        if text[11:13] == "24":  # From this version on it reads an hour that RFC 3339 lacks.
            raise ValueError
        return datetime.fromisoformat(text)

elif sys.version_info >= (3, 11):
    _from_iso = datetime.fromisoformat
else:

    def _from_iso(text: str) -> datetime:
        return datetime.fromisoformat(text.replace("Z", "+00:00"))


def parse_time(text: str) -> datetime:
    """Read an RFC 3339 time as an aware datetime in UTC. No offset means UTC."""
    try:
        # The two spellings that emitters use skip the regular expression, at a fifth of the cost.
        marks = text[4:20:3]
        if marks == "--T::." and text[26:] in ("Z", "+00:00"):
            return _from_iso(text)
        if marks == "--T::Z" and len(text) == 20:
            return _from_iso(text)
    except ValueError:
        pass
    if match := _RFC_3339.fullmatch(text):
        date, clock, second, fraction, hours, minutes = match.groups("00")
        if second == "60":
            second, fraction = "59", "999999"
        try:
            local = _from_iso(f"{date}T{clock}:{second}.{fraction:0<6.6}{hours:+>3}:{minutes}")
            return local.astimezone(timezone.utc)
        except (ValueError, OverflowError):
            pass
    raise ValueError("expected an RFC 3339 time, such as 2026-05-01T12:00:00Z")


def parse_span(text: str) -> int:
    """Read a duration such as `90s`, `1.5h` or `1d12h`, in microseconds."""
    part = r"(\d{1,9}(?:\.\d+)?) ?([A-Za-z]+) ?"
    # A capital M may mean months, and `prune` must not take it for minutes.
    parts = [
        (count, unit if unit == "M" else unit.lower()) for count, unit in re.findall(part, text)
    ]
    if not re.fullmatch(f"(?:{part})+", text) or any(unit not in _UNITS for _, unit in parts):
        raise ValueError("expected a duration, such as 90s, 15m, 24h, 7d or 2w")
    span = sum(float(count) * _UNITS[unit] for count, unit in parts)
    return min(round(span), 1000 * 365 * DAY)


def now() -> int:
    return time.time_ns() // 1000


def to_micros(moment: datetime) -> int:
    """A naive datetime is taken as UTC."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=timezone.utc)
    since = moment - _EPOCH
    return (since.days * 86_400 + since.seconds) * SECOND + since.microseconds


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def format_time(micros: int) -> str:
    digits = str(100 * SECOND + micros % MINUTE)  # The leading 1 pads faster than a format does.
    return f"{_format_minute(micros // MINUTE)}:{digits[1:3]}.{digits[3:]}Z"


@lru_cache(maxsize=1024)
def _format_minute(minute: int) -> str:
    return from_micros(minute * MINUTE).isoformat()[:16]


def clock(timestamp: str, *, seconds: bool = True) -> str:
    """Shorten what `format_time` wrote for people, as in `2026-05-01 12:00:00`."""
    return timestamp[: 19 if seconds else 16].replace("T", " ")


def format_span(micros: float) -> str:
    """A duration for people: `250 ms`, `1.5 s`, `12 min`."""
    if micros == DAY:
        return "1 day"
    for unit, size in (("days", DAY), ("h", HOUR), ("min", MINUTE), ("s", SECOND)):
        if micros >= size * 0.9995:
            return f"{round(micros / size, 1):g} {unit}"
    return f"{micros / 1000:.3g} ms"
