"""What a body and its spans must be, in either encoding."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from ...trace.events import Problem, Report
from ...trace.spans import Attributes, Span

T = TypeVar("T")

MAX_BODY_BYTES = 32 * 1024 * 1024
MAX_SPANS = 100_000
MAX_NESTING = 32  # Arrays and maps may nest this deeply within one attribute.
TOO_DEEP = f"an attribute is nested deeper than {MAX_NESTING} levels"
STATUS_ERROR = 2
DROPPED = "otel.dropped_attributes_count"  # This is the standard name for it as an attribute.

_is_hex = re.compile("[0-9a-f]*").fullmatch


def read_each(
    found: Iterable[tuple[T, Attributes, str]],
    read: Callable[[T, Attributes, str], Span],
    place: str,
    report: Report,
) -> Iterator[Span]:
    """Read each (encoded span, resource, scope). A bad body raises before any span comes."""
    listed = list(islice(found, MAX_SPANS + 1))
    if len(listed) > MAX_SPANS:
        raise ValueError(f"over the limit of {MAX_SPANS:,} spans in one body")
    for number, (encoded, resource, scope) in enumerate(listed, 1):
        try:
            span = _checked(read(encoded, resource, scope))
        except ValueError as error:
            report(Problem(f"{place}, span {number}" if place else f"span {number}", str(error)))
        else:
            yield span


def _checked(span: Span) -> Span:
    _check_id(span.trace_id, "trace id", 32)
    _check_id(span.span_id, "span id", 16)
    if span.parent_id.strip("0"):
        _check_id(span.parent_id, "parent span id", 16)
    else:
        span.parent_id = ""
    if not span.start:
        raise ValueError("start time: missing")
    span.end = max(span.start, span.end)
    return span


def _check_id(value: str, field: str, digits: int) -> None:
    if not value.strip("0"):
        raise ValueError(f"{field}: missing")
    if len(value) != digits or not _is_hex(value):
        raise ValueError(f"{field}: expected {digits // 2} bytes, or {digits} hex digits in JSON")
