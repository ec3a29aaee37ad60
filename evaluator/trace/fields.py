"""Reading the fields of payloads. Nothing checks them, so each may hold anything."""

from typing import Any

from ..jsontext import readable

Payload = dict[str, Any]

_NUMBERS = (int, float)
ENVELOPE = frozenset({"timestamp", "session_id", "agent_id", "environment", "type"})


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
    return value if is_amount(value) else None


def is_amount(value: Any) -> bool:
    return type(value) in _NUMBERS and 0 <= value < 1e12


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else readable(value)


def outcome_of(payload: Payload) -> str | None:
    return (string(payload, "outcome") or "").strip().lower() or None
