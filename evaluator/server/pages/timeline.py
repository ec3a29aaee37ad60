"""One page of a session's steps, as markup."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any, NamedTuple

from ...scoring.session import Session
from ...text import plural, shorten
from ...times import format_span
from ...trace.calls import ToolCall
from ...trace.failure import error_of
from ...trace.lifecycle import agent_of
from ...trace.payloads import ENVELOPE, amount, as_text, string
from ...wire import AgentEvent
from . import parts
from .markup import Markup, h
from .steps import Run, Step
from .values import Values, without_escapes

_MILLISECOND = timedelta(milliseconds=1)
_MAX_LINKS = 6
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


class Timeline:
    """`source` gives the address at which an event can be read whole."""

    def __init__(
        self, session: Session, steps: Sequence[Step], source: Callable[[int], str], sought: str
    ) -> None:
        self._session, self._steps, self._source = session, steps, source
        self._values = Values(sought)
        times = [time for step in steps for time in _times(step)]
        self._first, self._length = min(times), max(times) - min(times)

    def markup(self) -> Markup:
        return h.ol(self._nested(self._steps, 0), class_="timeline", id="steps")

    def _nested(self, steps: Sequence[Step], depth: int) -> Iterator[Any]:
        for runs, group in groupby(steps, lambda step: step.path[depth : depth + 1]):
            within = list(group)
            yield self._run(runs[0], within, depth) if runs else map(self._step, within)

    def _run(self, run: Run, steps: list[Step], depth: int) -> Markup:
        took = _took((run.end.ts - run.start.ts) / _MILLISECOND) if run.end else None
        continued = None if steps[0].event is run.start else "continued"
        notes = ["sub-agent", plural(run.steps, "step"), took, continued]
        head = h.span(
            h.b(shorten(run.agent, 200)),
            h.span(" · ".join(filter(None, notes)), class_="faint"),
            run.failures > 0 and h.span(plural(run.failures, "error"), class_="badge bad"),
            h.span(self._bar(run.start.ts, (run.end or run.start).ts), class_="when"),
            class_="head",
        )
        inner = h.ol(self._nested(steps, depth + 1))
        fold = h.details(h.summary(head), inner, open=True)
        return h.li(fold, class_="agent run", id=f"r{run.start.id}")

    def _step(self, step: Step) -> Markup:
        event, root = step.event, self._session.agent_id
        agent = agent_of(event, root)
        if step.call:
            shown = self._call(step, step.call)
        elif step.turn or event.event_type == "model_response":
            shown = self._message(step)
        else:
            shown = self._event(step, agent)
        is_named = agent == (step.path[-1].agent if step.path else root)
        start, end = _times(step)
        offset = _took((start - self._session.request.started_at) / _MILLISECOND)
        links = (
            h.a(f"#{it.id}", href=self._source(it.id), title=f"Every field of this {it.event_type}")
            for it in _events(step)[-_MAX_LINKS:]
        )
        head = h.div(
            (h.span(id=f"e{it.id}", class_="anchor") for it in step.owned[1:]),
            h.b(shorten(shown.title, 200)),
            not is_named and h.span(shorten(agent, 40), class_="badge"),
            h.span(" · ".join(shorten(it, 200) for it in shown.notes if it), class_="faint"),
            h.span(
                h.span(links, offset and h.span(f"+{offset}"), class_="stamp"),
                self._bar(start, end),
                class_="when",
            ),
            class_="head",
        )
        name = f"e{step.owned[0].id}" if step.owned else None
        return h.li(head, shown.body, id=name, class_=shown.style + " bad" * step.failed)

    def _bar(self, start: datetime, end: datetime) -> Markup | None:
        """On a scale from the page's first moment to its last."""
        if self._length < _MILLISECOND:
            return None
        left, right = (min(max((it - self._first) / self._length, 0), 1) for it in (start, end))
        width = max(right - left, 0.02)
        filled = h.rect(x=f"{min(left, 1 - width):.1%}", width=f"{width:.1%}", height="100%")
        return h.svg(filled, class_="span", aria_hidden="true")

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
            _took(call.duration_ms),
            _cost(result) if result.event_type == "tool_result" else None,
        ]
        is_odd = not step.failed and (is_stray or not call.ok)
        body = h.dl(listed), self._fields(step, _CALL_FIELDS)
        return Shown("tool warn" if is_odd else "tool", call.name or "Tool", notes, body)

    def _message(self, step: Step) -> Shown:
        turn, model, payload = step.turn, step.model, step.event.payload
        role, source, values = (
            turn.role if turn else "assistant",
            self._source(step.event.id),
            self._values,
        )
        notes: list[str | None] = []
        if model:
            used = ((model.tokens.get(f"{way}put_tokens"), way) for way in ("in", "out"))
            tokens = ", ".join(f"{count:,} {way}" for count, way in used if count is not None)
            stop = string(payload, "stop_reason")
            notes = [model.model, _took(model.duration_ms), tokens and f"tokens {tokens}", stop]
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
        took = _took(amount(payload, "duration_ms"))
        return Shown("agent" if kind in titles else "minor", title, [*notes, took], body)

    def _error(self, step: Step) -> Markup | None:
        if not step.failed:
            return None
        error = error_of(step.event.event_type, step.event.payload)
        return h.div(self._values.block(error, self._source(step.event.id)), class_="error")

    def _fields(self, step: Step, shown: frozenset[str]) -> Markup | None:
        """What else was recorded. Where two events have a field, the later one's is shown."""
        rest = {name: it for event in step.owned for name, it in event.payload.items()}
        if not (rest := {name: it for name, it in rest.items() if name not in shown}):
            return None
        source = self._source(step.owned[-1].id)
        return self._values.block(rest, source, shorten(", ".join(rest), 80) or "Fields")


def _events(step: Step) -> list[AgentEvent]:
    if step.call and not step.owned and step.call.result not in (None, step.event):
        return [step.event, step.call.result or step.event]
    return list(step.owned) or [step.event]


def _times(step: Step) -> tuple[datetime, datetime]:
    """When it began and ended. A stated duration is believed over the events' own times."""
    event = step.event
    if step.call:
        start = (step.call.earlier or (event,))[-1].ts
        return start, _moved(start, step.call.duration_ms)
    if step.model and step.model.request:
        return step.model.request.ts, _moved(step.model.request.ts, step.model.duration_ms)
    took = amount(event.payload, "duration_ms") or 0
    if event.event_type == "span":  # Any other event with a duration is the end of something.
        return event.ts, _moved(event.ts, took)
    return _moved(event.ts, -took), event.ts


def _moved(time: datetime, milliseconds: float | None) -> datetime:
    try:
        return time + (milliseconds or 0) * _MILLISECOND
    except OverflowError:
        return time


def _cost(event: AgentEvent) -> str | None:
    return None if (cost := amount(event.payload, "cost_usd")) is None else parts.dollars(cost)


def _took(milliseconds: float | None) -> str | None:
    """Sources with no clock put their events a microsecond apart."""
    return format_span(milliseconds * 1000) if milliseconds and milliseconds >= 0.5 else None
