"""A convenient view of an `EvalRequest`. Each part is worked out when first asked for."""

from typing import Any

from ..text import listing
from ..trace.calls import ToolCall, tool_calls_of
from ..trace.conversation import Message, Said, each_message, each_turn, unread_in
from ..trace.failure import FAILURES, INTERRUPTIONS
from ..trace.fields import outcome_of, string
from ..trace.goal import goal_of, own_messages, parents_of
from ..trace.lifecycle import Ending, ending_of
from ..trace.metadata import metadata_of
from ..trace.model_calls import ModelCall, model_calls_of
from ..wire import AgentEvent, EvalRequest
from .cached_property import cached_property
from .unscored import Unscored


class Session:
    """Whatever the session did not record is None, never 0."""

    def __init__(self, request: EvalRequest) -> None:
        self.request = request
        self.session_id = request.session_id
        self.agent_id = request.agent_id
        self.environment = request.environment
        self.events = request.events

    @property
    def tool_calls(self) -> list[ToolCall]:
        """Every agent's calls, in order, each with its result."""
        return self._calls[0]

    @property
    def stray_results(self) -> list[ToolCall]:
        """Tool results that answer no recorded call."""
        return self._calls[1]

    @cached_property
    def evident_calls(self) -> list[ToolCall]:
        """`tool_calls`, and the calls of which only the result was recorded."""
        calls, strays = self._calls
        return sorted(calls + strays, key=lambda it: self.position(it.use)) if strays else calls

    @cached_property
    def model_calls(self) -> list[ModelCall]:
        return model_calls_of(self.events, self.agent_id)

    @cached_property
    def turns(self) -> list[Said]:
        """Each message once, with all its parts."""
        return list(each_turn(self.events, self.agent_id))

    @cached_property
    def unread(self) -> list[str]:
        """The parts that were not understood, though they could be calls, results or text."""
        return unread_in(self.events, self.agent_id)

    def require_understood(self) -> None:
        """Give no score if calls or messages may be missing from this view."""
        if self.unread:
            raise Unscored(
                f"the session has parts that were not understood: {listing(self.unread)}"
            )

    @cached_property
    def messages(self) -> list[Message]:
        """What was said to and by every agent, sub-agents included."""
        return list(each_message(self.events, self.agent_id))

    @cached_property
    def conversation(self) -> list[Message]:
        """`messages` without the sub-agents'. A root that only wraps one agent has that agent's."""
        return own_messages(self.messages, parents_of(self.events, self.agent_id, self._ending))

    @cached_property
    def goal(self) -> str | None:
        """The root agent's goal, else the first thing that the user said."""
        return goal_of(self.events, self.agent_id, self._ending)

    @property
    def final_answer(self) -> str | None:
        """The last thing that the root agent said, else its closing summary if it did not fail."""
        for message in reversed(self.conversation):
            if message.role == "assistant" and not message.event.payload.get("error"):
                return message.text
        if self.end_event is None or self.outcome in FAILURES | INTERRUPTIONS:
            return None
        return string(self.end_event.payload, "summary")

    @property
    def end_event(self) -> AgentEvent | None:
        """The `agent_end` that closed the session."""
        return self._ending.end

    @property
    def ended(self) -> bool:
        """False only if no agent closed the session and the operator gives no end either."""
        declared = self.request.ended_at
        return self.end_event is not None or self._ending.accepts(declared, lambda it: it.ts)

    @property
    def outcome(self) -> str | None:
        """How the root agent ended, in lower case."""
        return outcome_of(self.end_event.payload) if self.end_event else None

    @property
    def duration_secs(self) -> float | None:
        """From the start to the end or last event. None if the source had no times."""
        start = self.request.started_at
        end = max(start, self.request.ended_at or start, *(it.ts for it in self.events[-1:]))
        return (end - start).total_seconds() or None

    @cached_property
    def input_tokens(self) -> int | None:
        return self._total("input_tokens")

    @cached_property
    def output_tokens(self) -> int | None:
        return self._total("output_tokens")

    @property
    def cache_read_tokens(self) -> int | None:
        return self._total("cache_read_tokens")

    @property
    def cache_write_tokens(self) -> int | None:
        return self._total("cache_write_tokens")

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None and self.output_tokens is None:
            return None
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """A transcript's other fields, or the custom fields of the root's `agent_start`."""
        return metadata_of(self._ending.start.payload if self._ending.start else {})

    def position(self, event: AgentEvent) -> int:
        """The event's index in `events`. Neither ids nor times are sure to give the order."""
        return self._positions[id(event)]

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {id(event): index for index, event in enumerate(self.events)}

    @cached_property
    def _ending(self) -> Ending[AgentEvent]:
        return ending_of(self.events, self.agent_id)

    @cached_property
    def _calls(self) -> tuple[list[ToolCall], list[ToolCall]]:
        return tool_calls_of(self.events, self.agent_id)

    def _total(self, kind: str) -> int | None:
        known = [tokens[kind] for call in self.model_calls if kind in (tokens := call.tokens)]
        return sum(known) if known else None
