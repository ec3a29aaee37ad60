"""Tool calls, paired with their results."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..text import listing, shorten
from ..trace.lifecycle import agent_of
from ..trace.payloads import error_of, string
from ..wire import AgentEvent


@dataclass(slots=True, eq=False)
class ToolCall:
    """A `tool_use` event and, if one came, its `tool_result`."""

    name: str
    input: Any
    use: AgentEvent
    result: AgentEvent | None = None
    error: str | None = None

    @property
    def output(self) -> Any:
        return self.result and self.result.payload.get("output")

    @property
    def ok(self) -> bool:
        """It got a result, and that was no error."""
        return self.result is not None and self.error is None

    def answer(self, result: AgentEvent) -> None:
        self.result, self.error = result, error_of(result.event_type, result.payload)

    def __str__(self) -> str:
        return f"{shorten(self.name, 60)} (#{self.use.id})"


def cite(calls: Sequence[ToolCall]) -> str:
    return listing([str(call) for call in calls[:5]], len(calls))


def pair_calls(events: Iterable[AgentEvent], root: str) -> list[ToolCall]:
    """Give each result to the waiting call that fits it best.

    Among calls that fit equally, those of the latest model turn come first, oldest first: so
    parallel calls are answered in order, and an abandoned call does not take its retry's result.
    """
    calls: list[ToolCall] = []
    waiting: dict[tuple[Any, ...], tuple[int, deque[ToolCall]]] = {}
    strays: dict[tuple[Any, ...], deque[AgentEvent]] = {}
    turns: dict[str, int] = {}
    for event in events:
        if event.event_type == "tool_use":
            agent, call_id, name = identity = _identity(event, root)
            call = ToolCall(name or "", event.payload.get("input"), event)
            calls.append(call)
            turn = turns.get(agent, 0)
            for key in (identity, (None, call_id, None), (agent, ..., name), (agent, ..., None)):
                entry = waiting.get(key)
                if entry is None or entry[0] != turn:
                    waiting[key] = (turn, deque((call,)))
                else:
                    entry[1].append(call)
        elif event.event_type == "tool_result":
            agent, call_id, name = identity = _identity(event, root)
            if call_id is None:
                keys: tuple[tuple[Any, ...], ...] = (identity, (agent, ..., name))
            else:
                keys = (identity, (None, call_id, None), (agent, None, name))
            for key in keys:
                queue = waiting[key][1] if key in waiting else deque()
                while queue and queue[0].result is not None:
                    queue.popleft()
                if queue and (name is None or queue[0].name in (name, "")):
                    queue.popleft().answer(event)
                    break
            else:
                strays.setdefault(identity, deque()).append(event)
        elif event.event_type == "model_response":
            agent = agent_of(event, root)
            turns[agent] = turns.get(agent, 0) + 1
    if strays:  # A coarse or skewed clock can put a result before its call.
        for call in calls:
            if call.result is None and (early := strays.get(_identity(call.use, root))):
                call.answer(early.popleft())
    return calls


def _identity(event: AgentEvent, root: str) -> tuple[str, str | None, str | None]:
    call_id = event.payload.get("tool_call_id")
    return (
        agent_of(event, root),
        str(call_id) if call_id not in (None, "") else None,
        string(event.payload, "tool_name"),
    )
