"""Session exports: `EvalRequest` documents."""

from typing import Any

from ..jsontext import storable_json
from ..times import to_micros
from ..trace.events import Bundle, Event, Header
from ..trace.fields import string
from ..wire import EvalRequest
from .event_lines import DEFAULT_ENVIRONMENT, name_of

_KEYS = frozenset({"schema_version", "session_id", "agent_id", "started_at", "events"})


def is_export(record: dict[str, Any]) -> bool:
    """Whether the record is meant as one. Other forms have one or two of its keys too."""
    shared = len(record.keys() & _KEYS)
    return shared > 1 if "events" in record else shared > 2 and "type" not in record


def read_export(record: dict[str, Any], place: str) -> Bundle:
    request = EvalRequest.from_dict(record)
    header = Header(
        name_of(request.session_id, "session_id"),
        name_of(request.agent_id, "agent_id"),
        name_of(request.environment or DEFAULT_ENVIRONMENT, "environment"),
        to_micros(request.started_at),
        to_micros(request.ended_at) if request.ended_at else None,
    )
    events = []
    for index, event in enumerate(request.events):
        payload = event.payload
        try:
            agent_id = string(payload, "agent_id")
            events.append(
                Event(
                    header.session_id,
                    name_of(agent_id, "payload.agent_id") if agent_id else header.agent_id,
                    header.environment,
                    name_of(event.event_type, "event_type"),
                    to_micros(event.ts),
                    storable_json(payload),
                    payload,
                    event.id,
                )
            )
        except ValueError as error:
            raise ValueError(f"events[{index}]: {error}") from None
    return Bundle(place, header, events, form="session export")
