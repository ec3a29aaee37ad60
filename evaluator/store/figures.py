"""The numbers of model and tool calls, worked out once as their events come in."""

from functools import lru_cache
from typing import Any

from ..db import Row
from ..text import clip_bytes
from ..times import HOUR
from ..trace.events import Event
from ..trace.failure import error_of
from ..trace.payloads import amount

CALL_COLUMNS = (
    "seq, hour, ts, agent_id, environment, kind, name, is_error,"
    " duration_ms, input_tokens, output_tokens, cost_usd"
)
# By event type: the kind of call, the fields of its name and id, and whether the event opens it.
_TYPES = {
    "model_request": ("model", "model", "request_id", True),
    "model_response": ("model", "model", "request_id", False),
    "tool_use": ("tool", "tool_name", "tool_call_id", True),
    "tool_result": ("tool", "tool_name", "tool_call_id", False),
}
_MAX_WAITING = 64


def call_rows(events: list[Event], first_seq: int, waiting: dict[str, Any]) -> list[Row]:
    """A row for each response and result. `waiting` carries open calls from batch to batch."""
    rows: list[Row] = []
    for seq, event in enumerate(events, first_seq):
        if event.type not in _TYPES:
            continue
        kind, name_field, id_field, opens = _TYPES[event.type]
        payload, ts = event.payload, event.ts
        call = f"{kind} {event.agent_id} {payload.get(id_field)}"
        name = payload.get(name_field)
        name = _column(name) if type(name) is str else ""
        if opens:
            waiting[call] = (ts, name)
            continue
        began, called = waiting.pop(call, (ts, ""))
        duration = amount(payload, "duration_ms")
        if duration is None and began < ts:
            duration = (ts - began) / 1000
        tokens_in = tokens_out = None
        if kind == "model":
            tokens_in, tokens_out = (
                amount(payload, "input_tokens"),
                amount(payload, "output_tokens"),
            )
        rows.append(
            (
                seq,
                ts // HOUR,
                ts,
                event.agent_id,
                event.environment,
                kind,
                name or called,
                0 if error_of(event.type, payload) is None else 1,
                duration,
                None if tokens_in is None else int(tokens_in),
                None if tokens_out is None else int(tokens_out),
                amount(payload, "cost_usd"),
            )
        )
    for call in list(waiting)[:-_MAX_WAITING]:
        del waiting[call]
    return rows


@lru_cache(maxsize=256)
def _column(name: str) -> str:
    return clip_bytes(name, 256)
