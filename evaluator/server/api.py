"""The /v1 routes that Failproof AI's clients speak."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from ..dispatch.health import HELD, health_of
from ..store import evaluations, schedule, selection, sessions, status
from ..store.conditions import EVALUATIONS, JOBS, SESSIONS
from ..store.filter_values import parse_choices, parse_end
from ..store.filters import FIELDS, Filter
from ..store.paging import Page
from ..store.reports.aggregate import aggregate
from ..store.results import Json
from ..web.messages import HttpError, Response, json_response
from . import budget
from .context import Context

_EVENT_BYTES = 1000  # What an event takes beside its payload.
PAGING = ("limit", "cursor")


def health(context: Context) -> Response:
    return json_response({"status": "ok"})


def api_ready(context: Context) -> Response:
    context.db.check_writable()
    return json_response({"status": "ready"})


def ready(context: Context) -> Response:
    """Say whether events can be stored and are being scored. Anyone may ask, so give no cause."""
    context.db.check_writable()
    with context.db.read() as tx:
        state = health_of(status.dispatchers(tx, None)).state
    if state == HELD:
        return json_response({"error": "dispatch is held; see Queue", "dispatch": state}, 503)
    return json_response({"status": "ready", "dispatch": state})


def list_sessions(context: Context) -> Response:
    wanted = replace(filter_for(context, SESSIONS, *PAGING), current_scores=True)
    with context.db.read() as tx:
        page = sessions.list_sessions(tx, wanted, *paging(context, 50, 200), "last_event_at")
    return listing("sessions", page)


def export(context: Context, session_id: str) -> Response:
    with budget.share() as hold, context.db.read() as tx:
        session = sessions.find(tx, context.org, session_id)
        hold(budget.COPIES * session.size + _EVENT_BYTES * session.event_count)
        body = sessions.export(tx, [session])[session.key]
    name = f"session-{session.header.session_id}.json"
    plain = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    disposition = f'attachment; filename="{plain}"'
    if plain != name:
        disposition += f"; filename*=UTF-8''{quote(name, safe='')}"
    headers = [("Content-Type", "application/json"), ("Content-Disposition", disposition)]
    return Response(200, body, headers)


def re_evaluate(context: Context, session_id: str) -> Response:
    if not request_evaluation(context, session_id):
        raise HttpError(409, "this session has an evaluation job already")
    return json_response({"session_id": session_id, "status": "queued"}, 202)


def request_evaluation(context: Context, session_id: str) -> bool:
    """Return False if the session has a job already."""
    if not context.settings.evaluates(context.org):
        raise HttpError(403, "evaluation is off for this organization (EVALUATOR_ORGS)")
    with context.db.write() as tx:
        name = sessions.find(tx, context.org, session_id).header.session_id
        return bool(schedule.enqueue_named(tx, context.org, [name]))


def history(context: Context, session_id: str) -> Response:
    with context.db.read() as tx:
        session = sessions.find(tx, org_alone(context), session_id)
        return json_response({"evaluations": evaluations.history(tx, session.key)})


def list_evaluations(context: Context) -> Response:
    wanted = filter_for(context, EVALUATIONS, *PAGING, ts_to=parse_end)
    with context.db.read() as tx:
        page = evaluations.list_evaluations(tx, wanted, *paging(context, 50, 200))
    return listing("evaluations", page)


def aggregate_evaluations(context: Context) -> Response:
    wanted = filter_for(context, EVALUATIONS, ts_to=parse_end)
    with context.db.read() as tx:
        return json_response(aggregate(tx, wanted))


def score_keys(context: Context) -> Response:
    with context.db.read() as tx:
        return json_response(evaluations.score_keys(tx, org_alone(context)))


def evaluated_environments(context: Context) -> Response:
    with context.db.read() as tx:
        return json_response(sessions.evaluated_environments(tx, org_alone(context)))


def list_jobs(context: Context) -> Response:
    statuses = partial(parse_choices, allowed=status.JOB_STATUSES)
    wanted = filter_for(context, JOBS, *PAGING, status=statuses)
    with context.db.read() as tx:
        return listing("jobs", status.list_jobs(tx, wanted, *paging(context, 100, 500)))


def filter_for(context: Context, table: str, *more: str, **parsers: Callable[..., Any]) -> Filter:
    """A route takes the fields that its table can apply, and reads some with its own `parsers`."""
    fields = [
        it._replace(parse=parsers.get(it.api, it.parse))
        for it in FIELDS
        if it.api
        and selection.can_apply(table, it.attribute)
        # A session has only its latest result, so there is nothing to choose.
        and (table, it.attribute) != (SESSIONS, "latest")
    ]
    query = context.query.allow(*(it.api for it in fields), *more)
    return context.read_filter((it, it.api, query.given.get(it.api, [])) for it in fields)


def org_alone(context: Context) -> str:
    """Return the caller's organization, for a route that must refuse every parameter."""
    context.query.allow()
    return context.org


def paging(context: Context, default: int, most: int) -> tuple[int, str]:
    return context.query.number("limit", default, most), context.query.one("cursor")


def listing(name: str, page: Page[Json]) -> Response:
    return json_response({name: page.rows, "next_cursor": page.next_cursor})
