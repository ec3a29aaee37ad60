"""An event in one line, for lists and for the judge."""

from ..text import shorten
from .fields import Payload, as_text, string
from .messages import read_content

_SUMMARY_FIELDS = (
    "error",
    "message",
    "goal",
    "summary",
    "input",
    "output",
    "content",
    "prompt",
    "response",
    "reason",
)


def summary_of(event_type: str, payload: Payload) -> str:
    """One line about an event."""
    subjects = ("tool_name", "model", "hook_name", "error_type", "outcome")
    subject = next(filter(None, (string(payload, name) for name in subjects)), "")
    field = next((name for name in _SUMMARY_FIELDS if payload.get(name)), "")
    value = payload.get(field)
    detail = read_content(value, "assistant").text if field == "content" else as_text(value)
    return shorten(": ".join(filter(None, (subject, detail))) or event_type, 200)
