"""What an exporter is told, in the encoding of its request."""

from ...jsontext import dumps
from .protobuf import VARINT, tag


def export_reply(rejected: int, message: str, protobuf: bool) -> bytes:
    """An `ExportTraceServiceResponse`, which is empty when all went well."""
    if not rejected and not message:
        return b"" if protobuf else b"{}"
    if protobuf:
        return _field(1, _varint(tag(1, VARINT)) + _varint(rejected) + _text(2, message))
    partial = {"rejectedSpans": str(rejected), "errorMessage": message}
    return dumps({"partialSuccess": partial}).encode()


def status_reply(message: str, protobuf: bool) -> bytes:
    """A `google.rpc.Status`, the body of any error."""
    return _text(2, message) if protobuf else dumps({"message": message}).encode()


def _text(number: int, text: str) -> bytes:
    return _field(number, text.encode(errors="replace"))


def _field(number: int, data: bytes) -> bytes:
    return _varint(tag(number)) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
