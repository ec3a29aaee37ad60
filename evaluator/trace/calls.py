"""A session's tool calls, each with its result."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..text import listing, shorten
from ..wire import AgentEvent
from .conversation import Said, each_turn, with_parts
from .failure import INTERRUPTIONS, error_of, failure_of
from .lifecycle import agent_of
from .messages import arguments_of
from .pairing import Identity, Waiting
from .payloads import amount, outcome_of

PAUSED, CANCELLED = "paused", "cancelled"
_NEXT_STEPS = ("tool_use", "model_request", "model_response", "agent_pause", "agent_end")


@dataclass(slots=True, eq=False)
class ToolCall:
    """A call, with the events that hold it and its result. An `input` of None was not recorded.

    A call that is `interrupted` was "paused" or "cancelled", and has neither succeeded nor
    failed. If it was resumed, `earlier` has the events of its paused tries.
    """

    name: str
    input: Any
    use: AgentEvent
    result: AgentEvent | None = None
    output: Any = None
    error: str | None = None
    interrupted: str | None = None
    earlier: tuple[AgentEvent, ...] = ()

    @property
    def ok(self) -> bool:
        """It ran to its end, with no error."""
        return self.result is not None and self.error is None and self.interrupted is None

    @property
    def duration_ms(self) -> float | None:
        if self.result is None or self.result.event_type != "tool_result":
            return None
        return duration_of(self.earlier[-1] if self.earlier else self.use, self.result)

    def __str__(self) -> str:
        return f"{shorten(self.name, 60)} (#{self.use.id})"


def cite(calls: Sequence[ToolCall]) -> str:
    return listing(list(map(str, calls[:5])), len(calls))


def duration_of(opening: AgentEvent | None, closing: AgentEvent) -> float | None:
    """In milliseconds. Two events at one instant come from a source with no clock."""
    stated = amount(closing.payload, "duration_ms")
    if stated is None and opening is not None and opening.ts < closing.ts:
        return (closing.ts - opening.ts).total_seconds() * 1000
    return stated


def identity_of(
    event: AgentEvent, root: str, id_field: str = "tool_call_id", name_field: str = "tool_name"
) -> Identity:
    call_id, name = event.payload.get(id_field), event.payload.get(name_field)
    known_id = None if call_id is None else str(call_id) or None
    return agent_of(event, root), known_id, name if type(name) is str and name else None


def tool_calls_of(events: Sequence[AgentEvent], root: str) -> tuple[list[ToolCall], list[ToolCall]]:
    """The calls in order, and apart from them the results that answer no call.

    Calls come from `tool_use` events or, with none, from the messages. A tool that the provider
    ran itself is only ever in a message.
    """
    pairing = _EventPairing(root)
    pairing.read(events)
    calls, strays = pairing.finish()
    if not calls and with_parts(events):
        return list(_calls_in(each_turn(events, root))), strays
    if pairing.responses_with_parts:
        logged = {str(call.use.payload.get("tool_call_id")) for call in calls}
        in_responses = _calls_in(each_turn(pairing.responses_with_parts, root))
        calls += [it for it, its_id in in_responses.items() if it.result and its_id not in logged]
        calls.sort(key=lambda call: call.use.ts)
    return calls, strays


def _calls_in(said: Iterable[Said]) -> dict[ToolCall, str | None]:
    """Each call, with its id."""
    calls: dict[ToolCall, str | None] = {}
    waiting: Waiting[ToolCall] = Waiting()
    turn_number, last_event = 0, None
    for event, agent, turn in said:
        for asked in turn.calls:
            turn_number, last_event = turn_number + (event is not last_event), event
            calls[made := ToolCall(asked.name or "", asked.input, event)] = asked.id
            waiting.add(made, (agent, asked.id, asked.name), turn_number)
        for answer in turn.answers:
            if call := waiting.take((agent, answer.id, answer.name)):
                call.result, call.output = event, answer.output
                if answer.interrupted:
                    call.interrupted = CANCELLED
                else:
                    call.error = failure_of(answer.output, answer.flag)
    return calls


class _EventPairing:
    def __init__(self, root: str) -> None:
        self.responses_with_parts: list[AgentEvent] = []
        self._root = root
        self._calls: list[ToolCall] = []
        self._waiting: Waiting[ToolCall] = Waiting()
        self._turns: dict[str, int] = {}
        self._strays: dict[Identity, deque[AgentEvent]] = {}
        self._paused: dict[Identity, ToolCall] = {}
        # By agent. Some adapters close an interrupted call with an empty result, and only the
        # agent's next step shows why.
        self._empty: dict[str, list[ToolCall]] = {}

    def read(self, events: Iterable[AgentEvent]) -> None:
        for position, event in enumerate(events, 1):
            kind = event.event_type
            if kind == "tool_use":
                self._use(event)
            elif kind == "tool_result":
                identity = identity_of(event, self._root)
                if call := self._waiting.take(identity):
                    self._answer(call, event)
                else:
                    self._strays.setdefault(identity, deque()).append(event)
            elif kind == "model_response":
                self._turns[agent_of(event, self._root)] = position
                if isinstance(event.payload.get("content"), (list, dict)):
                    self.responses_with_parts.append(event)
            if self._empty and kind in _NEXT_STEPS:
                self._explain_empty_results(event)

    def _explain_empty_results(self, step: AgentEvent) -> None:
        for call in self._empty.pop(agent_of(step, self._root), ()):
            if step.event_type == "agent_pause":
                self._interrupt(call, PAUSED)
            elif step.event_type == "agent_end" and outcome_of(step.payload) in INTERRUPTIONS:
                self._interrupt(call, CANCELLED)

    def finish(self) -> tuple[list[ToolCall], list[ToolCall]]:
        for call, (identity, _) in self._waiting.calls.items():
            if early := self._strays.get(identity):  # A skewed clock can put a result first.
                self._answer(call, early.popleft())
        strays = []
        for (_, _, name), results in self._strays.items():
            for result in results:
                strays.append(stray := ToolCall(name or "", None, result))
                self._answer(stray, result)
        return self._calls, strays

    def _use(self, event: AgentEvent) -> None:
        agent, _, name = identity = identity_of(event, self._root)
        if (call := self._paused.pop(identity, None)) and call.result:
            call.earlier += (call.result, event)
            call.result = call.output = call.interrupted = None
        else:
            call = ToolCall(name or "", arguments_of(event.payload.get("input")), event)
            self._calls.append(call)
        self._waiting.add(call, identity, self._turns.get(agent, 0))

    def _answer(self, call: ToolCall, result: AgentEvent) -> None:
        payload = result.payload
        call.result, call.output = result, payload.get("output")
        if "outcome" in payload and (outcome := outcome_of(payload)) in INTERRUPTIONS:
            self._interrupt(call, PAUSED if outcome == PAUSED else CANCELLED)
            return
        call.error = error_of("tool_result", payload)
        if call.error is None and "output" not in payload:
            if payload.get("fw_incomplete") is True:
                self._interrupt(call, CANCELLED)
            else:
                self._empty.setdefault(agent_of(result, self._root), []).append(call)

    def _interrupt(self, call: ToolCall, how: str) -> None:
        call.interrupted = how
        if how == PAUSED:
            self._paused[identity_of(call.use, self._root)] = call
