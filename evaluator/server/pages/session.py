"""One session's page: its trace beside its evaluation."""

from collections.abc import Iterator

from ...db import Transaction
from ...store import events, sessions
from ...store.sessions import Snapshot
from ...text import listing, plural
from ...times import format_span, format_time
from ...trace.conversation import turns_of, unread_in
from ...web.messages import Response
from ...wire import AgentEvent
from .. import api
from ..context import Context
from . import layout, parts
from .markup import Markup, h, join, url
from .panel import panel
from .timeline import timeline

EVENTS_PER_PAGE = 250


def page(context: Context) -> Response:
    session_id = context.query.one("id")
    can_read = "events:read" in context.caller.permissions
    with context.db.read() as tx:
        session = sessions.find(tx, context.org, session_id)
        evaluation = panel(context, tx, session)
        if can_read:
            shown = trace(context, tx, session)
        else:
            shown = parts.empty("The trace is hidden", "Sign in with a key that has events:read.")
    _, agent_id, environment, started_at, ended_at = session.header
    length = (
        "not ended"
        if ended_at is None
        else ended_at > started_at and format_span(ended_at - started_at)
    )
    facts = (
        h.a(agent_id, href=url("/", agent=agent_id)),
        h.a(environment, href=url("/", env=environment)),
        join(parts.moment(format_time(started_at), seconds=True), " UTC"),
        length,
        plural(session.event_count, "event"),
    )
    heading = h.div(
        h.div(
            h.h1(session_id, class_="id"), h.ul((h.li(it) for it in facts if it), class_="facts")
        ),
        can_read and h.a("Export", href=url("/session/export", id=session_id), class_="button"),
        class_="heading",
    )
    source = url("/session/panel", id=session_id)
    aside = h.aside(evaluation, id="panel", class_="card", data_source=source, aria_live="polite")
    body = h.div(aside, h.div(shown, class_="trace"), class_="split")
    return layout.page(context, "/", session_id, heading, body, live=True)


def panel_alone(context: Context) -> Response:
    with context.db.read() as tx:
        session = sessions.find(tx, context.org, context.query.one("id"))
        return layout.html_response(panel(context, tx, session))


def export(context: Context) -> Response:
    return api.export(context, context.query.one("id"))


def evaluate(context: Context) -> Response:
    session_id = context.query.one("id")
    api.request_evaluation(context, session_id)
    return layout.redirect(url("/session", id=session_id))


def trace(context: Context, tx: Transaction, session: Snapshot) -> Markup:
    """What happened in the session, with nothing about scores. Any page may show it."""
    if not session.event_count:
        return parts.empty("No events", "Events sent with this session's id will appear here.")
    last = (session.event_count - 1) // EVENTS_PER_PAGE + 1
    number = context.query.number("page", 1, last)
    if context.query.one("event"):
        before = events.position(tx, session.key, context.query.number("event", 1))
        number = before // EVENTS_PER_PAGE + 1
    start = (number - 1) * EVENTS_PER_PAGE
    loaded = events.timeline(tx, session.key, start, 2 * EVENTS_PER_PAGE)
    gaps = _gaps(session, loaded)
    steps = timeline(session.header, loaded, EVENTS_PER_PAGE, continued=start > 0)
    end = min(start + EVENTS_PER_PAGE, session.event_count)

    def link(to: int) -> str | None:
        exists = 1 <= to <= last and to != number
        return url("/session", id=session.header.session_id, page=to) if exists else None

    pager = parts.pager(
        ("First", link(1)),
        ("Earlier", link(number - 1)),
        ("Later", link(number + 1)),
        ("Last", link(last)),
        note=f"Events {start + 1:,} to {end:,} of {session.event_count:,}",
    )
    return join(gaps, pager, parts.card("Trace", steps), pager)


def _gaps(session: Snapshot, loaded: list[AgentEvent]) -> Iterator[Markup]:
    """What the trace cannot show, and the scorers could not see."""
    turns = turns_of(loaded, session.header.agent_id)
    if unread := unread_in(loaded, turns):
        advice = "Scorers that need these parts give no score"
        yield h.p(f"Not understood: {listing(unread)}. {advice}.", class_="notice bad")
    has_calls = any(event.event_type == "model_response" for event in loaded)
    if has_calls and not any(turn.text or turn.calls for _, _, turn in turns):
        yield h.p(
            "No messages were recorded, so scorers that need text or arguments do not apply. "
            "Switch on content capture in the agent's instrumentation. For most, set ",
            h.code("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"),
            "; docs/connecting.md has the setting for each framework.",
            class_="notice",
        )
