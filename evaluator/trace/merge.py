"""Which of the events that arrive for a session are new.

A duplicate has the same time and content, however its JSON is spelled. A source may rightly hold
the same event several times, and then each copy has a number. A longer transcript replaces
the end of a shorter one.

An event is known by the digest of what came, whatever was redacted from it. A redacted event keeps
that digest only in sealed form, so an event that arrives is looked for under both.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..jsontext import canonical
from .continuation import unchanged_start
from .events import Bundle, Event, Problem, Report
from .redaction import PLACEHOLDER
from .running_summary import RunningSummary, by_time

Seal = Callable[[int], int]


class Merged(NamedTuple):
    """`fresh` are the new events, by time. `dropped` are held ones that they replace."""

    fresh: list[Event]
    dropped: list[Event]
    is_changed: bool


def merge(
    summary: RunningSummary,
    items: Sequence[Event | Bundle],
    held: list[Event],
    report: Report,
    seal: Seal,
) -> Merged:
    """Add `items` to `summary`.

    `held` needs the events that `items` might repeat, each with its text or its digest. For a
    bundle that is all of them, in order and with their text.
    """
    lines = [item for item in items if type(item) is Event]
    fresh: list[Event] = []
    dropped: list[Event] = []
    declared = False
    for bundle in [item for item in items if type(item) is Bundle]:
        earlier = held + fresh
        if not (bundle.is_transcript and earlier):
            fresh += _unseen(bundle.events, earlier, seal) if earlier else bundle.events
            declared |= summary.declare(bundle.header)
            continue
        try:
            kept = unchanged_start(earlier, bundle)
        except ValueError as error:
            report(Problem(bundle.place, str(error)))
            continue
        if kept is not None:
            _keep_instant(bundle, earlier[-1].ts)
            dropped, held = held[kept:] + dropped, held[:kept]
            fresh = fresh[: kept - len(held)] + bundle.events[kept:]
            summary.restart(bundle.events[: len(held)])
            summary.declare(bundle.header)
    fresh += _unseen(lines, held + fresh, seal)
    fresh.sort(key=by_time)
    summary.add(fresh)
    return Merged(fresh, dropped, declared or bool(fresh))


def digest_of(event: Event) -> int:
    """A digest stands for the event's content. It costs a parse, so most events get none."""
    if event.digest is None:
        event.digest = _digest_of_text(event)
    return event.digest


def digests_of(event: Event, seal: Seal) -> tuple[int, int]:
    """The digests that an earlier copy can have: if it was stored whole, and if it was redacted."""
    raw = digest_of(event) if event.raw_digest is None else event.raw_digest
    return raw, seal(raw)


def without_exact_copies(events: list[Event], held: list[Event]) -> list[Event]:
    """A replay mostly has the very same text, which is far cheaper to compare than a digest."""
    known = {(it.ts, it.type, it.text, it.copy) for it in held}
    return [it for it in events if (it.ts, it.type, it.text, it.copy) not in known]


def _digest_of_text(event: Event) -> int:
    content = f"{event.type!a} {event.copy} {canonical(json.loads(event.text))}"
    digest = hashlib.blake2b(content.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big", signed=True)


def _unseen(events: list[Event], held: list[Event], seal: Seal) -> list[Event]:
    """Only events that share their time with another are parsed for a digest."""
    if held:
        events = without_exact_copies(events, held)
        arriving = {event.ts for event in events}
        held = [it for it in held if it.ts in arriving]
    times = [event.ts for event in events + held]
    if len(set(times)) == len(times):
        return events
    at_time = Counter(times)
    seen = {(it.ts, digest_of(it)) for it in held}
    # An export of a redacted session comes back with its placeholders.
    seen |= {(it.ts, _digest_of_text(it)) for it in held if PLACEHOLDER.search(it.text)}
    fresh = []
    for event in events:
        if at_time[event.ts] > 1:
            if (identity := (event.ts, digest_of(event))) in seen:
                continue
            if held and any((event.ts, digest) in seen for digest in digests_of(event, seal)):
                continue
            seen.add(identity)
        fresh.append(event)
    return fresh


def _keep_instant(transcript: Bundle, first_read: int) -> None:
    """A transcript with no times of its own stays at the instant of its first reading."""
    if transcript.events[0].ts == transcript.events[-1].ts:
        transcript.header = transcript.header._replace(started_at=first_read, ended_at=first_read)
        for event in transcript.events:
            event.ts = first_read
