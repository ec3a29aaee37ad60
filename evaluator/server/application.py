"""The operator's WSGI application: every route, with the permission that it needs."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress

from ..db import Database, DatabaseError
from ..settings import Settings
from ..store.filters import FilterError
from ..store.labels import BadLabel
from ..store.refresh import catch_up
from ..store.sessions import NoSuchSession
from ..web.messages import HttpError, Response
from ..web.routing import Router
from ..web.wsgi import Environ, StartResponse, WsgiRequest
from . import alert_routes, api, event_routes, label_routes, prometheus, uploads
from .access import Access
from .connecting import welcome
from .context import Context
from .pages import (
    agreement,
    alerts,
    compare,
    controls,
    evaluations,
    event,
    label_control,
    metrics,
    organizations,
    queue,
    review,
    session,
    sessions,
    sign_in,
)
from .prices import read_prices

log = logging.getLogger(__name__)

ADD, EVENTS = ("events:add",), ("events:read",)
RESULTS, TRIGGER = ("evaluations:read",), ("evaluations:trigger",)
LABEL = ("labels:add",)
OPEN = None


Handler = Callable[..., Response]
Permissions = tuple[str, ...] | None  # Any one of them will do.


def _router(*routes: tuple[str, str, Handler, Permissions]) -> Router[tuple[Handler, Permissions]]:
    return Router(*((method, path, (handler, needs)) for method, path, handler, needs in routes))


_API = _router(
    ("GET", "/health", api.health, OPEN),
    ("GET", "/v1/health", api.health, OPEN),
    ("GET", "/ready", api.ready, OPEN),
    ("GET", "/v1/ready", api.api_ready, OPEN),
    ("GET", "/metrics", prometheus.metrics, RESULTS),
    ("POST", "/v1/events", uploads.add_events, ADD),
    ("POST", "/v1/traces", uploads.add_traces, ADD),
    ("POST", "/v1/logs", uploads.other_signal, OPEN),
    ("POST", "/v1/metrics", uploads.other_signal, OPEN),
    ("POST", "/opentelemetry.*", uploads.grpc, OPEN),
    ("GET", "/v1/events", event_routes.list_events, EVENTS),
    ("GET", "/v1/events/summary", event_routes.summarize_events, EVENTS),
    ("GET", "/v1/events/error_summary", event_routes.error_summary, EVENTS),
    ("GET", "/v1/events/error_types", event_routes.error_types, EVENTS),
    ("GET", "/v1/events/models", event_routes.models, EVENTS),
    ("GET", "/v1/events/tool_names", event_routes.tool_names, EVENTS),
    ("GET", "/v1/events/event_types", event_routes.event_types, EVENTS + RESULTS),
    ("GET", "/v1/events/agent_ids", event_routes.agent_ids, EVENTS + RESULTS),
    ("GET", "/v1/events/environments", event_routes.environments, EVENTS + RESULTS),
    ("GET", "/v1/sessions", api.list_sessions, RESULTS),
    ("GET", "/v1/sessions/*/export", api.export, EVENTS),
    ("POST", "/v1/sessions/*/re-evaluate", api.re_evaluate, TRIGGER),
    ("GET", "/v1/sessions/*/evaluation-history", api.history, RESULTS),
    ("POST", "/v1/sessions/*/labels", label_routes.add_label, LABEL),
    ("GET", "/v1/labels", label_routes.list_labels, RESULTS),
    ("GET", "/v1/evaluations", api.list_evaluations, RESULTS),
    ("GET", "/v1/evaluations/aggregate", api.aggregate_evaluations, RESULTS),
    ("GET", "/v1/evaluations/score_keys", api.score_keys, RESULTS),
    ("GET", "/v1/evaluations/environments", api.evaluated_environments, RESULTS),
    ("GET", "/v1/alerts", alert_routes.list_alerts, RESULTS),
    ("GET", "/v1/evaluation-jobs", api.list_jobs, RESULTS),
)
_API_PATHS = ("/v1", "/health", "/ready", "/metrics", "/opentelemetry.")
# A session's id goes in the query, where browsers leave ids such as ".." alone.
_PAGES = _router(
    ("GET", "/sign-in", sign_in.form, OPEN),
    ("POST", "/sign-in", sign_in.submit, OPEN),
    # This is open so that it works from a tab of an earlier sign-in. Other sites are still refused.
    ("POST", "/sign-out", sign_in.sign_out, OPEN),
    ("GET", "/organizations", organizations.page, RESULTS),
    ("POST", "/organizations", organizations.switch, RESULTS),
    ("GET", "/", sessions.page, RESULTS),
    ("GET", "/session", session.page, RESULTS),
    ("GET", "/session/state", session.state, RESULTS),
    ("GET", "/session/trace", session.trace_alone, EVENTS),
    ("GET", "/session/event", event.page, EVENTS),
    ("GET", "/session/export", session.export, EVENTS),
    ("POST", "/session/evaluate", session.evaluate, TRIGGER),
    ("POST", "/session/labels", label_control.give, LABEL),
    ("POST", "/session/labels/remove", label_control.remove, LABEL),
    ("GET", "/evaluations", evaluations.page, RESULTS),
    ("GET", "/compare", compare.page, RESULTS),
    ("GET", "/review", review.page, LABEL),
    ("POST", "/review", review.answer, LABEL),
    ("GET", "/agreement", agreement.page, RESULTS),
    ("GET", "/usage", metrics.page, EVENTS),
    ("GET", "/alerts", alerts.page, RESULTS),
    ("GET", "/queue", queue.page, RESULTS),
)


class Operator:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._access = Access(db, settings)
        self._db = db
        self._settings = settings
        self._prices = read_prices(settings.prices)

    def welcome(self, org: str, url: str) -> list[str]:
        return welcome(self._db, self._settings, org, url)

    def __call__(self, environ: Environ, start_response: StartResponse) -> Iterable[bytes]:
        request = WsgiRequest(environ)
        is_page = not request.path.startswith(_API_PATHS)
        context = Context(request, self._db, self._settings, self._prices, self._access)
        try:
            response = self._respond(context, is_page)
        except Exception as error:
            refusal = _as_http_error(error)
            response = controls.error_page(context, refusal) if is_page else refusal.response()
        response.headers += [("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")]
        return request.send(response, start_response)

    def _respond(self, context: Context, is_page: bool) -> Response:
        request = context.request
        (handler, needs), arguments = (_PAGES if is_page else _API).match(
            request.method, request.path
        )
        if needs is not None:
            context.caller = self._access.identify(request, by_cookie=is_page)
            context.caller.require(*needs)
        if needs not in (OPEN, ADD):
            with suppress(DatabaseError):  # A full disk must not keep anyone from reading.
                catch_up(self._db, context.org)
        if is_page and request.method == "POST":
            context.read_form()
        return handler(context, *arguments)


def _as_http_error(error: Exception) -> HttpError:
    if isinstance(error, HttpError):
        return error
    if isinstance(error, (FilterError, BadLabel, NoSuchSession)):
        return HttpError(404 if isinstance(error, NoSuchSession) else 400, str(error))
    if isinstance(error, DatabaseError):
        log.error("a request failed: %s", error)
        message = "the database is unavailable or full; the server's log says why"
        return HttpError(503, message, ("Retry-After", "5"))
    log.error("a request failed", exc_info=error)
    return HttpError(500, "internal error; the server's log has the traceback")
