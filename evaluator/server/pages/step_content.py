"""What one step of a trace says: its title, notes and body."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ...text import plural, shorten
from ...times import format_span
from ...trace.calls import ToolCall
from ...trace.failure import error_of
from ...trace.fields import ENVELOPE, amount, as_text, string
from ...wire import AgentEvent
from . import parts
from .markup import Markup, h
from .steps import Step
from .values import Values, without_escapes

# These are shown in a step's own way, or only say which events belong together.
_TOLD = ENVELOPE | {"error", "duration_ms", "cost_usd"}
_CALL_FIELDS = _TOLD | {"tool_name", "tool_call_id", "input", "output"}
_MESSAGE_FIELDS = _TOLD | {
    *("messages", "repeated_messages", "system", "content", "thinking", "tool_calls", "role"),
    *("model", "request_id", "input_tokens", "output_tokens", "stop_reason"),
}
_WORDS = ("goal", "summary", "message", "reason")


class Shown(NamedTuple):
    style: str
    title: str
    notes: list[str | None]
    body: Any


class Contents:
    """`source` gives the address at which an event can be read whole."""

    def __init__(self, source: Callable[[int], str], sought: str) -> None:
        self._source, self._values = source, Values(sought)

    def of(self, step: Step, agent: str) -> Shown:
        if step.call:
            return self._call(step, step.call)
        if step.turn or step.event.event_type == "model_response":
            return self._message(step)
        return self._event(step, agent)

    def _call(self, step: Step, call: ToolCall) -> Shown:
        result = call.result or call.use
        output = None if call.error and call.error == as_text(call.output) else call.output
        sections = (
            ("Input", call.input, call.use),
            ("Output", output, result),
            ("Error", call.error, result),
        )
        listed = (
            (h.dt(name), h.dd(self._values.block(it, self._source(event.id)), class_=name.lower()))
            for name, it, event in sections
            if it is not None
        )
        is_stray = call.use.event_type == "tool_result"
        notes = [
            "a result with no call" if is_stray else "tool call",
            "resumed" if call.earlier else None,
            call.interrupted if call.result else "no result",
            duration(call.duration_ms),
            _cost(result) if result.event_type == "tool_result" else None,
        ]
        is_odd = not step.failed and (is_stray or not call.ok)
        body = h.dl(listed), self._fields(step, _CALL_FIELDS)
        return Shown("tool warn" if is_odd else "tool", call.name or "Tool", notes, body)

    def _message(self, step: Step) -> Shown:
        turn, model, payload = step.turn, step.model, step.event.payload
        role = turn.role if turn else "assistant"
        source, values = self._source(step.event.id), self._values
        notes: list[str | None] = []
        if model:
            used = ((model.tokens.get(f"{way}put_tokens"), way) for way in ("in", "out"))
            tokens = ", ".join(f"{count:,} {way}" for count, way in used if count is not None)
            stop = string(payload, "stop_reason")
            notes = [model.model, duration(model.duration_ms), tokens and f"tokens {tokens}", stop]
            notes += [_cost(step.event), None if turn else "no text"]
        thinking = (turn and turn.thinking) or (string(payload, "thinking") if model else None)
        body = [values.prose(thinking, source, "Thinking")]
        if turn:
            label = f"Prompt, {plural(len(turn.text), 'character')}" if role == "system" else ""
            body.append(values.prose(turn.text, source, label))
            others = [(kind, "badge") for kind in turn.media]
            others += [(f"Not understood: {part}", "badge bad") for part in turn.unread]
            links = [h.a(shorten(it, 120), href=source, class_=style) for it, style in others[:20]]
            body.append(h.p(links, class_="parts") if links else None)
        body += [self._error(step), self._fields(step, _MESSAGE_FIELDS)]
        return Shown("other" if role == "tool" else role, role.capitalize(), notes, body)

    def _event(self, step: Step, agent: str) -> Shown:
        kind, payload = step.event.event_type, step.event.payload
        subjects = ("name", "hook_name", "model", "error_type", "outcome")
        told = [name for name in (*subjects, *_WORDS) if string(payload, name)]
        notes = [without_escapes(payload[name][:1000]) for name in subjects if name in told]
        source = self._source(step.event.id)
        body = [self._values.prose(payload[name], source) for name in _WORDS if name in told]
        body += [
            self._error(step) if payload.get("error") else None,
            self._fields(step, ENVELOPE | {*told, "parent_id", "duration_ms", "error"}),
        ]
        titles = {"agent_start": f"{agent} started", "agent_end": f"{agent} ended"}
        title = titles.get(kind) or kind.replace("_", " ").capitalize()
        took = duration(amount(payload, "duration_ms"))
        return Shown("agent" if kind in titles else "minor", title, [*notes, took], body)

    def _error(self, step: Step) -> Markup | None:
        if not step.failed:
            return None
        error = error_of(step.event.event_type, step.event.payload)
        return h.div(self._values.block(error, self._source(step.event.id)), class_="error")

    def _fields(self, step: Step, shown: frozenset[str]) -> Markup | None:
        """Show what else was recorded. Where two events have a field, the later one's is shown."""
        rest = {name: it for event in step.owned for name, it in event.payload.items()}
        if not (rest := {name: it for name, it in rest.items() if name not in shown}):
            return None
        source = self._source(step.owned[-1].id)
        return self._values.block(rest, source, shorten(", ".join(rest), 80) or "Fields")


def _cost(event: AgentEvent) -> str | None:
    return None if (cost := amount(event.payload, "cost_usd")) is None else parts.dollars(cost)


def duration(milliseconds: float | None) -> str | None:
    """Sources with no clock put their events a microsecond apart."""
    return format_span(milliseconds * 1000) if milliseconds and milliseconds >= 0.5 else None
