"""Event lines, as the telemetry SDK writes them."""

from collections.abc import Callable
from functools import lru_cache, partial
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
_NAME_FIELDS = ("session_id", "agent_id", "environment", "type")
_session_id, _agent_id, _environment, _type = (
    lru_cache(maxsize=4096)(partial(name_of, field=field)) for field in _NAME_FIELDS
)


def read_event(line: dict[str, Any], source: str | None) -> Event:
    try:
        return Event(
            _session_id(line.get("session_id")),
            _agent_id(line.get("agent_id")),
            _environment(line.get("environment") or DEFAULT_ENVIRONMENT),
            _type(line.get("type")),
            to_micros(require_time(line, "timestamp")),
            storable_json(line, source),
            line,
        )
    except TypeError:  # A cache cannot look up a list or an object.
        field = next(it for it in _NAME_FIELDS if isinstance(line.get(it), (list, dict)))
        raise ValueError(f"{field}: expected a non-empty string") from None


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
