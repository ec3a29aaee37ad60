"""A session's trace: what it lacks, a search within it, and one page of its steps."""

from collections.abc import Iterator

from ...db import Transaction
from ...scoring.session import Session
from ...store.sessions import Snapshot
from ...text import folded, listing, plural
from ..context import Context, Fields
from . import parts
from .markup import Markup, h, join, url
from .timeline import Timeline
from .whole_session import Reading, is_readable, reading

STEPS_PER_PAGE = 200
WITH_SCORES, WITHOUT_SCORES = "/session", "/session/trace"
_MAX_SOUGHT_CHARS = 200


def trace_view(context: Context, tx: Transaction, stored: Snapshot, path: str) -> Markup:
    """Its links lead to `path`. Within any other page, it shows the first steps."""
    if not context.caller.can_read_events:
        return parts.empty("The trace is hidden", "Sign in with a key that has events:read.")
    if not stored.event_count:
        return parts.empty("No events", "Events sent with this session's id will appear here.")
    if not is_readable(tx, stored):
        return parts.empty("The trace is too large to show", "GET /v1/events lists it in pages.")
    query = context.query if context.request.path == path else Fields("")
    with reading(tx, stored) as read:
        return join(_gaps(read.session), _page(read, query, path))


def _page(read: Reading, query: Fields, path: str) -> Iterator[Markup | None]:
    session_id = read.session.session_id
    sought = query.one("find").strip()[:_MAX_SOUGHT_CHARS]
    only = "errors" if query.choice("show", "all", "errors") == "errors" else None
    failures = [step for step in read.steps if step.failed]
    steps = failures if only else read.steps
    if words := folded(sought):
        steps = [step for step in steps if step.mentions(words)]
    last = max(len(steps) - 1, 0) // STEPS_PER_PAGE + 1
    number = query.number("page", 1, last)
    if query.one("event"):
        wanted = query.number("event", 1)
        places = (at for at, step in enumerate(steps) for it in step.owned if it.id == wanted)
        if (place := next(places, None)) is None:
            yield h.p(f"Event #{wanted} is not in this trace.", class_="notice")
        else:
            number = place // STEPS_PER_PAGE + 1
    start = (number - 1) * STEPS_PER_PAGE
    shown = steps[start : start + STEPS_PER_PAGE]

    def here(find: str = sought, **more: str | int | None) -> str:
        """On a narrow screen, the trace starts far down the page."""
        return url(path, id=session_id, find=find, **more) + "#trace"

    def link(to: int) -> str | None:
        return here(show=only, page=to) if 1 <= to <= last and to != number else None

    def source(event: int) -> str:
        hidden = "hidden" if path == WITHOUT_SCORES else None
        return url("/session/event", id=session_id, event=event, scores=hidden)

    pager = parts.pager(
        ("First", link(1)),
        ("Earlier", link(number - 1)),
        ("Later", link(number + 1)),
        ("Last", link(last)),
        note=f"Steps {start + 1:,} to {start + len(shown):,} of {len(steps):,}",
    )
    views = (("All", len(read.steps), None), ("Errors", len(failures), "errors"))
    tabs = (
        h.a(f"{name} {count:,}", href=here(find="", show=it), aria_current=it == only and "true")
        for name, count, it in views
    )
    tools = h.form(
        h.nav(tabs, class_="tabs", aria_label="Steps to show"),
        h.input(type="hidden", name="id", value=session_id),
        only and h.input(type="hidden", name="show", value=only),
        h.input(
            type="search",
            name="find",
            value=sought,
            placeholder="Find in this trace",
            aria_label="Find in this trace",
            maxlength=_MAX_SOUGHT_CHARS,
        ),
        action=f"{path}#trace",
        role="search",
    )
    found = sought and h.p(f"Found in {plural(len(steps), 'step')}.", class_="faint")
    yield h.section(
        h.div(h.h2("Trace"), tools, class_="tools"),
        found or (not steps and h.p("No step failed.", class_="faint")),
        pager,
        Timeline(read.session, shown, source, sought).markup() if shown else None,
        pager,
        class_="card",
        id="trace",
    )


def _gaps(session: Session) -> Iterator[Markup]:
    """Say what the trace cannot show, and the scorers could not see."""
    if session.unread:
        advice = "Scorers that need these parts give no score"
        yield h.p(f"Not understood: {listing(session.unread)}. {advice}.", class_="notice bad")
    has_calls = any(event.event_type == "model_response" for event in session.events)
    if has_calls and not any(turn.text or turn.calls for _, _, turn in session.turns):
        yield h.p(
            "No messages were recorded, so scorers that need text or arguments do not apply. "
            "Switch on content capture in the agent's instrumentation. For most, set ",
            h.code("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"),
            "; docs/connecting.md has the setting for each framework.",
            class_="notice",
        )
