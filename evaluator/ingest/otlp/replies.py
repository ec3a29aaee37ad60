"""What an exporter is told, in the encoding of its request."""

from ...jsontext import dumps
from .protobuf import VARINT, tag, varint


def export_reply(rejected: int, message: str, protobuf: bool) -> bytes:
    """An `ExportTraceServiceResponse`, which is empty when all went well."""
    if not rejected and not message:
        return b"" if protobuf else b"{}"
    if protobuf:
        return _field(1, varint(tag(1, VARINT)) + varint(rejected) + _text(2, message))
    partial = {"rejectedSpans": str(rejected), "errorMessage": message}
    return dumps({"partialSuccess": partial}).encode()


def status_reply(message: str, protobuf: bool) -> bytes:
    """A `google.rpc.Status`, the body of any error."""
    return _text(2, message) if protobuf else dumps({"message": message}).encode()


def _text(number: int, text: str) -> bytes:
    return _field(number, text.encode(errors="replace"))


def _field(number: int, data: bytes) -> bytes:
    return varint(tag(number)) + varint(len(data)) + data
