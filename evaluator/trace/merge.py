"""Which of the events that arrive for a session are new.

A duplicate has the same time and content, however its JSON is spelled. A source may rightly hold
the same event several times, and then each copy has a number. A transcript may have no times, so
it is matched by position.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..jsontext import canonical
from .events import Bundle, Event, Problem
from .running_summary import RunningSummary, by_time


class Held(NamedTuple):
    """An event that the session has already."""

    ts: int
    type: str
    digest: int


def merge(
    summary: RunningSummary,
    items: Sequence[Event | Bundle],
    held: list[Held],
    report: Callable[[Problem], None],
) -> tuple[list[Event], bool]:
    """Add `items` to `summary`. Returns the new events by time, and whether anything changed.

    `held` needs the events that `items` might repeat; all of them, in order, for a transcript.
    """
    lines = [item for item in items if type(item) is Event]
    fresh: list[Event] = []
    declared = False
    for bundle in items if len(lines) < len(items) else ():
        if not isinstance(bundle, Bundle):
            continue
        try:
            events = _new_in(bundle, held)
        except ValueError as error:
            report(Problem(bundle.place, str(error)))
            continue
        if events or not held or not bundle.is_transcript:
            declared |= summary.declare(bundle.header)
        fresh += events
        if len(items) > 1:
            held = held + [Held(event.ts, event.type, digest_of(event)) for event in events]
    fresh += _unseen(lines, held)
    fresh.sort(key=by_time)
    summary.add(fresh)
    return fresh, declared or bool(fresh)


def digest_of(event: Event) -> int:
    """64 bits that stand for the event's content. They cost a parse, so most events have none."""
    if event.digest is None:
        content = f"{event.type!a} {event.copy} {canonical(json.loads(event.text))}"
        digest = hashlib.blake2b(content.encode(), digest_size=8).digest()
        event.digest = int.from_bytes(digest, "big", signed=True)
    return event.digest


def _new_in(bundle: Bundle, held: list[Held]) -> list[Event]:
    if not held:
        return bundle.events
    return _continuation(bundle, held) if bundle.is_transcript else _unseen(bundle.events, held)


def _unseen(events: list[Event], held: list[Held]) -> list[Event]:
    times = [event.ts for event in events] + [it.ts for it in held]
    if len(set(times)) == len(times):
        return events
    shared = {ts for ts, count in Counter(times).items() if count > 1}
    seen = {(it.ts, it.digest) for it in held}
    fresh = []
    for event in events:
        if event.ts in shared:
            if (identity := (event.ts, digest_of(event))) in seen:
                continue
            seen.add(identity)
        fresh.append(event)
    return fresh


def _continuation(transcript: Bundle, held: list[Held]) -> list[Event]:
    """What the transcript adds to an earlier, shorter reading of itself."""
    earlier = [it.digest for it in held if it.type != "agent_end"]
    *events, end = transcript.events
    if any(digest != digest_of(event) for digest, event in zip(earlier, events, strict=False)):
        raise ValueError(
            f"the id {transcript.session_id!r} already belongs to a different session; "
            "give each transcript its own id, or none"
        )
    if len(events) <= len(earlier):
        return []
    added = [*events[len(earlier) :], end]
    latest = max(it.ts for it in held)
    if events[0].ts == end.ts:  # It has no times, so it stays at the instant of its first reading.
        transcript.header = transcript.header._replace(started_at=latest, ended_at=latest)
        for event in added:
            event.ts = latest
    return added
