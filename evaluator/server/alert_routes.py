"""Alerts as the caller may see them, and their /v1 route."""

from typing import Any

from ..store.alerts import Alert, find_alerts
from ..store.filter_values import parse_end, parse_start, parse_switch, require_value
from ..web.messages import Response, json_response
from .context import Context

_PARAMETERS = (
    ("open", "only_open", parse_switch),
    ("ts_from", "since", parse_start),
    ("ts_to", "until", parse_end),
)


def list_alerts(context: Context) -> Response:
    query = context.query.allow(*(name for name, _, _ in _PARAMETERS), "limit", "cursor")
    choice = {}
    for name, keyword, parse in _PARAMETERS:
        if values := query.given.get(name):
            require_value(name, values)
            choice[keyword] = parse(values, name)
    alerts, cursor = one_page(context, query.number("limit", 50, 200), **choice)
    return json_response({"alerts": [it.to_json() for it in alerts], "next_cursor": cursor})


def one_page(context: Context, size: int, **choice: Any) -> tuple[list[Alert], str | None]:
    """Return the page at the query's cursor, and the cursor of the next."""
    before = context.query.number("cursor", 10**15)
    with context.db.read() as tx:
        found = find_alerts(tx, context.org, before=before, limit=size + 1, **choice)
    if not context.caller.can_read_events:
        found = [alert.without_quotes() for alert in found]
    return found[:size], str(found[size - 1].id) if len(found) > size else None
