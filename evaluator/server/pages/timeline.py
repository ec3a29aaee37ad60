"""One page of a session's steps, nested by sub-agent and placed in time."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from ...scoring.session import Session
from ...text import plural, shorten
from ...trace.fields import amount
from ...trace.lifecycle import agent_of
from ...wire import AgentEvent
from .markup import Markup, h
from .step_content import Contents, duration
from .steps import Run, Step

_MILLISECOND = timedelta(milliseconds=1)
_MAX_LINKS = 6


class Timeline:
    """`source` gives the address at which an event can be read whole."""

    def __init__(
        self, session: Session, steps: Sequence[Step], source: Callable[[int], str], sought: str
    ) -> None:
        self._session, self._steps, self._source = session, steps, source
        self._contents = Contents(source, sought)
        times = [time for step in steps for time in _times(step)]
        self._first, self._length = min(times), max(times) - min(times)

    def markup(self) -> Markup:
        return h.ol(self._nested(self._steps, 0), class_="timeline", id="steps")

    def _nested(self, steps: Sequence[Step], depth: int) -> Iterator[Any]:
        for runs, group in groupby(steps, lambda step: step.path[depth : depth + 1]):
            within = list(group)
            yield self._run(runs[0], within, depth) if runs else map(self._step, within)

    def _run(self, run: Run, steps: list[Step], depth: int) -> Markup:
        took = duration((run.end.ts - run.start.ts) / _MILLISECOND) if run.end else None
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
        shown = self._contents.of(step, agent)
        is_named = agent == (step.path[-1].agent if step.path else root)
        start, end = _times(step)
        offset = duration((start - self._session.request.started_at) / _MILLISECOND)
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
        """The scale runs from the page's first moment to its last."""
        if self._length < _MILLISECOND:
            return None
        left, right = (min(max((it - self._first) / self._length, 0), 1) for it in (start, end))
        width = max(right - left, 0.02)
        filled = h.rect(x=f"{min(left, 1 - width):.1%}", width=f"{width:.1%}", height="100%")
        return h.svg(filled, class_="span", aria_hidden="true")


def _events(step: Step) -> list[AgentEvent]:
    if step.call and not step.owned and step.call.result not in (None, step.event):
        return [step.event, step.call.result or step.event]
    return list(step.owned) or [step.event]


def _times(step: Step) -> tuple[datetime, datetime]:
    """Find when it began and ended. A stated duration is believed over the events' own times."""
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
