"""Tool calls, paired with their results."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..text import listing, shorten
from ..wire import AgentEvent
from .failure import error_of
from .lifecycle import agent_of
from .payloads import string

Identity = tuple[str, str | None, str | None]  # An event's agent, call id and tool.

# How many waiting calls a result is tried against. The bound keeps pairing linear.
_LOOK_BACK = 100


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
    """Give each result to the waiting call that has its agent, id and tool.

    Where ids are reused or missing, calls of the latest model turn come first, oldest first: so
    parallel calls are answered in order, and an abandoned call does not take its retry's result.
    """
    calls: list[ToolCall] = []
    waiting: dict[ToolCall, tuple[str, str | None, int]] = {}  # Each one's agent, id and turn.
    by_id: dict[tuple[str, str | None], dict[ToolCall, None]] = {}
    strays: dict[Identity, deque[AgentEvent]] = {}
    turns: dict[str, int] = {}

    def choose(recent: Iterable[ToolCall], name: str | None) -> ToolCall | None:
        chosen = None
        for call in recent:
            if name is None or call.name in (name, ""):
                if chosen and waiting[call][2] != waiting[chosen][2]:
                    break
                chosen = call
        return chosen

    def loosely(agent: str, call_id: str | None) -> Iterator[ToolCall]:
        for call, (its_agent, its_id, _) in islice(reversed(waiting.items()), _LOOK_BACK):
            if its_id == call_id if its_id and call_id else its_agent == agent:
                yield call

    for event in events:
        if event.event_type == "tool_use":
            agent, call_id, name = _identity(event, root)
            calls.append(call := ToolCall(name or "", event.payload.get("input"), event))
            waiting[call] = (agent, call_id, turns.get(agent, 0))
            by_id.setdefault((agent, call_id), {})[call] = None
        elif event.event_type == "tool_result":
            agent, call_id, name = identity = _identity(event, root)
            same_id = islice(reversed(by_id.get((agent, call_id), {})), _LOOK_BACK)
            if found := choose(same_id, name) or choose(loosely(agent, call_id), name):
                found.answer(event)
                key = waiting.pop(found)[:2]
                del by_id[key][found]
                if not by_id[key]:
                    del by_id[key]
            else:
                strays.setdefault(identity, deque()).append(event)
        elif event.event_type == "model_response":
            agent = agent_of(event, root)
            turns[agent] = turns.get(agent, 0) + 1
    for call in waiting if strays else ():  # A coarse or skewed clock can put a result first.
        if early := strays.get(_identity(call.use, root)):
            call.answer(early.popleft())
    return calls


def _identity(event: AgentEvent, root: str) -> Identity:
    call_id = event.payload.get("tool_call_id")
    return (
        agent_of(event, root),
        str(call_id) if call_id not in (None, "") else None,
        string(event.payload, "tool_name"),
    )
