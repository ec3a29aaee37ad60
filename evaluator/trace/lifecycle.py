"""When a session has ended.

A root is an agent that started with no parent. The session has ended when every root has; a
root that starts again resumes it. With no known root, an end counts once no agent is open, unless
it is a sub-agent's.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from ..times import SECOND, to_micros
from ..wire import AgentEvent

T = TypeVar("T")
Time = TypeVar("Time", int, datetime)

ROOT, CHILD, END = "root", "child", "end"
LIFECYCLE_TYPES = ("agent_start", "agent_end")
_MAX_SKEW = 5 * SECOND


@dataclass(slots=True)
class Ending(Generic[T]):
    """The first root, by name and by its start, and the end that closed the session."""

    root: str | None = None
    start: T | None = None
    end: T | None = None
    last_start: T | None = None
    root_outlives_an_end: bool = False

    def accepts(self, declared: Time | None, time_of: Callable[[T], Time]) -> bool:
        """Whether an end that an export or an operator declares stands, where no event gives one.

        It does not if a root started after it, or if it may be a sub-agent's: some operators
        declare an end at any `agent_end`.
        """
        if declared is None or self.root_outlives_an_end:
            return False
        return self.last_start is None or time_of(self.last_start) <= declared


def step_of(event_type: str, payload: dict[str, Any]) -> str:
    if event_type == "agent_end":
        return END
    return CHILD if payload.get("parent_id") else ROOT


def follow(steps: Iterable[tuple[T, str, str]], micros: Callable[[T], int]) -> Ending[T]:
    """Walk (marker, agent, step) in order of time. The markers come back in the result."""
    ending: Ending[T] = Ending()
    roots: dict[str, bool] = {}  # The value says whether that root is still running.
    children: dict[str, int] = {}  # A child may share its parent's id, and then ends first.
    open_roots, any_end = 0, False
    for marker, agent, step in _unskewed(list(steps), micros):
        if step == ROOT:
            if not roots:
                ending.root, ending.start = agent, marker
            open_roots += not roots.get(agent)
            roots[agent], ending.end, ending.last_start = True, None, marker
            children.pop(agent, None)
        elif step == CHILD:
            children[agent] = children.get(agent, 0) + 1
            if not roots:
                ending.end = None
        else:
            running, any_end = children.pop(agent, 0), True
            if running > 1:
                children[agent] = running - 1
            if not roots:
                ending.end = None if children or running else marker
            elif not running and agent in roots:
                open_roots -= roots[agent]
                roots[agent] = False
                ending.end = None if open_roots else marker
    ending.root_outlives_an_end = any_end and open_roots > 0
    return ending


def _unskewed(
    steps: list[tuple[T, str, str]], micros: Callable[[T], int]
) -> list[tuple[T, str, str]]:
    """Where two clocks disagree, a very short run can seem to end just before it starts."""
    if len(steps) > 1:
        (end, ender, first), (start, starter, second) = steps[:2]
        is_reversed = first == END and second == ROOT and starter == ender
        if is_reversed and micros(start) - micros(end) <= _MAX_SKEW:
            return [steps[1], steps[0], *steps[2:]]
    return steps


def agent_of(event: AgentEvent, default: str) -> str:
    agent = event.payload.get("agent_id")
    return agent if isinstance(agent, str) and agent else default


def ending_of(events: Iterable[AgentEvent], agent_id: str) -> Ending[AgentEvent]:
    steps = [
        (event, agent_of(event, agent_id), step_of(event.event_type, event.payload))
        for event in events
        if event.event_type in LIFECYCLE_TYPES
    ]
    return follow(steps, lambda event: to_micros(event.ts))
