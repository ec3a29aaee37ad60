"""An `ExportTraceServiceRequest` in JSON. A null is a field that was left out."""

import math
from collections.abc import Iterator
from typing import Any

from ...trace.events import Report
from ...trace.spans import Attributes, Span
from .checks import DROPPED, MAX_NESTING, STATUS_ERROR, TOO_DEEP, read_each

Record = dict[str, Any]

_TYPE_NAMES = {dict: "an object", list: "an array", str: "a string", bool: "true or false"}


def read_document(record: Record, place: str, report: Report) -> Iterator[Span]:
    """The spans of a body. A bad body raises ValueError, and a bad span is reported."""
    return read_each(_encoded_spans(record), _span, place, report)


def _encoded_spans(record: Record) -> Iterator[tuple[Any, Attributes, str]]:
    if "resource_spans" in record:  # Ignored as an unknown field, it would lose every span.
        raise ValueError("resource_spans: OTLP's JSON has names like resourceSpans, and hex ids")
    for group in _objects(record, "resourceSpans"):
        resource = _map(_field(group, "resource", dict), "attributes", 0)
        for scoped in _objects(group, "scopeSpans"):
            scope = _field(_field(scoped, "scope", dict), "name", str)
            for span in _field(scoped, "spans", list):
                yield span, resource, scope


def _span(span: Any, resource: Attributes, scope: str) -> Span:
    if type(span) is not dict:
        raise ValueError("not a JSON object")
    attributes = _map(span, "attributes", 0)
    if dropped := _number(span, "droppedAttributesCount", int):
        attributes[DROPPED] = dropped
    status = _field(span, "status", dict)
    failed = status.get("code") in (STATUS_ERROR, str(STATUS_ERROR), "STATUS_CODE_ERROR")
    return Span(
        _field(span, "traceId", str).lower(),
        _field(span, "spanId", str).lower(),
        _field(span, "parentSpanId", str).lower(),
        _field(span, "name", str),
        _micros(span, "startTimeUnixNano"),
        _micros(span, "endTimeUnixNano"),
        _field(status, "message", str) if failed else None,
        attributes,
        [
            [_micros(each, "timeUnixNano"), _field(each, "name", str), _map(each, "attributes", 0)]
            for each in _objects(span, "events")
        ],
        resource,
        scope,
    )


def _map(record: Record, name: str, depth: int) -> Attributes:
    return {
        _field(pair, "key", str): _value(_field(pair, "value", dict), depth)
        for pair in _objects(record, name)
    }


def _value(value: Record, depth: int) -> Any:
    for name, raw in value.items():
        if raw is None:
            continue
        if name in ("stringValue", "bytesValue"):
            return _field(value, name, str)
        if name == "intValue":
            return _number(value, name, int)
        if name == "boolValue":
            return _field(value, name, bool)
        if name == "doubleValue":
            number = _number(value, name, float)
            return number if math.isfinite(number) else None
        if name in ("arrayValue", "kvlistValue") and depth == MAX_NESTING:
            raise ValueError(TOO_DEEP)
        if name == "arrayValue":
            items = _objects(_field(value, name, dict), "values")
            return [_value(item, depth + 1) for item in items]
        if name == "kvlistValue":
            return _map(_field(value, name, dict), "values", depth + 1)
    return None


def _micros(record: Record, name: str) -> int:
    nanoseconds: int = _number(record, name, int)
    if not 0 <= nanoseconds < 2**64:
        raise ValueError(f"{name}: out of range")
    return nanoseconds // 1000


def _number(record: Record, name: str, kind: type) -> Any:
    try:
        return kind(record.get(name) or 0)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name}: expected a number") from None


def _objects(record: Record, name: str) -> list[Record]:
    items: list[Any] = _field(record, name, list)
    if any(type(item) is not dict for item in items):
        raise ValueError(f"{name}: expected an array of objects")
    return items


def _field(record: Record, name: str, kind: type) -> Any:
    value = record.get(name)
    if type(value) is kind:
        return value
    if value is None:
        return kind()
    raise ValueError(f"{name}: expected {_TYPE_NAMES[kind]}")
