"""OpenTelemetry: request bodies to spans, and spans to sessions. Nothing here does I/O."""

from .checks import MAX_BODY_BYTES, MAX_NESTING, MAX_SPANS
from .documents import read_document
from .protobuf import read_protobuf
from .replies import export_reply, status_reply
from .sessions import read_session, session_of

__all__ = [
    "MAX_BODY_BYTES",
    "MAX_NESTING",
    "MAX_SPANS",
    "export_reply",
    "read_document",
    "read_protobuf",
    "read_session",
    "session_of",
    "status_reply",
]
