"""Invented sessions, for finding out whether an evaluator works at all."""

from typing import Any

from ..jsontext import dumps
from ..times import SECOND, format_time, now
from ..trace.events import Header, request_bytes

_CALL = {"tool_name": "lookup", "tool_call_id": "1"}
_STEPS: list[tuple[str, dict[str, Any]]] = [
    ("agent_start", {"goal": "Answer the protocol check"}),
    ("tool_use", {**_CALL, "input": {"question": "ready?"}}),
    ("tool_result", {**_CALL, "output": "ready"}),
    ("model_response", {"content": "Ready.", "role": "assistant"}),
    ("agent_end", {"outcome": "success"}),
]


def sample_request(steps: int = len(_STEPS)) -> bytes:
    """A plain, finished session, or only its first `steps` events."""
    at = now() - 10 * SECOND
    names = {"session_id": f"check-{steps}-{at}", "agent_id": "check", "environment": "check"}
    events = []
    for index, (kind, fields) in enumerate(_STEPS[:steps]):
        ts = at + index * SECOND
        payload = {"timestamp": format_time(ts), **names, "type": kind, **fields}
        events.append((ts, index + 1, kind, dumps(payload)))
    ended_at = events[-1][0] if steps == len(_STEPS) else None
    return request_bytes(Header(names["session_id"], "check", "check", at, ended_at), events)
