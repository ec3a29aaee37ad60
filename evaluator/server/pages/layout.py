"""The frame around every page, and its security headers."""

import base64
import hashlib
import pkgutil
from http import HTTPStatus
from typing import Any

from ...dispatch import health
from ...store.alerts import count_open
from ...text import storable
from ...web.messages import Header, HttpError, Response
from ..context import Context
from .markup import Markup, h, url

_SECTIONS = (
    ("/", "Sessions", "evaluations:read"),
    ("/evaluations", "Evaluations", "evaluations:read"),
    ("/compare", "Compare", "evaluations:read"),
    ("/review", "Review", "labels:add"),
    ("/agreement", "Agreement", "evaluations:read"),
    ("/usage", "Metrics", "events:read"),
    ("/alerts", "Alerts", "evaluations:read"),
    ("/queue", "Queue", "evaluations:read"),
)


def _asset(name: str) -> tuple[Markup, str]:
    """Return a file to inline, and the hash by which the page's policy allows it."""
    content = (pkgutil.get_data(__name__, name) or b"").replace(b"\r\n", b"\n")
    digest = base64.b64encode(hashlib.sha256(content).digest()).decode()
    return Markup(content.decode()), f"'sha256-{digest}'"


_STYLE, _STYLE_HASH = _asset("style.css")
_SCRIPT, _SCRIPT_HASH = _asset("live.js")
REVIEW_SCRIPT, _REVIEW_HASH = _asset("review.js")
_HEADERS = (
    ("Content-Type", "text/html; charset=utf-8"),
    (
        "Content-Security-Policy",
        f"default-src 'none'; style-src {_STYLE_HASH}; script-src {_SCRIPT_HASH} {_REVIEW_HASH}; "
        "img-src data:; connect-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'",
    ),
    ("Referrer-Policy", "same-origin"),
)


def redirect(location: str, *headers: Header) -> Response:
    return Response(303, b"", [("Location", location), *headers])


def document(title: str, *body: Any, code: int = 200, live: bool = False) -> Response:
    head = h.head(
        h.meta(charset="utf-8"),
        h.meta(name="viewport", content="width=device-width, initial-scale=1"),
        h.title(f"{title} · evaluator"),
        h.link(rel="icon", href="data:,"),
        h.style(_STYLE),
    )
    root = h.html(head, h.body(body, live and h.script(_SCRIPT)), lang="en")
    return Response(code, storable(f"<!doctype html>{root}").encode(), list(_HEADERS))


def page(context: Context, section: str, title: str, *content: Any, live: bool = False) -> Response:
    """`section` is the path that the navigation marks as current."""
    with context.db.read() as tx:
        stalled = health.why_stalled(tx, context.org)
        open_alerts = sum(count_open(tx, context.org).values())
    if stalled and not context.settings.evaluates(context.org):
        stalled = (
            f"EVALUATOR_ORGS does not include {context.org}, so its sessions are not evaluated. "
            "Add it to that setting and restart the server."
        )
    notice = stalled and h.p(stalled, class_="notice", role="status")
    header = _header(context, section, open_alerts)
    return document(title, header, h.main(notice, content, id="main"), live=live)


def title_of(path: str) -> str:
    return next((label for it, label, _ in _SECTIONS if it == path), "Filters")


def error_page(context: Context, error: HttpError) -> Response:
    if error.status == 401:
        request = context.request
        wanted = f"{request.path}?{request.query}".removesuffix("?")
        back = wanted if request.method == "GET" and wanted != "/" else None
        return redirect(url("/sign-in", next=back))
    title = HTTPStatus(error.status).phrase
    home = (h.a(f"Back to {label.lower()}", href=path) for path, label in _sections(context))
    way_out = next(
        home, h.a("Sign in", href="/sign-in") if context.org else h.a("Back to sessions", href="/")
    )
    explanation = h.section(h.h1(title), h.p(str(error)), h.p(way_out), class_="card empty")
    header = context.org and _header(context, "")
    response = document(title, header, h.main(explanation, id="main"), code=error.status)
    response.headers += error.headers
    return response


def brand() -> Markup:
    bars = (h.rect(x=1 + 6 * i, y=11 - 5 * i, width=4, height=6 + 5 * i, rx=1) for i in range(3))
    return h.span(h.svg(bars, width=18, height=18, aria_hidden="true"), "evaluator", class_="brand")


def csrf_field(context: Context) -> Markup:
    """Every form that posts needs this, or `Context.read_form` refuses it."""
    return h.input(type="hidden", name="csrf", value=context.caller.csrf)


def post_button(context: Context, label: str, action: str, **attributes: Any) -> Markup:
    return h.form(csrf_field(context), h.button(label, **attributes), method="post", action=action)


def _sections(context: Context) -> list[tuple[str, str]]:
    """List the path and label of each section that the caller may open."""
    permissions = context.caller.permissions
    return [(path, label) for path, label, needs in _SECTIONS if needs in permissions]


def _header(context: Context, section: str, open_alerts: int = 0) -> Markup:
    count = open_alerts > 0 and h.span(f"{open_alerts:,}", class_="badge bad", title="Open alerts")
    links = (
        h.a(
            label,
            path == "/alerts" and count,
            href=path,
            aria_current="page" if path == section else None,
        )
        for path, label in _sections(context)
    )
    account = h.div(
        h.span(context.org, title="Organization"),
        context.caller.can_switch
        and h.a("Change", href="/organizations", aria_label="Change organization"),
        post_button(context, "Sign out", "/sign-out", class_="quiet"),
        class_="account",
    )
    skip = h.a("Skip to content", href="#main", class_="skip")
    return h.header(skip, brand(), h.nav(links, aria_label="Sections"), account)
