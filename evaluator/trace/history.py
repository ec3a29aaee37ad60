"""Model requests without the history that an earlier request has sent already."""

from collections.abc import Iterable, Iterator

from ..wire import AgentEvent
from .lifecycle import agent_of
from .payloads import Payload


def without_repeats(events: Iterable[AgentEvent]) -> Iterator[AgentEvent]:
    """Each request that grew loses the messages, prompt and tools of its agent's last one.

    `repeated_messages` says how many were left out. The conversation reads the same.
    """
    last_sent: dict[str, Payload] = {}
    for event in events:
        if event.event_type == "model_request" and type(event.payload.get("messages")) is list:
            agent = agent_of(event, "")
            before, last_sent[agent] = last_sent.get(agent), event.payload
            if before and len(before["messages"]) < len(event.payload["messages"]):
                event = AgentEvent(
                    event.id, event.ts, event.event_type, _news(event.payload, before)
                )
        yield event


def _news(request: Payload, before: Payload) -> Payload:
    sent, known = request["messages"], before["messages"]
    changed = [now for now, was in zip(sent, known, strict=False) if now != was]
    trimmed = {
        name: value
        for name, value in request.items()
        if name not in ("system", "tools") or value != before.get(name)
    }
    repeats = len(known) - len(changed)
    return {**trimmed, "messages": changed + sent[len(known) :], "repeated_messages": repeats}
