"""What any span tells beside its content: how it went, and the attributes that are not mapped."""

import json
from contextlib import suppress
from typing import Any

from ...trace.fields import Payload, string
from ...trace.spans import Attributes
from .attributes import DETAIL_EVENTS, captured, parsed
from .conventions import AGENT, ASIDE, MODEL, NAMES, OTHER, TOOL
from .model_spans import MESSAGE_EVENTS
from .tree import Node

# Frameworks raise these to steer a run. None of them is a failure.
_INTERRUPTIONS = {
    **dict.fromkeys(("GraphInterrupt", "NodeInterrupt", "InterruptException"), "paused"),
    **dict.fromkeys(("ApprovalRequired", "CallDeferred"), "paused"),
    **dict.fromkeys(("CancelledError", "AbortError", "KeyboardInterrupt"), "cancelled"),
    "ParentCommand": "success",
}
_READ_EVENTS = MESSAGE_EVENTS | {"exception", *DETAIL_EVENTS}
_LONG = 300  # A value of more characters is not repeated from span to span.

_FLATTENED = tuple(f"{name}." for name in NAMES.prompt + NAMES.reply)
_STATE = frozenset(NAMES.input + NAMES.output)
_COPIES = frozenset(
    (*NAMES.copies, *NAMES.system, *NAMES.prompt, *NAMES.reply, *NAMES.reply_text),
).union(NAMES.reply_thinking, NAMES.reply_calls, dict(NAMES.kinds))
_LEFT_OUT = {
    MODEL: _COPIES.union(_STATE, NAMES.input_tokens, NAMES.output_tokens, NAMES.stop_reason),
    TOOL: _COPIES.union(_STATE, NAMES.tool, NAMES.call_id, NAMES.arguments, NAMES.result),
    AGENT: _COPIES | _STATE,
    ASIDE: frozenset(),
    OTHER: frozenset(),
}


def ending_of(node: Node) -> Payload:
    """The error of a span that failed, or the outcome of one that was interrupted."""
    span = node.span
    if captured(node.fields, NAMES.paused):
        return {"outcome": "paused"}
    if span.name == "claude_code.tool.blocked_on_user" and node.fields.get("decision") == "reject":
        return {"error": "permission was refused"}
    if span.error is None and not span.events and "error.type" not in node.fields:
        return {}
    exceptions = (fields for _, event, fields in reversed(span.events) if event == "exception")
    raised: Attributes = next(exceptions, {})
    kind = string(raised, "exception.type") or string(node.fields, "error.type")
    name = (kind or "").rpartition(".")[2] or (span.error or "").partition("(")[0]
    if name in _INTERRUPTIONS:
        return {"outcome": _INTERRUPTIONS[name]}
    if span.error is None and not string(node.fields, "error.type"):
        return {}  # The exception was handled.
    return {
        "error": string(raised, "exception.message") or span.error or kind or "error",
        "error_type": name if kind else None,
        "traceback": string(raised, "exception.stacktrace"),
    }


def duration_of(node: Node) -> float:
    return (node.span.end - node.span.start) / 1000


def metadata_of(nodes: list[Node]) -> Attributes:
    """The attributes of nested spans. The outermost has the last word."""
    metadata: Attributes = {}
    for node in reversed(nodes):
        for name, value in node.span.attributes.items():
            if name == "metadata" and isinstance(fields := parsed(value), dict):
                metadata.update(fields)
            elif name.startswith(NAMES.metadata_prefixes):
                prefix = next(filter(name.startswith, NAMES.metadata_prefixes))
                metadata[name.removeprefix(prefix)] = _unquoted(value)
            elif name not in _LEFT_OUT[AGENT] and not name.startswith(_FLATTENED):
                metadata[name] = value
    return metadata


def _unquoted(value: Any) -> Any:
    """Langfuse writes each value as JSON, and a filter would not find it with its quotes."""
    if type(value) is str and value.startswith('"'):
        with suppress(ValueError):
            return json.loads(value)
    return value


class Leftovers:
    """Gives what is not mapped. A long value, such as the list of tools, is given as it changes."""

    def __init__(self) -> None:
        self._latest: Attributes = {}

    def of(self, node: Node) -> Payload:
        left_out = _LEFT_OUT.get(node.kind, _COPIES)
        attributes: Attributes = {}
        events = []
        for each in (*node.twins, node):
            events += [[name, it] for _, name, it in each.span.events if name not in _READ_EVENTS]
            for name, value in each.span.attributes.items():
                if left_out and (name in left_out or name.startswith(_FLATTENED)):
                    continue
                if left_out and type(value) is str and len(value) > _LONG:
                    if name in _STATE or self._latest.get(name) == value:
                        continue
                    self._latest[name] = value
                attributes[name] = value
        return {"attributes": attributes or None, "span_events": events or None}
