"""A session's events as a readable timeline."""

import json
from collections.abc import Iterator
from typing import Any

from ...text import shorten
from ...times import format_span, to_micros
from ...trace.calls import ToolCall, tool_calls_of
from ...trace.conversation import Message, messages_of, turns_of
from ...trace.events import Header
from ...trace.failure import error_of
from ...trace.lifecycle import agent_of
from ...trace.one_line import summary_of
from ...trace.payloads import ENVELOPE, amount, as_text, string
from ...wire import AgentEvent
from .markup import Markup, h

_MAX_CHARS = 6000
_FOLD_CHARS = 600
_MAX_DEPTH = 3

Shown = tuple[str, str, list[str | None], Any]  # A step's style, title, notes and body.


def timeline(header: Header, events: list[AgentEvent], count: int, *, continued: bool) -> Markup:
    """The first `count` events. The rest are only searched for the results of their calls.

    A tool's result is shown with its call, and a message once however often it was resent.
    """
    root = header.agent_id
    turns = turns_of(events, root)
    paired = tool_calls_of(events, root)[0]
    calls = {call.use.id: call for call in paired if call.use.event_type == "tool_use"}
    answers = {call.result.id for call in calls.values() if call.result}
    said: dict[int, list[Message]] = {}
    for message in messages_of(turns):
        said.setdefault(message.event.id, []).append(message)
    answered = _answered_requests(events, root)

    depths, steps = {root: 0}, []
    for event in events[:count]:
        agent = agent_of(event, root)
        if agent not in depths:
            parent = string(event.payload, "parent_id") or root
            depths[agent] = min(depths.get(parent, 0) + 1, _MAX_DEPTH)
        if event.id in answers or (event.id in answered and event.id not in said):
            continue
        call = calls.get(event.id)
        shown = _call(call) if call else _event(event, agent, said.get(event.id))
        steps.append(_step(header, event, agent, depths[agent], shown))
    return h.ol(steps, class_="timeline")


def _step(header: Header, event: AgentEvent, agent: str, depth: int, shown: Shown) -> Markup:
    kind, title, notes, body = shown
    offset = to_micros(event.ts) - header.started_at
    names_agent = agent != header.agent_id and not event.event_type.startswith("agent_")
    head = h.div(
        h.b(title),
        names_agent and h.span(agent, class_="badge"),
        h.span(" · ".join(filter(None, notes)), class_="faint"),
        h.span(offset > 0 and f"+{format_span(offset)} · ", f"#{event.id}", class_="stamp"),
        class_="head",
    )
    return h.li(head, body, id=f"e{event.id}", class_=f"{kind} depth{depth}")


def _answered_requests(events: list[AgentEvent], root: str) -> set[int]:
    """One of these that says nothing new needs no step of its own."""
    waiting, answered = {}, set()
    for event in events:
        agent = agent_of(event, root)
        if event.event_type == "model_request":
            waiting[agent] = event.id
        elif event.event_type == "model_response" and agent in waiting:
            answered.add(waiting.pop(agent))
    return answered


def _call(call: ToolCall) -> Shown:
    sections = [("Input", call.input), ("Output", call.output), ("Error", call.error)]
    body = h.dl(
        (
            (h.dt(name), h.dd(_block(it), class_=name.lower()))
            for name, it in sections
            if it is not None
        ),
        id=call.result and f"e{call.result.id}",
    )
    if call.result is None:
        return "tool warn", call.name or "Tool", ["tool call", "no result"], body
    took = amount(call.result.payload, "duration_ms")
    span = (call.result.ts - call.use.ts).total_seconds() * 1e6 if took is None else took * 1000
    notes = ["tool call", format_span(span) if span > 0 else None]
    return "tool" if call.ok else "tool bad", call.name or "Tool", notes, body


def _event(event: AgentEvent, agent: str, messages: list[Message] | None) -> Shown:
    kind, payload = event.event_type, event.payload
    failed = " bad" if error_of(kind, payload) is not None else ""
    if messages and not failed:
        role = messages[-1].role
        counts = [(amount(payload, f"{way}put_tokens"), way) for way in ("in", "out")]
        tokens = ", ".join(f"{count:,.0f} {way}" for count, way in counts if count is not None)
        notes = [
            string(payload, "model") if role == "assistant" else None,
            tokens and f"tokens {tokens}",
        ]
        return role, role.capitalize(), notes, list(_speech(messages))
    if kind == "agent_start":
        return (
            "agent",
            f"{agent} started",
            [],
            [_prose(string(payload, "goal")), _rest(payload, "goal", "parent_id")],
        )
    if kind == "agent_end":
        body = [_prose(string(payload, "summary")), _rest(payload, "summary", "outcome")]
        return f"agent{failed}", f"{agent} ended", [string(payload, "outcome")], body
    summary = summary_of(kind, payload)
    title = kind.replace("_", " ").capitalize()
    return f"minor{failed}", title, [summary if summary != kind else None], _rest(payload)


def _speech(messages: list[Message]) -> Iterator[Any]:
    for message in messages:
        if message.role == "system":
            yield h.details(h.summary("System prompt"), _prose(message.text))
        else:
            yield message.role != messages[-1].role and h.span(message.role, class_="faint")
            yield _prose(message.text)


def _prose(text: str | None) -> Markup | None:
    return h.p(_clipped(text), class_="prose") if text else None


def _rest(payload: dict[str, Any], *shown: str) -> Markup | None:
    rest = {name: it for name, it in payload.items() if it and name not in (*ENVELOPE, *shown)}
    return h.details(h.summary("Fields"), h.pre(_clipped(_pretty(rest)))) if rest else None


def _block(value: Any) -> Markup:
    text = as_text(value)
    if len(text) <= _FOLD_CHARS:
        return h.pre(text)
    return h.details(h.summary(shorten(text, 160)), h.pre(_clipped(_pretty(value))))


def _pretty(value: Any) -> str:
    text = as_text(value)
    if isinstance(value, str) or len(text) > _MAX_CHARS:
        return text
    return json.dumps(value, ensure_ascii=False, indent=2)


def _clipped(text: str) -> Any:
    if len(text) <= _MAX_CHARS:
        return text
    note = f" … {len(text) - _MAX_CHARS:,} more characters are in the export."
    return text[:_MAX_CHARS], h.span(note, class_="faint")
