"""An `ExportTraceServiceRequest` in protobuf, which is only varints and lengths."""

import math
import struct
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import Any

from ...trace.events import Report
from ...trace.spans import Attributes, Span
from .checks import DROPPED, MAX_NESTING, STATUS_ERROR, TOO_DEEP, read_each

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


def tag(number: int, wire_type: int = BYTES) -> int:
    return number << 3 | wire_type


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


# The fields that are read, from opentelemetry/proto/trace/v1/trace.proto and common.proto.
_RESOURCE_SPANS = tag(1)
_RESOURCE, _SCOPE_SPANS = tag(1), tag(2)
_SCOPE, _SPAN = tag(1), tag(2)
_SCOPE_NAME = _RESOURCE_ATTRIBUTE = _ITEM = tag(1)
_TRACE_ID, _SPAN_ID, _PARENT_ID, _NAME = tag(1), tag(2), tag(4), tag(5)
_START, _END = tag(7, FIXED64), tag(8, FIXED64)
_ATTRIBUTE, _DROPPED, _EVENT, _STATUS = tag(9), tag(10, VARINT), tag(11), tag(15)
_EVENT_TIME, _EVENT_NAME, _EVENT_ATTRIBUTE = tag(1, FIXED64), tag(2), tag(3)
_STATUS_MESSAGE, _STATUS_CODE = tag(2), tag(3, VARINT)
_KEY, _VALUE = tag(1), tag(2)
_STRING, _BOOL, _INT, _DOUBLE = tag(1), tag(2, VARINT), tag(3, VARINT), tag(4, FIXED64)
_ARRAY, _MAP, _BINARY = tag(5), tag(6), tag(7)

_ReadPair = Callable[[bytes], tuple[str, Any]]

_CUT_SHORT = "not valid protobuf: a field is cut short"


def read_protobuf(body: bytes, place: str, report: Report) -> Iterator[Span]:
    """The spans of a body. A bad body raises ValueError, and a bad span is reported."""
    read_pair = cache(_pair)  # The spans of a body repeat most of their attributes.
    return read_each(_encoded_spans(body), partial(_span, read_pair), place, report)


def _encoded_spans(body: bytes) -> Iterator[tuple[bytes, Attributes, str]]:
    read_resource = cache(partial(_map, field=_RESOURCE_ATTRIBUTE, depth=0))
    for group in _repeated(body, _RESOURCE_SPANS):
        resource = read_resource(b"".join(_repeated(group, _RESOURCE)))
        for scoped in _repeated(group, _SCOPE_SPANS):
            scope = dict(_fields(b"".join(_repeated(scoped, _SCOPE))))
            name = _text(scope.get(_SCOPE_NAME, b""))
            for span in _repeated(scoped, _SPAN):
                yield span, resource, name


def _span(read_pair: _ReadPair, data: bytes, resource: Attributes, scope: str) -> Span:
    pairs, events, fields = [], [], {}
    for field, value in _fields(data):
        if field == _ATTRIBUTE:
            pairs.append(value)
        elif field == _EVENT:
            events.append(_event(read_pair, value))
        else:
            fields[field] = value
    attributes = dict(map(read_pair, pairs))
    if dropped := fields.get(_DROPPED):
        attributes[DROPPED] = dropped
    status = dict(_fields(fields.get(_STATUS, b"")))
    failed = status.get(_STATUS_CODE) == STATUS_ERROR
    return Span(
        fields.get(_TRACE_ID, b"").hex(),
        fields.get(_SPAN_ID, b"").hex(),
        fields.get(_PARENT_ID, b"").hex(),
        _text(fields.get(_NAME, b"")),
        _micros(fields.get(_START, b"")),
        _micros(fields.get(_END, b"")),
        _text(status.get(_STATUS_MESSAGE, b"")) if failed else None,
        attributes,
        events,
        resource,
        scope,
    )


def _event(read_pair: _ReadPair, data: bytes) -> list[Any]:
    fields = dict(_fields(data))
    time, name = _micros(fields.get(_EVENT_TIME, b"")), _text(fields.get(_EVENT_NAME, b""))
    return [time, name, dict(map(read_pair, _repeated(data, _EVENT_ATTRIBUTE)))]


def _map(data: bytes, field: int, depth: int) -> Attributes:
    return dict([_pair(item, depth) for item in _repeated(data, field)])


def _pair(data: bytes, depth: int = 0) -> tuple[str, Any]:
    # Most of a body is a short key and then a string, whose first bytes follow from its size.
    if len(data) > 2 and data[0] == _KEY and (at := data[1] + 2) < 130:
        head = _string_head(len(data) - at)
        if head and data.startswith(head, at):
            text = data[at + len(head) :]
            return data[2:at].decode("utf-8", "replace"), text.decode("utf-8", "replace")
    fields = dict(_fields(data))
    return _text(fields.get(_KEY, b"")), _value(fields.get(_VALUE, b""), depth)


@lru_cache(maxsize=4096)
def _string_head(size: int) -> bytes:
    """How a value of this many bytes begins if it is a string. Empty if none has that size."""
    for length in range(size - 4, max(size - 12, -1), -1):
        inner = bytes([_STRING]) + varint(length)
        head = bytes([_VALUE]) + varint(len(inner) + length) + inner
        if len(head) + length == size:
            return head
    return b""


def _value(data: bytes, depth: int) -> Any:
    value: Any = None
    for field, raw in _fields(data):
        if field == _STRING:
            value = _text(raw)
        elif field == _INT:
            value = (raw + 2**63) % 2**64 - 2**63
        elif field == _BOOL:
            value = bool(raw)
        elif field == _DOUBLE:
            (number,) = struct.unpack("<d", raw)
            value = number if math.isfinite(number) else None
        elif field == _BINARY:
            value = b64encode(raw).decode()
        elif field in (_ARRAY, _MAP) and depth == MAX_NESTING:
            raise ValueError(TOO_DEEP)
        elif field == _ARRAY:
            value = [_value(item, depth + 1) for item in _repeated(raw, _ITEM)]
        elif field == _MAP:
            value = _map(raw, _ITEM, depth + 1)
    return value


def _text(data: bytes) -> str:
    # An SDK that shortens a long value may cut it within a character.
    return data.decode(errors="replace")


def _micros(nanoseconds: bytes) -> int:
    return int.from_bytes(nanoseconds, "little") // 1000


def _repeated(data: bytes, wanted: int) -> Iterator[bytes]:
    return (value for field, value in _fields(data) if field == wanted)


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """Each field's tag, with a number for a varint and bytes for anything else."""
    at, size = 0, len(data)
    while at < size:
        field = data[at]
        at += 1
        if field > 127:
            field, at = _read_varint(data, at - 1)
        wire_type = field & 7
        if field < 8:
            raise ValueError("not valid protobuf: a field has the number 0")
        if wire_type == BYTES:
            if at < size and (length := data[at]) < 128:
                at += 1
            elif at + 1 < size and data[at + 1] < 128:
                length += (data[at + 1] << 7) - 128
                at += 2
            else:
                length, at = _read_varint(data, at)
        elif wire_type == VARINT:
            number, at = _read_varint(data, at)
            yield field, number
            continue
        elif wire_type in (FIXED64, FIXED32):
            length = 8 if wire_type == FIXED64 else 4
        else:
            raise ValueError(f"not valid protobuf: a field has the wire type {wire_type}")
        end = at + length
        if end > size:
            raise ValueError(_CUT_SHORT)
        yield field, data[at:end]
        at = end


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at a place, and the place after it."""
    number = shift = 0
    for byte in data[at : at + 10]:
        number |= (byte & 127) << shift
        at += 1
        if byte < 128:
            return number, at
        shift += 7
    raise ValueError(_CUT_SHORT if shift < 70 else "not valid protobuf: a number is too long")
