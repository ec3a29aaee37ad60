"""Error messages without the parts that vary, so that one fault makes one group."""

import re
from http import HTTPStatus

from ..text import shorten, storable

UNANSWERED = "never returned"
UNNAMED = "(unnamed)"
MAX_LENGTH = 160

_MAX_READ = 2000
_MASK = "N"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_RAISED = re.compile(r"\n(\S.*)")
_STACK = re.compile(r"\n[ \t]+at ")
_STATUSES = {str(it.value): it.phrase for it in HTTPStatus if it.value >= 400}
_BEFORE_STATUS = re.compile(
    r"(?:http(?:/[\d.]+)?|status|code|error|returned|responded with)\W{0,4}$", re.IGNORECASE
)
# In a JSON error, the values of these keys say what went wrong.
_TELLING_KEY = r"(?:error|message|msg|type|code|status|detail|reason)['\"]: ?"
_QUOTED = re.compile(
    rf"(?P<key>['\"]\w*{_TELLING_KEY})?(?<![A-Za-z0-9])(?P<quote>['\"`])"
    r"(?P<text>(?:\\.|[^\\])*?)(?P=quote)(?![A-Za-z0-9])(?P<colon>:?)"
)
_WORD = re.compile(r"(?:(?<![\w-])-(?=\d))?\w+(?:(?:[-.@+]|(?<=\d)[:,](?=\d))\w+)*", re.ASCII)
# A word varies if it has a digit, is an address, or is an id that happens to have only letters.
_VARIES = re.compile(r"[\d@]|^(?:[A-Z]+[-_][a-f]{4,}|[a-f]{6,}|[a-z]+_(?=.*[A-Z])[A-Za-z]{16,})$")
_DATE = re.compile(
    r"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:N )?)?"
    r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) N\b"
)
_MASKS = re.compile(r"\bN(?:,? N)+\b|'N'(?:, 'N')+")


def group_of(message: str) -> str:
    """One short line, with N for each number, id, time and quoted value. HTTP statuses stay."""
    line = " ".join(_COLOUR.sub("", _gist(message)).split())
    line = _WORD.sub(_mask_word, _QUOTED.sub(_mask_quoted, line))
    line = _MASKS.sub(lambda run: "'N'" if "'" in run[0] else _MASK, _DATE.sub(_MASK, line))
    return shorten(storable(line), MAX_LENGTH) or "error"


def label(name: str, group: str) -> str:
    """How a tool's or model's group of errors is shown, and named in a filter."""
    return f"{name or UNNAMED}: {group}"


def _gist(message: str) -> str:
    """The exception that ends a Python traceback, or what comes before any other stack."""
    frame = message.rfind('  File "') if "Traceback (most recent call last)" in message else -1
    if frame >= 0 and (raised := _RAISED.search(message, frame)):
        message = raised[1]
    return _STACK.split(message.lstrip()[:_MAX_READ], maxsplit=1)[0]


def _mask_quoted(found: re.Match[str]) -> str:
    key, quote, text, colon = found.group("key", "quote", "text", "colon")
    if key:
        return f"{key}{quote}{_QUOTED.sub(_mask_quoted, text)}{quote}{colon}"
    is_key = colon and found.string[: found.start()].rstrip().endswith(("{", ","))
    # Clients quote a status line, as in "Server error '503 Service Unavailable'".
    is_status = _STATUSES.get(text[:3]) == text[4:]
    return found[0] if is_key or is_status else f"'{_MASK}'{colon}"


def _mask_word(found: re.Match[str]) -> str:
    word, line = found[0], found.string
    if word in _STATUSES and (
        line.startswith((_STATUSES[word], "Client Error", "Server Error"), found.end() + 1)
        or _BEFORE_STATUS.search(line, max(found.start() - 20, 0), found.start())
    ):
        return word
    return _MASK if _VARIES.search(word) else word
