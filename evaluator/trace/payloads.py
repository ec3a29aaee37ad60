"""Reading payloads. Nothing checks their fields, so each may hold anything."""

from typing import Any

from ..jsontext import readable
from ..text import shorten

Payload = dict[str, Any]

ENVELOPE = frozenset({"timestamp", "session_id", "agent_id", "environment", "type"})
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


def string(payload: Payload, name: str) -> str | None:
    value = payload.get(name)
    return value if isinstance(value, str) and value else None


def first(payload: Payload, names: tuple[str, ...]) -> Any:
    """The value of a field that has several spellings."""
    for name in names:
        if (value := payload.get(name)) is not None:
            return value
    return None


def amount(payload: Payload, name: str) -> float | None:
    """A count, duration or price, if the field holds a believable one."""
    value: Any = payload.get(name)
    return value if type(value) in (int, float) and 0 <= value < 1e12 else None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else readable(value)


def text_of(content: Any) -> str:
    """The words of a message, whether it is a string or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, (_block_text(block) for block in content)))
    return _block_text(content) or as_text(content)


def _block_text(block: Any) -> str:
    if isinstance(block, dict):
        return string(block, "text") or string(block, "refusal") or ""
    return block if isinstance(block, str) else ""


def outcome_of(payload: Payload) -> str | None:
    return (string(payload, "outcome") or "").strip().lower() or None


def summary_of(event_type: str, payload: Payload) -> str:
    """One line about an event."""
    subjects = ("tool_name", "model", "hook_name", "error_type", "outcome")
    subject = next(filter(None, (string(payload, name) for name in subjects)), "")
    field = next((name for name in _SUMMARY_FIELDS if payload.get(name)), "")
    detail = (text_of if field == "content" else as_text)(payload.get(field))
    return shorten(": ".join(filter(None, (subject, detail))) or event_type, 200)
