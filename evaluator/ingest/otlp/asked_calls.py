"""The calls that a model asks for.

Each is drafted from its message. If a tool's span then reports it, the span claims it and the draft
is withdrawn, so no call comes from both.
"""

from collections import deque
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from ...trace.failure import failure_of
from ...trace.fields import Payload
from ...trace.messages import Answer, Call
from .timeline import Draft, Timeline
from .tool_spans import ToolSpan

# A span or an answer is compared with only this many calls, which keeps the cost linear.
_LOOK_AHEAD = 100


@dataclass(slots=True, eq=False)
class _Asked:
    call: Call
    use: Draft
    result: Draft | None = None
    is_claimed: bool = False
    is_hosted: bool = False  # The provider ran it, and the reply holds its result.


class AskedCalls:
    """The calls that were asked for in one conversation."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._all: list[_Asked] = []
        self._by_id: dict[str, _Asked] = {}
        self._latest: deque[_Asked] = deque()  # The latest reply asked for these.
        # These wait for a span, and are kept by agent and then by tool.
        self._unclaimed: dict[str, dict[str | None, deque[_Asked]]] = {}

    def replied(self, calls: list[Call], answers: list[Answer], agent: str, at: int) -> None:
        unclaimed = self._unclaimed[agent] = {}
        latest = []
        for call in calls:
            call_id = call.id or f"call-{len(self._timeline.drafts)}"
            fields = {"tool_name": call.name, "tool_call_id": call_id, "input": call.input}
            latest.append(asked := _Asked(call, self._timeline.add(at, agent, "tool_use", fields)))
            unclaimed.setdefault(call.name, deque()).append(asked)
            self._by_id[call_id] = asked
        self._all += latest
        self._latest = deque(latest)
        self.answer(answers, at)
        for asked in latest:
            asked.is_hosted = asked.result is not None

    def answer(self, answers: list[Answer], at: int) -> None:
        """An id that no call has counts as missing: OpenLLMetry gives calls their items' ids."""
        known = [it for it in answers if it.id in self._by_id]
        unknown = [replace(it, id=None) for it in answers if it.id not in self._by_id]
        for answer in known + unknown:
            while self._latest and self._latest[0].result:
                self._latest.popleft()
            waiting = (
                asked
                for asked in islice(self._latest, _LOOK_AHEAD)
                if not asked.result
                and answer.name in (None, asked.call.name)
                and (answer.id == asked.call.id or not (answer.id and asked.call.id))
            )
            asked = next(waiting, None) or self._by_id.get(answer.id or "")
            if asked and not asked.result:
                names = {key: asked.use.fields[key] for key in ("tool_name", "tool_call_id")}
                fields = names | result_fields(answer)
                asked.result = self._timeline.add(at, asked.use.agent, "tool_result", fields)

    def claim(self, tool: ToolSpan, agent: str, *, is_paused: bool = False) -> bool:
        """Find the call that a span reports, and give the span its id and what the model wrote."""
        if not (waiting := self._unclaimed.get(agent, {}).get(tool.name)):
            return False
        nearest = list(islice(waiting, _LOOK_AHEAD))
        found = next((it for it in nearest if tool.id and it.call.id == tool.id), None)
        found = found or next((it for it in nearest if _has_input(it.call, tool.input)), None)
        asked = found or nearest[0]
        if asked.call.input is not None and (found or not isinstance(tool.input, dict)):
            tool.input = asked.call.input
        tool.id = tool.id or asked.call.id
        asked.is_claimed = True
        waiting.remove(asked)
        if is_paused:  # It will be run again.
            waiting.append(asked)
        return True

    def settle(self, *, has_spans: bool, all_spans_claimed: bool, is_open: bool) -> None:
        """Withdraw the calls that do not come from the messages.

        Beside tool spans, one does only if no span could be its own, and it either has an answer,
        as a refused call does, or is still running.
        """
        running = set(self._latest) if is_open else set()
        for asked in self._all:
            has_run = asked.result is not None or asked in running
            has_no_span = not has_spans or asked.is_hosted or (has_run and all_spans_claimed)
            for draft in filter(None, (asked.use, asked.result)):
                draft.is_kept = has_no_span and not asked.is_claimed
        results = [it.result for it in self._all if it.result and not it.is_hosted]
        # Without a span, only a result's content shows whether its call failed.
        if results and not has_spans and all(map(_is_blank, results)):
            results[0].fields["unread"] = ["tool results that were not captured"]


def _is_blank(result: Draft) -> bool:
    return all(result.fields.get(it) is None for it in ("output", "error", "is_error", "outcome"))


def _has_input(call: Call, value: Any) -> bool:
    """A span may have only the value of a call's one argument."""
    values = list(call.input.values()) if isinstance(call.input, dict) else []
    return bool(value == call.input or values == [value])


def result_fields(answer: Answer) -> Payload:
    if answer.interrupted:
        return {"output": answer.output, "outcome": "cancelled"}
    if answer.flag:
        return {"error": failure_of(answer.output, True)}
    return {"output": answer.output, "is_error": answer.flag}
