"""Users' text, made fit for a database column, a sentence or a terminal."""

import logging
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal
from unicodedata import normalize

# These are controls, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def storable(text: str) -> str:
    """Spell out NUL and lone surrogates, which databases and UTF-8 refuse."""
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()
    return text.replace("\0", "\\x00")


def clip_bytes(text: str, limit: int) -> str:
    """Storable text of at most `limit` UTF-8 bytes, cut between characters."""
    return storable(text[:limit]).encode()[:limit].decode(errors="ignore")


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey instead of show."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def log_lines(record: logging.LogRecord) -> list[str]:
    """A record's message, with its session and any traceback, as printable lines."""
    session = f" (session {record.session_id})" if hasattr(record, "session_id") else ""
    trace = logging.Formatter().formatException(record.exc_info) if record.exc_info else ""
    return [printable(line) for line in (record.getMessage() + session, *trace.splitlines())]


def folded(text: str, form: Literal["NFC", "NFD"] = "NFC") -> str:
    """What a search compares, so that letter case and composed accents make no difference."""
    return text.lower() if text.isascii() else normalize(form, normalize("NFD", text).casefold())


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(items: Sequence[str], total: int | None = None, most: int = 5) -> str:
    """The first few of `total` items, and how many are left out."""
    rest = (len(items) if total is None else total) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def finite_number(text: str) -> float | None:
    """None if the text is no number. Python's `float` alone would take "nan" and "inf"."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


@lru_cache(maxsize=1024)
def format_score(value: float | None, digits: int = 2) -> str:
    """Rounded for people, but never to a 0 or a 1 that it is not."""
    if value is None:
        return "-"
    value = value or 0.0  # The cache cannot tell -0.0 from it.
    if abs(value) >= 1e9 or 0 < abs(value) < 0.5 * 10**-digits:
        return f"{value:.2g}"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{min(value, 1 - 10**-digits) if value < 1 - 1e-12 else value:.{digits}f}"
