"""Events in the making, and their order."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...jsontext import dumps, storable_json
from ...trace.events import Event
from ...trace.fields import Payload
from .conventions import AGENT, MODEL, TOOL
from .tree import Node, end_of


@dataclass(slots=True, eq=False)
class Draft:
    """An event that may still change, or be withdrawn. Its fields that are None are left out."""

    at: int
    agent: str
    type: str
    fields: Payload
    is_kept: bool = True


class Timeline:
    def __init__(self) -> None:
        self.drafts: list[Draft] = []

    def add(self, at: int, agent: str, kind: str, fields: Payload) -> Draft:
        self.drafts.append(draft := Draft(at, agent, kind, fields))
        return draft

    def events(self, session_id: str, environment: str) -> list[Event]:
        """Times rise strictly, so that no order rests on ids."""
        events = []
        at = 0
        for draft in self.drafts:
            if draft.is_kept:
                at = max(at + 1, draft.at)
                payload = {
                    "session_id": session_id,
                    "agent_id": draft.agent,
                    "environment": environment,
                    "type": draft.type,
                }
                payload.update({k: value for k, value in draft.fields.items() if value is not None})
                text = _text(payload)
                events.append(
                    Event(session_id, draft.agent, environment, draft.type, at, text, payload)
                )
        return events


def moments(nodes: list[Node]) -> Iterator[tuple[Node, bool, int]]:
    """Each span's start and end, as (span, whether it is the start, time), causes first.

    Clocks are coarse and differ, so a span is taken to last as long as anything in it. A model's
    span is the exception: some frameworks run the tools that it asked for before they end it.
    """
    starts: dict[Node, int] = {}
    ends = {node: end_of(node.span) for node in nodes}
    for node in nodes:
        starts[node] = max(node.span.start, starts[node.parent] if node.parent else 0)
    for node in reversed(nodes):
        ends[node] = max(ends[node], starts[node])
        if node.parent:
            ends[node.parent] = max(ends[node.parent], ends[node])
    walk: list[tuple[int, Node, bool, int]] = []
    open_spans: list[Node] = []

    def close(depth: int) -> None:
        while len(open_spans) > depth:
            if (done := open_spans.pop()).kind != MODEL:
                walk.append((ends[done], done, False, done.span.end))

    for node in nodes:
        close(node.depth)
        open_spans.append(node)
        walk.append((starts[node], node, True, node.span.start))
        if node.kind == MODEL:
            inner = [child.span.start for child in node.children if child.kind in (TOOL, AGENT)]
            end = min([node.span.end, *inner])
            walk.append((max(starts[node], min(end, end_of(node.span))), node, False, end))
    close(0)
    walk.sort(key=lambda moment: moment[0])  # Ties stay in the order of the walk.
    return (moment[1:] for moment in walk)


def _text(payload: Payload) -> str:
    try:
        return storable_json(payload)
    except ValueError:  # A value that was just within the limit on nesting is now past it.
        nested = [name for name, value in payload.items() if isinstance(value, (dict, list))]
        payload.update({name: dumps(payload[name]) for name in nested})
        payload["unread"] = ["a value that is nested too deeply"]
        return storable_json(payload)
