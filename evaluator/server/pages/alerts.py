"""The Alerts page: what is wrong now, what was, and the likely causes."""

from typing import Any

from ...analysis.causes import describe
from ...store.alerts import Alert
from ...store.results import Json
from ...times import format_span, format_time
from ...web.messages import Response
from ..alert_routes import one_page
from ..context import Context
from . import layout, parts
from .markup import Markup, h, url

_PAGE_SIZE = 50
_EXAMPLES = 5


def page(context: Context) -> Response:
    only_open = context.query.choice("show", "all", "open") == "open"
    alerts, older = one_page(context, _PAGE_SIZE, only_open=only_open)
    alerts.sort(key=lambda alert: alert.resolved_at is not None)
    show = "open" if only_open else None
    switch = h.a(
        "Show all" if only_open else "Show only open",
        href=url("/alerts", show=None if only_open else "open"),
    )
    pager = parts.pager(
        ("Newest", context.query.one("cursor") and url("/alerts", show=show)),
        ("Older", older and url("/alerts", show=show, cursor=older)),
    )
    nothing = parts.empty(
        "No open alerts" if only_open else "No alerts",
        "One opens when a score falls or is under its floor, when scoring stalls, or when a steady "
        "agent goes silent. Set EVALUATOR_ALERT_URL to hear of it in Slack or Mattermost.",
    )
    hint = not context.caller.can_read_events and h.p(
        "Causes that quote errors, models or metadata need a key with events:read.", class_="faint"
    )
    content = ([_card(it) for it in alerts], hint) if alerts else nothing
    heading = h.div(h.h1("Alerts"), switch, class_="heading")
    return layout.page(context, "/alerts", "Alerts", heading, content, pager)


def _card(alert: Alert) -> Markup:
    headline, *quotes = alert.text.split("\n")
    state = parts.badge("open" if alert.resolved_at is None else "resolved")
    facts: list[Any] = [alert.kind, alert.agent_id, alert.environment]
    facts += [("began ", _moment(alert.began_at)), ("opened ", _moment(alert.opened_at))]
    if alert.resolved_at is not None:
        facts.append(f"resolved after {format_span(alert.resolved_at - alert.opened_at)}")
    causes = alert.causes and (
        h.h3("Likely causes. These are associations, not proof."),
        h.ol(map(_cause, alert.causes), class_="likely"),
    )
    return h.section(
        h.div(h.h2(_prose(headline)), state, class_="heading"),
        parts.facts(*facts),
        (h.p(_prose(line)) for line in quotes),
        causes,
        alert.sessions and h.div(h.h3("Example sessions"), _examples(alert.sessions)),
        _next_step(alert),
        class_="card incident",
        id=f"alert-{alert.id}",
    )


def _cause(cause: Json) -> Markup:
    share = h.b(f"{cause['share']:.0%}", title="Its share of the change")
    return h.li(share, h.div(h.p(_prose(describe(cause))), _examples(cause["sessions"])))


def _examples(session_ids: list[str]) -> Markup:
    return h.ul((h.li(parts.session_link(it)) for it in session_ids[:_EXAMPLES]), class_="examples")


def _next_step(alert: Alert) -> Markup:
    whose = {"agent": alert.agent_id, "env": alert.environment}
    if alert.kind == "drop":
        target = url("/compare", key=alert.key, at=format_time(alert.began_at), **whose)
        return h.div(h.a("Compare before and after", href=target, class_="button"))
    label, path = (
        ("Queue", "/queue") if alert.kind == "stalled" else ("Sessions", url("/", **whose))
    )
    return h.div(h.a(label, href=path, class_="button"))


def _moment(micros: int) -> Any:
    return parts.moment(format_time(micros)), " UTC"


def _prose(text: str) -> Any:
    """Names between backticks are shown as code."""
    pieces = text.split("`")
    if len(pieces) % 2 == 0:
        return text
    return [h.code(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
