"""Which of the events that arrive for a session are new.

A duplicate has the same time and content, however its JSON is spelled. An export may rightly
hold the same event twice. A transcript may have no times, so it is matched by position.
"""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

from ..jsontext import canonical
from .events import Bundle, Event, Item, Problem
from .running_summary import RunningSummary, by_time

Held = tuple[int, str, str]  # The ts, type and payload text of an event that is already held.


def merge(
    summary: RunningSummary,
    items: Sequence[Item],
    held: list[Held],
    report: Callable[[Problem], None],
) -> tuple[list[Event], bool]:
    """Add `items` to `summary`. Returns the new events by time, and whether anything changed.

    `held` needs the events that share a time with one of `items`; all of them for a bundle.
    """
    lines = [item for item in items if type(item) is Event]
    fresh: list[Event] = []
    declared = False
    if len(lines) < len(items):
        for bundle in (item for item in items if type(item) is Bundle):
            try:
                events = _continuation(bundle, held) if bundle.is_transcript else None
            except ValueError as error:
                report(Problem(bundle.place, str(error)))
                continue
            if events is None:
                events = _unseen(bundle.events, held, repeats=True) if held else bundle.events
            if events or not held or not bundle.is_transcript:
                declared |= summary.declare(bundle.header)
            fresh += events
            held = held + [(event.ts, event.type, event.text) for event in events]
    fresh += _unseen(lines, held, repeats=False)
    fresh.sort(key=by_time)
    summary.add(fresh)
    return fresh, declared or bool(fresh)


def _content(text: str) -> str:
    return canonical(json.loads(text))


def _unseen(events: list[Event], held: list[Held], *, repeats: bool) -> list[Event]:
    times = [event.ts for event in events] + [ts for ts, _, _ in held]
    if len(set(times)) == len(times):
        return events
    shared = {ts for ts, count in Counter(times).items() if count > 1}
    content = cache(_content)
    seen = Counter((ts, kind, content(text)) for ts, kind, text in held if ts in shared)
    fresh = []
    for event in events:
        if event.ts in shared:
            identity = (event.ts, event.type, content(event.text))
            if seen[identity]:
                seen[identity] -= repeats
                continue
            seen[identity] = not repeats
        fresh.append(event)
    return fresh


def _continuation(transcript: Bundle, held: list[Held]) -> list[Event]:
    """What the transcript adds to an earlier, shorter reading of itself."""
    if not held:
        return transcript.events
    earlier = [text for _, kind, text in held if kind != "agent_end"]
    *events, end = transcript.events
    for text, event in zip(earlier, events, strict=False):
        if text != event.text and _content(text) != _content(event.text):
            raise ValueError(
                f"the id {transcript.session_id!r} already belongs to a different session; "
                "give each transcript its own id, or none"
            )
    if len(events) <= len(earlier):
        return []
    added = [*events[len(earlier) :], end]
    latest = max(ts for ts, _, _ in held)
    if events[0].ts == end.ts:  # No times of its own: stay at the instant of the first reading.
        transcript.header = transcript.header._replace(started_at=latest, ended_at=latest)
        for event in added:
            event.ts = latest
    return added
