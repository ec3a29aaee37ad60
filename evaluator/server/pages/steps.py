"""A whole session as steps, from the reading that its scorers get. Pages are cut from these."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...scoring.session import Session
from ...text import folded
from ...trace.calls import ToolCall
from ...trace.failure import error_of
from ...trace.fields import ENVELOPE, string
from ...trace.lifecycle import agent_of
from ...trace.messages import Turn
from ...trace.model_calls import ModelCall
from ...wire import AgentEvent

_MAX_DEPTH = 5


@dataclass(slots=True, eq=False)
class Run:
    """A sub-agent, from its start to its end. Its counts include those of its own sub-agents."""

    agent: str
    start: AgentEvent
    number: int
    end: AgentEvent | None = None
    steps: int = 0
    failures: int = 0


Path = tuple[Run, ...]


@dataclass(slots=True, eq=False)
class Step:
    """A tool call, a message, or any other event.

    `owned` has the events that links find here. Each event is owned by exactly one step.
    """

    event: AgentEvent
    owned: tuple[AgentEvent, ...] = ()
    call: ToolCall | None = None
    turn: Turn | None = None
    model: ModelCall | None = None
    path: Path = ()
    failed: bool = False

    def mentions(self, text: str) -> bool:
        """`text` has been through `folded`."""
        if self.call:
            said: list[Any] = [self.call.name, self.call.input, self.call.output, self.call.error]
        else:
            said = [self.turn.text, self.turn.thinking] if self.turn else []
        for event in self.owned:
            said += [it for name, it in event.payload.items() if name not in _NOT_SEARCHED]
        while said:
            value = said.pop()
            if type(value) is dict:
                said += (*value, *value.values())
            elif type(value) is list:
                said += value
            elif value is not None and text in folded(str(value)):
                return True
        return False


# A request's messages are found where they were first said, and not each time they are resent.
_NOT_SEARCHED = (ENVELOPE | {"messages", "system", "tools"}) - {"agent_id", "type"}


def steps_of(session: Session) -> list[Step]:
    """The steps are in order of time, except that a sub-agent's steps stay together."""
    steps = list(_in_time(session))
    _nest(steps, session.agent_id)
    if any(step.path for step in steps):
        place = {step: number for number, step in enumerate(steps)}
        steps.sort(key=lambda step: (*(run.number for run in step.path), place[step]))
    return steps


def _in_time(session: Session) -> Iterator[Step]:
    calls: dict[int, list[Step]] = {}
    absorbed: set[int] = set()
    for call in session.tool_calls + session.stray_results:
        # A call that is only in a message leaves its events to the message's own step.
        others = (*call.earlier, call.result) if call.result else call.earlier
        held = (call.use, *others) if call.use.event_type == "tool_use" else ()
        if call.use.event_type == "tool_result":
            held = (call.use,)
        absorbed.update([event.id for event in held])
        failed = call.error is not None or (call.result is None and session.ended)
        calls.setdefault(call.use.id, []).append(Step(call.use, held, call, failed=failed))
    turns: dict[int, list[Turn]] = {}
    for event, _, turn in session.turns:
        if turn.text or turn.thinking or turn.media or turn.unread:
            turns.setdefault(event.id, []).append(turn)
    models = {it.response.id: it for it in session.model_calls}
    # A request that says nothing new needs no step beside its response.
    silent = {
        it.request.id
        for it in session.model_calls
        if it.request and it.request.id not in turns and not _failed(it.request)
    }
    absorbed |= silent
    for event in session.events:
        if event.id not in absorbed:
            said = iter(turns.get(event.id, ()))
            model = models.get(event.id)
            asked = model and model.request
            owned = (asked, event) if asked and asked.id in silent else (event,)
            yield Step(event, owned, None, next(said, None), model, failed=_failed(event))
            for later in said:
                yield Step(event, turn=later)
        yield from calls.get(event.id, ())


def _failed(event: AgentEvent) -> bool:
    return error_of(event.event_type, event.payload) is not None


def _nest(steps: list[Step], root: str) -> None:
    running: dict[str, list[Path]] = {}  # A child may share its parent's id, and then ends first.
    for number, step in enumerate(steps):
        event = step.event
        agent = agent_of(event, root)
        if event.event_type == "agent_start" and (parent := string(event.payload, "parent_id")):
            around = (running.get(parent) or [()])[-1][: _MAX_DEPTH - 1]
            running.setdefault(agent, []).append((*around, Run(agent, event, number)))
        if paths := running.get(agent):
            step.path = paths[-1]
            for run in step.path:
                run.steps += 1
                run.failures += step.failed
            if event.event_type == "agent_end":
                paths.pop()[-1].end = event
