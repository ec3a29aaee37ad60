"""A session's tool calls, each with its result."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..jsontext import canonical
from ..text import listing, shorten
from ..wire import AgentEvent
from .arguments import arguments_of
from .conversation import each_turn, has_parts, with_parts
from .failure import INTERRUPTIONS, error_of, failure_of
from .fields import amount, outcome_of, string
from .lifecycle import agent_of
from .pairing import Identity, Waiting

PAUSED, CANCELLED = "paused", "cancelled"
_NEXT_STEPS = ("tool_use", "model_request", "model_response", "agent_pause", "agent_end")


@dataclass(slots=True, eq=False)
class ToolCall:
    """A call, with the events that hold it and its result.

    An empty `name` or an `input` of None was not recorded.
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
    id: str | None = None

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
        return f"{shorten(self.name, 60) or 'unnamed'} (#{self.use.id})"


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

    Calls come from `tool_use` events or, with none, from the messages. The messages also give a
    result that no event logged, and the calls of a tool that is never logged, such as one that the
    provider ran itself.
    """
    log = _ToolEvents(root)
    log.read(events)
    if calls := log.calls:
        strays = log.finish()
        if log.waiting.calls or (log.responses and unlogged_calls(log.responses, root, calls)):
            _complete(calls, _calls_in_messages(events, root), root)
    else:
        calls = _calls_in_messages(events, root)
        log.expect(call for call in calls if call.result is None)
        strays = log.finish()
    if strays:  # A result may be logged twice, and one id may be used for several tools.
        known = {(call.id, name) for call in calls if call.id for name in (call.name, "")}
        strays = [result for result in strays if (result.id, result.name) not in known]
    return calls, strays


def unlogged_calls(
    events: Iterable[AgentEvent], root: str, calls: list[ToolCall]
) -> list[ToolCall]:
    """What a model asked of the tools that none of `calls` used, whether it was run or not."""
    responses = [it for it in events if it.event_type == "model_response" and has_parts(it.payload)]
    return _unlogged(_calls_in_messages(responses, root), calls)


def _unlogged(said: list[ToolCall], calls: list[ToolCall]) -> list[ToolCall]:
    # A request's history may be that of an earlier session.
    return [call for call in _absent_from(calls, said) if call.use.event_type == "model_response"]


def _absent_from(known: list[ToolCall], calls: list[ToolCall]) -> list[ToolCall]:
    # An id may be the framework's and not the model's, so a tool's name also marks a known call.
    ids, names = {call.id for call in known} - {None}, {call.name for call in known}
    return [call for call in calls if call.id not in ids and call.name not in names]


def _complete(calls: list[ToolCall], said: list[ToolCall], root: str) -> None:
    """Add to the logged calls the results, and the answered calls, that only messages hold."""
    twins: dict[tuple[str | None, str], deque[ToolCall]] = {}
    for call in calls:
        twins.setdefault((call.id, call.name), deque()).append(call)
    for call in said:
        if (logged := twins.get((call.id, call.name))) and not (twin := logged.popleft()).result:
            twin.result, twin.output = call.result, call.output
            twin.error, twin.interrupted = call.error, call.interrupted
    # A logged call that no message shows may be one of these, under another id and name.
    unsure = {agent_of(call.use, root) for call in _absent_from(said, calls)}
    calls += [
        call
        for call in _unlogged(said, calls)
        if call.result is call.use or (call.result and agent_of(call.use, root) not in unsure)
    ]
    calls.sort(key=lambda call: call.use.ts)


def _calls_in_messages(events: Sequence[AgentEvent], root: str) -> list[ToolCall]:
    if not with_parts(events):
        return []
    calls = []
    waiting: Waiting[ToolCall] = Waiting()
    origins: dict[tuple[str | None, str | None, str], str | None] = {}
    turn_number, last_event = 0, None
    for event, agent, turn in each_turn(events, root):
        # A history may repeat a call that a response, or another agent's history, has shown.
        history = agent if event.event_type == "model_request" else None
        for asked in turn.calls:
            origin = origins.setdefault((asked.id, asked.name, canonical(asked.input)), history)
            if history is None or history == origin:
                turn_number, last_event = turn_number + (event is not last_event), event
                calls.append(ToolCall(asked.name or "", asked.input, event, id=asked.id))
                waiting.add(calls[-1], (agent, asked.id, asked.name), turn_number)
        for answer in turn.answers:
            if call := waiting.take((agent, answer.id, answer.name)):
                call.name = call.name or answer.name or ""
                call.result, call.output = event, answer.output
                if answer.interrupted:
                    call.interrupted = CANCELLED
                else:
                    call.error = failure_of(answer.output, answer.flag)
    return calls


class _ToolEvents:
    """Pairs `tool_use` and `tool_result` events."""

    def __init__(self, root: str) -> None:
        self.calls: list[ToolCall] = []
        self.waiting: Waiting[ToolCall] = Waiting()
        self.responses: list[AgentEvent] = []  # Only those that could hold calls are kept.
        self._root = root
        self._turns: dict[str, int] = {}  # An agent's turn is where its latest response is.
        self._strays: list[AgentEvent] = []
        self._paused: dict[Identity, ToolCall] = {}
        # Some adapters close an interrupted call with an empty result, and only its agent's next
        # step shows why.
        self._empty: dict[str, list[ToolCall]] = {}

    def read(self, events: Iterable[AgentEvent]) -> None:
        for position, event in enumerate(events, 1):
            kind = event.event_type
            if kind == "tool_use":
                self._use(event)
            elif kind == "tool_result":
                if call := self.waiting.take(identity_of(event, self._root)):
                    self._answer(call, event)
                else:
                    self._strays.append(event)
            elif kind == "model_response":
                self._turns[agent_of(event, self._root)] = position
                if has_parts(event.payload):
                    self.responses.append(event)
            if self._empty and kind in _NEXT_STEPS:
                self._explain_empty_results(event)

    def expect(self, calls: Iterable[ToolCall]) -> None:
        """Let results answer these calls too, which no `tool_use` logged."""
        for call in calls:
            self.waiting.add(call, (agent_of(call.use, self._root), call.id, call.name or None), 0)

    def finish(self) -> list[ToolCall]:
        """Give the stray results a second chance, and return those that still answer no call.

        A skewed clock can put a result before its call, and the two may spell the tool differently.
        """
        strays = []
        for result in self._strays:
            agent, call_id, _ = identity = identity_of(result, self._root)
            call = self.waiting.take(identity)
            if call is None and call_id:
                call = self.waiting.take((agent, call_id, None))
            if call is None:
                strays.append(call := ToolCall("", None, result, id=call_id))
            self._answer(call, result)
        return strays

    def _explain_empty_results(self, step: AgentEvent) -> None:
        for call in self._empty.pop(agent_of(step, self._root), ()):
            if step.event_type == "agent_pause":
                self._interrupt(call, PAUSED)
            elif step.event_type == "agent_end" and outcome_of(step.payload) in INTERRUPTIONS:
                self._interrupt(call, CANCELLED)

    def _use(self, event: AgentEvent) -> None:
        agent, call_id, name = identity = identity_of(event, self._root)
        if (call := self._paused.pop(identity, None)) and call.result:
            call.earlier += (call.result, event)
            call.result = call.output = call.interrupted = None
        else:
            call = ToolCall(name or "", arguments_of(event.payload.get("input")), event, id=call_id)
            self.calls.append(call)
        self.waiting.add(call, identity, self._turns.get(agent, 0))

    def _answer(self, call: ToolCall, result: AgentEvent) -> None:
        payload = result.payload
        call.name = call.name or string(payload, "tool_name") or ""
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
