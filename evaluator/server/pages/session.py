"""One session's page: its trace beside its evaluation."""

import hashlib
from collections.abc import Iterator
from typing import Any

from ...db import Transaction
from ...dispatch import health
from ...store import metadata, sessions
from ...store.filters import Filter
from ...store.reports.usage import UsageTotals, usage
from ...store.sessions import Snapshot
from ...text import plural
from ...times import format_span, format_time
from ...web.messages import Response, json_response
from .. import api
from ..context import Context
from . import layout, parts
from .evaluation_panel import panel
from .label_control import label_control
from .markup import Markup, h, join, url
from .trace_view import WITH_SCORES, WITHOUT_SCORES, trace_view

_MOST_METADATA_UNFOLDED = 8


def page(context: Context) -> Response:
    session_id = context.query.one("id")
    can_read = context.caller.can_read_events
    with context.db.read() as tx:
        session = sessions.find(tx, context.org, session_id)
        evaluation = panel(context, tx, session)
        watched = {
            "data_source": url("/session/state", id=session_id),
            "data_state": _state(tx, session, evaluation),
        }
        aside = h.aside(
            h.section(evaluation, id="panel", class_="card", aria_live="polite", **watched),
            h.div(label_control(context, tx, session), id="labelling", data_keep=True),
            can_read and _metadata(tx, session),
            id="beside",
        )
        facts = _facts(context, tx, session)
        shown = h.div(trace_view(context, tx, session, WITH_SCORES), class_="trace")
    heading = h.div(
        h.div(h.h1(session_id, class_="id"), facts),
        can_read and h.a("Export", href=url("/session/export", id=session_id), class_="button"),
        class_="heading",
        id="title",
    )
    body = h.div(aside, shown, class_="split", id="session")
    return layout.page(context, "/", session_id, heading, body, live=True)


def trace(context: Context, tx: Transaction, session: Snapshot) -> Markup:
    """Show what happened in the session, with nothing about scores. Any page may show it."""
    shown = trace_view(context, tx, session, WITHOUT_SCORES)
    return h.div(_facts(context, tx, session), shown, class_="trace")


def trace_alone(context: Context) -> Response:
    session_id = context.query.one("id")
    with context.db.read() as tx:
        shown = trace(context, tx, sessions.find(tx, context.org, session_id))
    return layout.page(context, "/", session_id, h.h1(session_id, class_="id"), shown)


def state(context: Context) -> Response:
    """An open page asks for this, and loads itself again when it differs from its own."""
    with context.db.read() as tx:
        session = sessions.find(tx, context.org, context.query.one("id"))
        return json_response({"state": _state(tx, session, panel(context, tx, session))})


def export(context: Context) -> Response:
    return api.export(context, context.query.one("id"))


def evaluate(context: Context) -> Response:
    session_id = context.query.one("id")
    api.request_evaluation(context, session_id)
    return layout.redirect(url("/session", id=session_id))


def _state(tx: Transaction, session: Snapshot, evaluation: Markup) -> str:
    shown = (session, evaluation, health.why_stalled(tx, session.org))
    return hashlib.sha256(ascii(shown).encode()).hexdigest()[:16]


def _facts(context: Context, tx: Transaction, session: Snapshot) -> Markup:
    _, agent_id, environment, started_at, ended_at = session.header
    length = (
        "not ended"
        if ended_at is None
        else ended_at > started_at and format_span(ended_at - started_at)
    )
    return parts.facts(
        h.a(agent_id, href=url("/", agent=agent_id)),
        h.a(environment, href=url("/", env=environment)),
        join(parts.moment(format_time(started_at), seconds=True), " UTC"),
        length,
        plural(session.event_count, "event"),
        *(_spent(context, tx, session) if context.caller.can_read_events else ()),
    )


def _spent(context: Context, tx: Transaction, session: Snapshot) -> Iterator[Any]:
    """The figures come from the report behind the Metrics page, so the two always agree."""
    found = usage(tx, Filter(session.org, [session.header.session_id]), context.prices)
    if not found:
        return
    models, tools, total = found.of("model"), found.of("tool"), UsageTotals()
    total.add(models)
    total.add(tools)
    yield models.count and plural(models.count, "model call")
    yield tools.count and plural(tools.count, "tool call")
    used = {
        "in": models.input_tokens,
        "cached": models.cache_read_tokens,
        "out": models.output_tokens,
    }
    tokens = ", ".join(f"{count:,} {way}" for way, count in used.items() if count is not None)
    yield tokens and f"tokens {tokens}"
    if total.cost is not None:
        yield parts.dollars(total.cost) + f" + {total.unpriced:,} unpriced" * (total.unpriced > 0)
    else:
        yield tokens and "unpriced"


def _metadata(tx: Transaction, session: Snapshot) -> Markup | None:
    """Show the metadata that can be filtered by. The first step of the trace has all of it."""
    fields = metadata.of_sessions(tx, [session.key])[session.key]
    listed = (
        (h.dt(name), h.dd(it.strip() and h.a(it, href=url("/", meta=f"{name}={it}"), dir="auto")))
        for name, it in fields.items()
    )
    fold = h.details(
        h.summary(f"Metadata ({len(fields)})"),
        h.dl(listed),
        open=len(fields) <= _MOST_METADATA_UNFOLDED,
        class_="card metadata",
        id="metadata",
    )
    return fold if fields else None
