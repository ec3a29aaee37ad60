"""An OpenTelemetry span, whichever encoding it came in."""

from dataclasses import dataclass
from typing import Any

Attributes = dict[str, Any]


@dataclass(slots=True)
class Span:
    """Every field is plain JSON. Ids are lower-case hex, and times are in microseconds.

    `parent_id` is empty for a root. `error` is the status message of a span that failed, and None
    for any other. `events` are [time, name, attributes].
    """

    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start: int
    end: int
    error: str | None
    attributes: Attributes
    events: list[Any]
    resource: Attributes
    scope: str
