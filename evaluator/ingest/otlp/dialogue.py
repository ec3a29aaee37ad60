"""The events of model and tool spans.

A call that a model asks for is drafted from its message. If a tool's span then reports it, the
span claims it and the draft is withdrawn, so no call comes from both.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

from ...trace.failure import failure_of
from ...trace.messages import Answer, Call, Turn
from ...trace.payloads import Payload, as_text
from .attributes import label
from .checks import DROPPED
from .conventions import NAMES
from .details import Leftovers, duration_of, ending_of
from .history import History
from .model_spans import prompt_of, reply_of, stop_reason_of, system_of, tokens_of
from .runs import Run
from .timeline import Draft
from .tool_spans import ToolSpan, read_tool_span
from .tree import Node

T = TypeVar("T")

_LOOK_AHEAD = 100  # How many calls of one tool a span is compared with, to keep this linear.
_STOPPED_FOR_TOOLS = ("tool_call", "tool_calls", "tool-calls", "tool_use", "function_call")


@dataclass(slots=True, eq=False)
class _Asked:
    call: Call
    use: Draft
    result: Draft | None = None
    is_claimed: bool = False
    is_hosted: bool = False  # The provider ran it, and the reply holds its result.


@dataclass(slots=True)
class _Speaker:
    """An agent's latest reply, and the calls in it that no span has claimed, by tool."""

    response: Draft | None = None
    unclaimed: dict[str | None, deque[_Asked]] = field(default_factory=dict)


@dataclass(slots=True)
class _Thread:
    """A conversation, and its calls that no message has answered: by id, and all of the latest."""

    history: History = field(default_factory=History)
    speakers: dict[str, _Speaker] = field(default_factory=dict)
    by_id: dict[str, _Asked] = field(default_factory=dict)
    latest: deque[_Asked] = field(default_factory=deque)


class Dialogue:
    """Takes the starts and ends of a session's calls in order, and adds to `drafts`."""

    def __init__(self, drafts: list[Draft], leftovers: Leftovers) -> None:
        self._drafts, self._leftovers = drafts, leftovers
        self._threads: dict[Run | None, _Thread] = {}
        self._instructions: dict[str, str] = {}
        self._asked: list[_Asked] = []
        self._running: dict[Node, ToolSpan] = {}
        self._uncaptured: list[Draft] = []
        self._has_content = self._has_tool_spans = self._has_unasked_spans = False

    def start_turn(self) -> None:
        self._threads.setdefault(None, _Thread()).history.start_turn()

    def request(self, node: Node, run: Run, at: int) -> Draft:
        thread = self._thread(run)
        system, prompt = _any(node, system_of), _any(node, prompt_of)
        turns = [system] if system else []
        if prompt is not None:
            turns += thread.history.news(prompt, system.text if system else "", run.name)
        for turn in turns:
            self._answer(turn.answers, thread, at)
        instructions = "\n".join(dict.fromkeys(it.text for it in turns if it.role == "system"))
        said = [it for it in turns if it.role in ("user", "assistant") and (it.text or it.media)]
        self._has_content |= bool(said)
        fields = {
            **_identity(node),
            "system": instructions
            if instructions != self._instructions.get(run.name, "")
            else None,
            "messages": [_message(turn) for turn in said] if prompt and self._has_content else None,
        }
        self._instructions[run.name] = instructions
        if unread := [part for turn in turns for part in turn.unread]:
            fields.update(unread=unread, raw=_raw(node))
        return self._add(at, run.name, "model_request", fields)

    def response(self, node: Node, run: Run, at: int) -> None:
        thread, ending, reply = self._thread(run), ending_of(node), _any(node, reply_of)
        if not ending:
            thread.history.replied(reply)
        said = reply or Turn("assistant")
        fields = {
            **_identity(node),
            "content": said.text or None,
            "thinking": said.thinking or None,
            "media": said.media or None,
            **(_any(node, tokens_of) or said.usage),
            "stop_reason": _any(node, stop_reason_of),
            "duration_ms": duration_of(node),
            **ending,
            **self._leftovers.of(node),
        }
        if DROPPED in node.fields and not ending and not (reply and "output_tokens" in fields):
            said.unread.append("attributes that were dropped past OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT")
        if said.unread:
            fields.update(unread=said.unread, raw=_raw(node))
        draft = self._add(at, run.name, "model_response", fields)
        thread.speakers[run.name], thread.latest = _Speaker(draft), deque()
        if not said.calls and fields["stop_reason"] in _STOPPED_FOR_TOOLS:
            self._uncaptured.append(draft)
        self._ask(said.calls, run, at)
        calls = list(thread.latest)
        self._answer(said.answers, thread, at)
        for asked in calls:
            asked.is_hosted = asked.result is not None

    def use(self, node: Node, run: Run, at: int) -> None:
        tool = self._running[node] = read_tool_span(node)
        asked = self._claim(tool, run, is_paused=ending_of(node).get("outcome") == "paused")
        self._has_tool_spans = True
        self._has_unasked_spans |= asked is None
        if asked:
            if asked.call.input is not None and (
                _is_call(tool, asked.call) or not isinstance(tool.input, dict)
            ):
                tool.input = asked.call.input
            tool.id = tool.id or asked.call.id
        tool.id = tool.id or node.span.span_id
        fields = {"tool_name": tool.name, "tool_call_id": tool.id, "input": tool.input}
        self._add(at, run.name, "tool_use", fields)

    def result(self, node: Node, run: Run, at: int) -> None:
        tool = self._running.pop(node)
        ending = _any(node, ending_of) or {}
        fields = {"tool_name": tool.name, "tool_call_id": tool.id, **_outcome(tool.answer)}
        if ending:
            fields.update(error=None, is_error=None, outcome=None)
        fields.update(ending, duration_ms=duration_of(node), **self._leftovers.of(node))
        self._add(at, run.name, "tool_result", fields)

    def final_answer(self, node: Node, run: Run) -> None:
        """The answer becomes the reply that gave it, and that reply's own words its thinking."""
        tool = read_tool_span(node)
        self._claim(tool, run, is_paused=False)
        response = self._speaker(run).response
        if response and (text := as_text(tool.answer.output)):
            fields = response.fields
            fields.update(thinking=fields["thinking"] or fields["content"], content=text)

    def finish(self, *, is_open: bool) -> None:
        """Decide which calls come from the messages.

        Beside tool spans, one does only if no span could be its own, and it either has an answer,
        as a refused call does, or is still running.
        """
        running = {asked for thread in self._threads.values() for asked in thread.latest}
        for asked in self._asked:
            has_run = asked.result is not None or (is_open and asked in running)
            has_no_span = asked.is_hosted or (has_run and not self._has_unasked_spans)
            if asked.is_claimed or (self._has_tool_spans and not has_no_span):
                for draft in filter(None, (asked.use, asked.result)):
                    draft.is_kept = False
        for draft in () if self._has_tool_spans else self._uncaptured:
            draft.fields.setdefault("unread", []).append("tool calls that were not captured")

    def _ask(self, calls: list[Call], run: Run, at: int) -> None:
        thread, speaker = self._thread(run), self._speaker(run)
        for call in calls:
            if call.name in NAMES.answer_tools and (response := speaker.response):
                response.fields["content"] = as_text(call.input) or response.fields["content"]
                continue
            call_id = call.id or f"call-{len(self._asked) + 1}"
            fields = {"tool_name": call.name, "tool_call_id": call_id, "input": call.input}
            self._asked.append(asked := _Asked(call, self._add(at, run.name, "tool_use", fields)))
            speaker.unclaimed.setdefault(call.name, deque()).append(asked)
            thread.by_id[call_id] = asked
            thread.latest.append(asked)

    def _answer(self, answers: list[Answer], thread: _Thread, at: int) -> None:
        for answer in answers:
            while thread.latest and thread.latest[0].result:
                thread.latest.popleft()
            waiting = (
                asked
                for asked in islice(thread.latest, _LOOK_AHEAD)
                if not asked.result
                and answer.name in (None, asked.call.name)
                and (answer.id == asked.call.id or not (answer.id and asked.call.id))
            )
            asked = next(waiting, None) or thread.by_id.get(answer.id or "")
            if asked and not asked.result:
                names = {key: asked.use.fields[key] for key in ("tool_name", "tool_call_id")}
                fields = {**names, **_outcome(answer)}
                asked.result = self._add(at, asked.use.agent, "tool_result", fields)

    def _claim(self, tool: ToolSpan, run: Run, *, is_paused: bool) -> _Asked | None:
        waiting = self._speaker(run).unclaimed.get(tool.name)
        if not waiting:
            return None
        nearest = list(islice(waiting, _LOOK_AHEAD))
        asked = next((it for it in nearest if tool.id and it.call.id == tool.id), None) or next(
            (it for it in nearest if _is_call(tool, it.call)), nearest[0]
        )
        asked.is_claimed = True
        waiting.remove(asked)
        if is_paused:  # It will be run again.
            waiting.append(asked)
        return asked

    def _thread(self, run: Run) -> _Thread:
        key = run if run.is_sub_agent else None
        return self._threads.get(key) or self._threads.setdefault(key, _Thread())

    def _speaker(self, run: Run) -> _Speaker:
        return self._thread(run).speakers.setdefault(run.name, _Speaker())

    def _add(self, at: int, agent: str, kind: str, fields: Payload) -> Draft:
        self._drafts.append(draft := Draft(at, agent, kind, fields))
        return draft


def _any(node: Node, read: Callable[[Node], T]) -> T | None:
    """What the first of a call's spans has to tell."""
    return next(filter(None, map(read, (node, *node.twins))), None)


def _identity(node: Node) -> Payload:
    model = _any(node, lambda it: label(it.fields, NAMES.model))
    return {"model": model, "request_id": node.span.span_id}


def _raw(node: Node) -> Payload:
    return {"attributes": node.span.attributes, "events": node.span.events}


def _message(turn: Turn) -> Payload:
    return {"role": turn.role, "content": turn.text or " ".join(f"[{it}]" for it in turn.media)}


def _is_call(tool: ToolSpan, call: Call) -> bool:
    if tool.id and tool.id == call.id:
        return True
    values: list[Any] = list(call.input.values()) if isinstance(call.input, dict) else []
    return bool(tool.input == call.input or values == [tool.input])


def _outcome(answer: Answer) -> Payload:
    if answer.interrupted:
        return {"output": answer.output, "outcome": "cancelled"}
    if answer.flag:
        return {"error": failure_of(answer.output, True)}
    return {"output": answer.output, "is_error": answer.flag}
