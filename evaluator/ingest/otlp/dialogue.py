"""The events of model and tool spans."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from ...trace.fields import Payload, as_text
from ...trace.messages import Turn
from .asked_calls import AskedCalls, result_fields
from .attributes import identifier
from .checks import DROPPED
from .conventions import NAMES
from .details import Leftovers, duration_of, ending_of
from .history import History
from .model_spans import (
    complete_answers,
    is_overwritten,
    prompt_of,
    reply_of,
    stop_reason_of,
    system_of,
    tokens_of,
)
from .runs import Run
from .timeline import Draft, Timeline
from .tool_spans import ToolSpan, read_tool_span
from .tree import Node

T = TypeVar("T")

_STOPPED_FOR_TOOLS = ("tool_call", "tool_calls", "tool-calls", "tool_use", "function_call")


@dataclass(slots=True)
class _Thread:
    """A conversation. `responses` has each agent's latest, and `unheard` one that held no reply."""

    calls: AskedCalls
    history: History = field(default_factory=History)
    responses: dict[str, Draft] = field(default_factory=dict)
    unheard: Draft | None = None


class Dialogue:
    """Takes the starts and ends of a session's calls in order, and drafts their events."""

    def __init__(self, timeline: Timeline, leftovers: Leftovers) -> None:
        self._timeline, self._leftovers = timeline, leftovers
        self._threads: dict[Run | None, _Thread] = {None: _Thread(AskedCalls(timeline))}
        self._instructions: dict[str, str] = {}
        self._running: dict[Node, ToolSpan] = {}
        self._uncaptured: set[Draft] = set()
        self._has_content = self._has_tool_spans = False
        self._all_claimed = True

    def start_turn(self) -> None:
        self._threads[None].history.start_turn()

    def request(self, node: Node, run: Run, at: int) -> Draft:
        thread = self._thread(run)
        system, prompt = _from_any_span(node, system_of), _from_any_span(node, prompt_of)
        turns = [system] if system else []
        if prompt is not None:
            turns += thread.history.news(prompt, system.text if system else "", run.name)
        answers = [answer for turn in turns for answer in turn.answers]
        for each in (node, *node.twins):
            complete_answers(each, answers)
        thread.calls.answer(answers, at)
        if answers and thread.unheard:
            self._uncaptured.add(thread.unheard)
        instructions = "\n".join(dict.fromkeys(it.text for it in turns if it.role == "system"))
        said = [it for it in turns if it.role in ("user", "assistant") and (it.text or it.media)]
        self._has_content |= bool(said)
        are_new = instructions != self._instructions.get(run.name, "")
        fields = {
            **_identity(node),
            "system": instructions if are_new else None,
            "messages": [_message(turn) for turn in said] if prompt and self._has_content else None,
        }
        self._instructions[run.name] = instructions
        if unread := [part for turn in turns for part in turn.unread]:
            fields.update(unread=unread, raw=_raw(node))
        return self._timeline.add(at, run.name, "model_request", fields)

    def response(self, node: Node, run: Run, at: int) -> None:
        thread, ending, reply = self._thread(run), ending_of(node), _from_any_span(node, reply_of)
        if not ending:
            thread.history.replied(reply)
        said = reply or Turn("assistant")
        fields = {
            **_identity(node),
            "content": said.text or None,
            "thinking": said.thinking or None,
            "media": said.media or None,
            **(_from_any_span(node, tokens_of) or said.usage),
            "stop_reason": _from_any_span(node, stop_reason_of),
            "duration_ms": duration_of(node),
            **ending,
            **self._leftovers.of(node),
        }
        if DROPPED in node.fields and not ending and not (reply and "output_tokens" in fields):
            said.unread.append("attributes that were dropped past OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT")
        if is_overwritten(node):
            said.unread.append("model calls that are lost without USE_OTEL_LITELLM_REQUEST_SPAN")
        if said.unread:
            fields.update(unread=said.unread, raw=_raw(node))
        draft = self._timeline.add(at, run.name, "model_response", fields)
        thread.responses[run.name] = draft
        thread.unheard = None if reply or ending else draft
        if not said.calls and fields["stop_reason"] in _STOPPED_FOR_TOOLS:
            self._uncaptured.add(draft)
        for call in said.calls:
            if call.name in NAMES.answer_tools:
                fields["content"] = as_text(call.input) or fields["content"]
        calls = [call for call in said.calls if call.name not in NAMES.answer_tools]
        thread.calls.replied(calls, said.answers, run.name, at)

    def use(self, node: Node, run: Run, at: int) -> None:
        tool = self._running[node] = read_tool_span(node)
        is_paused = ending_of(node).get("outcome") == "paused"
        self._has_tool_spans = True
        self._all_claimed &= self._thread(run).calls.claim(tool, run.name, is_paused=is_paused)
        tool.id = tool.id or node.span.span_id
        fields = {"tool_name": tool.name, "tool_call_id": tool.id, "input": tool.input}
        self._timeline.add(at, run.name, "tool_use", fields)

    def result(self, node: Node, run: Run, at: int) -> None:
        tool = self._running.pop(node)
        ending = _from_any_span(node, ending_of) or {}
        fields = {"tool_name": tool.name, "tool_call_id": tool.id, **result_fields(tool.answer)}
        if ending:
            fields.update(error=None, is_error=None, outcome=None)
        fields.update(ending, duration_ms=duration_of(node), **self._leftovers.of(node))
        self._timeline.add(at, run.name, "tool_result", fields)

    def final_answer(self, node: Node, run: Run) -> None:
        """The answer becomes the reply that gave it, and that reply's own words its thinking."""
        tool, thread = read_tool_span(node), self._thread(run)
        thread.calls.claim(tool, run.name)
        response = thread.responses.get(run.name)
        if response and (text := as_text(tool.answer.output)):
            fields = response.fields
            fields.update(thinking=fields["thinking"] or fields["content"], content=text)

    def finish(self, *, is_open: bool) -> None:
        for thread in self._threads.values():
            thread.calls.settle(
                has_spans=self._has_tool_spans, all_spans_claimed=self._all_claimed, is_open=is_open
            )
        for draft in () if self._has_tool_spans else self._uncaptured:
            draft.fields.setdefault("unread", []).append("tool calls that were not captured")

    def _thread(self, run: Run) -> _Thread:
        key = run if run.is_sub_agent else None
        if key not in self._threads:
            self._threads[key] = _Thread(AskedCalls(self._timeline))
        return self._threads[key]


def _from_any_span(node: Node, read: Callable[[Node], T]) -> T | None:
    """What the first of a call's spans has to tell."""
    for each in (node, *node.twins):
        if found := read(each):
            return found
    return None


def _identity(node: Node) -> Payload:
    model = _from_any_span(node, lambda it: identifier(it.fields, NAMES.model))
    return {"model": model, "request_id": node.span.span_id}


def _raw(node: Node) -> Payload:
    return {"attributes": node.span.attributes, "events": node.span.events}


def _message(turn: Turn) -> Payload:
    return {"role": turn.role, "content": turn.text or " ".join(f"[{it}]" for it in turn.media)}
