"""Event lines, as the telemetry SDK writes them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ..jsontext import storable_json
from ..text import storable
from ..times import SECOND, to_micros
from ..trace.events import EVENT_TYPES, Event
from ..wire import require_time

DEFAULT_ENVIRONMENT = "dev"
# Names are indexed together, and an index entry in PostgreSQL holds about 2,700 bytes.
MAX_ID_BYTES = 1024
MAX_NAME_BYTES = 256
_LINES_REMEMBERED = 50_000


def name_of(value: Any, field: str) -> str:
    """An id or a name, fit for a column."""
    if type(value) not in (str, int) or value == "":
        raise ValueError(
            f"{field}: {'missing' if value is None else 'expected a non-empty string'}"
        )
    name = storable(str(value))
    limit = MAX_ID_BYTES if field == "session_id" else MAX_NAME_BYTES
    if len(name.encode()) > limit:
        raise ValueError(f"{field}: over the limit of {limit:,} bytes")
    # Any other type is legal too, so a known one in the wrong case would be silently ignored.
    if field.endswith("type") and name.strip().lower() in EVENT_TYPES:
        return name.strip().lower()
    return name


# Names repeat from line to line, so each is checked once, and then held in memory once.
_name = lru_cache(maxsize=4096, typed=True)(name_of)


def read_event(line: dict[str, Any], source: str | None) -> Event:
    try:
        return _event(line, source, _name)
    except TypeError:  # A list or an object cannot be cached. Without the cache, it gets its error.
        return _event(line, source, name_of)


def _event(line: dict[str, Any], source: str | None, name: Callable[[Any, str], str]) -> Event:
    return Event(
        name(line.get("session_id"), "session_id"),
        name(line.get("agent_id"), "agent_id"),
        name(line.get("environment") or DEFAULT_ENVIRONMENT, "environment"),
        name(line.get("type"), "type"),
        to_micros(require_time(line, "timestamp")),
        storable_json(line, source),
        line,
    )


class Copies:
    """Counts the identical lines of one file or body, among the latest different ones.

    With a clock of whole seconds and no id, nine retries in a row are nine identical lines.
    `earlier` counts a line's copies before the point where this reading began.
    """

    def __init__(self, earlier: Callable[[str], int] = lambda text: 0) -> None:
        self._earlier = earlier
        self._recent: dict[int, int] = {}
        self._older: dict[int, int] = {}

    def numbered(self, event: Event) -> Event:
        if (
            event.ts % SECOND
            or event.payload.get("tool_call_id")
            or event.payload.get("request_id")
        ):
            return event
        if len(self._recent) == _LINES_REMEMBERED:
            self._older, self._recent = self._recent, {}
        key = hash(event.text)
        event.copy = self._recent.get(key) or self._older.get(key) or self._earlier(event.text)
        self._recent[key] = event.copy + 1
        return event
