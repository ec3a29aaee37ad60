"""One event's page: its whole payload, as it is stored."""

import json

from ...store import payloads, sessions
from ...times import format_time
from ...web.messages import HttpError, Response
from .. import budget
from ..context import Context
from . import layout, parts
from .markup import h, url
from .trace_view import WITH_SCORES, WITHOUT_SCORES
from .values import whole


def page(context: Context) -> Response:
    session_id, number = context.query.one("id"), context.query.number("event", 1)
    with budget.share() as hold:
        with context.db.read() as tx:
            session = sessions.find(tx, context.org, session_id)
            hold(budget.COPIES * session.size)  # The event's block may be the whole session.
            found = list(payloads.pick(tx, session.key, [number]))
        if not found:
            raise HttpError(404, f"this session has no event #{number}")
        return _show(context, session_id, found[0], hold)


def _show(
    context: Context, session_id: str, record: payloads.Record, hold: budget.Hold
) -> Response:
    number, stored = record.id, record.text.encode()
    if context.query.choice("format", "page", "json") == "json":
        return Response(200, stored, [("Content-Type", "application/json")])
    hold(budget.parsed_size(len(stored), budget.count_marks(stored)))
    path = WITHOUT_SCORES if context.query.one("scores") == "hidden" else WITH_SCORES
    back = f"{url(path, id=session_id, event=number)}#e{number}"
    raw = url("/session/event", id=session_id, event=number, format="json")
    facts = (h.a("See it in the trace", href=back), parts.moment(format_time(record.ts), True))
    heading = h.div(
        h.div(h.h1(f"{record.type} #{number}"), parts.facts(*facts)),
        h.a("JSON", href=raw, class_="button"),
        class_="heading",
    )
    fields = ((h.dt(name), h.dd(whole(it))) for name, it in json.loads(stored).items())
    body = h.dl(fields, class_="card payload")
    return layout.page(context, "/", f"#{number} of {session_id}", heading, body)
