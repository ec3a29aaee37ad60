"""OpenTelemetry: request bodies to spans, and spans to sessions. Nothing here does I/O but log."""

from .checks import MAX_BODY_BYTES
from .documents import read_document
from .protobuf import read_protobuf
from .replies import export_reply, status_reply
from .sessions import read_session, session_of

__all__ = [
    "MAX_BODY_BYTES",
    "export_reply",
    "read_document",
    "read_protobuf",
    "read_session",
    "session_of",
    "status_reply",
]
