"""A session's metadata: the custom fields of its root's `agent_start`."""

from collections.abc import Iterator
from typing import Any

from .fields import ENVELOPE, Payload

_START_FIELDS = ENVELOPE | {"goal", "parent_id"}


def metadata_of(start: Payload) -> dict[str, Any]:
    fields = {name: value for name, value in start.items() if name not in _START_FIELDS}
    if isinstance(fields.get("metadata"), dict):
        fields.update(fields.pop("metadata"))
    return fields


def scalars(fields: Payload, prefix: str = "") -> Iterator[tuple[str, str | float]]:
    """The strings, numbers and booleans, with nested names joined by dots."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from scalars(value, f"{prefix}{name}."[:1000])  # No filter needs a longer name.
        elif isinstance(value, (str, int, float)):
            yield prefix + name, value
