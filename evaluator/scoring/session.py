"""A convenient view of an `EvalRequest`. Each part is worked out when first asked for."""

from functools import cached_property
from typing import Any

from ..trace.calls import ToolCall, pair_calls
from ..trace.conversation import Message, messages_of
from ..trace.lifecycle import Ending, ending_of
from ..trace.payloads import ENVELOPE, amount, outcome_of, string
from ..wire import AgentEvent, EvalRequest

_START_FIELDS = ENVELOPE | {"goal", "parent_id"}


class Session:
    """Whatever the session did not record is None, never 0."""

    def __init__(self, request: EvalRequest) -> None:
        self.request = request
        self.session_id = request.session_id
        self.agent_id = request.agent_id
        self.environment = request.environment
        self.events = request.events

    @cached_property
    def tool_calls(self) -> list[ToolCall]:
        """Every agent's calls, in order, each with its result."""
        return pair_calls(self.events, self.agent_id)

    @cached_property
    def messages(self) -> list[Message]:
        """What was said to and by every agent, sub-agents included."""
        return list(messages_of(self.events, self.agent_id))

    @cached_property
    def conversation(self) -> list[Message]:
        """`messages` without the sub-agents'."""
        starts = [event.payload for event in self.events if event.event_type == "agent_start"]
        children = {string(start, "agent_id") for start in starts if start.get("parent_id")}
        children -= {self._ending.root, self.agent_id}
        return [message for message in self.messages if message.agent_id not in children]

    @property
    def goal(self) -> str | None:
        """The root agent's goal, else the first thing that the user said."""
        asked = (message.text for message in self.conversation if message.role == "user")
        return string(self._start, "goal") or next(asked, None)

    @property
    def final_answer(self) -> str | None:
        """The last thing that the root agent said, else its closing summary."""
        for message in reversed(self.conversation):
            if message.role == "assistant":
                return message.text
        return string(self.end_event.payload, "summary") if self.end_event else None

    @property
    def end_event(self) -> AgentEvent | None:
        """The `agent_end` that closed the session."""
        return self._ending.end

    @property
    def ended(self) -> bool:
        """False only if no agent closed the session and the operator gives no end either."""
        if self.end_event is not None:
            return True
        # Some operators set `ended_at` on a sub-agent's end, so a root that is open overrules it.
        only_children_ended = self._ending.root is not None and any(
            event.event_type == "agent_end" for event in self.events
        )
        return self.request.ended_at is not None and not only_children_ended

    @property
    def outcome(self) -> str | None:
        """How the root agent ended, in lower case."""
        return outcome_of(self.end_event.payload) if self.end_event else None

    @property
    def duration_secs(self) -> float | None:
        """From the start to the end or last event. None if the source had no times."""
        times = [self.request.started_at, self.request.ended_at, *(e.ts for e in self.events[-1:])]
        return (max(filter(None, times)) - self.request.started_at).total_seconds() or None

    @cached_property
    def input_tokens(self) -> int | None:
        return self._total("input_tokens")

    @cached_property
    def output_tokens(self) -> int | None:
        return self._total("output_tokens")

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None and self.output_tokens is None:
            return None
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """A transcript's other fields, or the custom fields of the root's `agent_start`."""
        fields = {name: value for name, value in self._start.items() if name not in _START_FIELDS}
        if isinstance(fields.get("metadata"), dict):
            fields.update(fields.pop("metadata"))
        return fields

    @cached_property
    def _ending(self) -> Ending[AgentEvent]:
        return ending_of(self.events, self.agent_id)

    @property
    def _start(self) -> dict[str, Any]:
        return self._ending.start.payload if self._ending.start else {}

    def _total(self, name: str) -> int | None:
        counts = [amount(e.payload, name) for e in self.events if e.event_type == "model_response"]
        known = [count for count in counts if count is not None]
        return int(sum(known)) if known else None
