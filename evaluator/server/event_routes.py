"""The /v1 routes that read events."""

import json

from ..jsontext import dumps
from ..store import events, sessions
from ..store.conditions import EVENTS
from ..store.results import Json
from ..web.messages import Response, json_response
from . import budget
from .api import COPIES, PAGING, filter_for, org_alone, paging
from .context import Context

MAX_PAGE_BYTES = 16 * 1024 * 1024


def list_events(context: Context) -> Response:
    return _events(context, summaries=False)


def summarize_events(context: Context) -> Response:
    return _events(context, summaries=True)


def _events(context: Context, summaries: bool) -> Response:
    wanted = filter_for(context, EVENTS, "order", *PAGING)
    ascending = context.query.choice("order", "desc", "asc") == "asc"

    def whole(row: Json, payload: str) -> str:
        return f'{dumps(row)[:-1]},"payload":{payload}}}'

    def summary(row: Json, payload: str) -> str:
        hold(reading + budget.parsed_size(len(payload), budget.count_marks(payload.encode())))
        return dumps(events.summary_row({**row, "payload": json.loads(payload)}))

    with budget.share() as hold, context.db.read() as tx:
        found = events.find(tx, wanted, *paging(context, 50, 1000), ascending)
        sizes = {it.session: it.session_size for it in found.rows}.values()
        # One block is open at a time, and none is larger than its session.
        reading = COPIES * (max(sizes, default=0) + min(sum(sizes), MAX_PAGE_BYTES))
        hold(reading)
        page = events.written(tx, found, summary if summaries else whole, MAX_PAGE_BYTES)
        body = f'{{"events":[{",".join(page.rows)}],"next_cursor":{dumps(page.next_cursor)}}}'
        return Response(200, body.encode(), [("Content-Type", "application/json")])


def agent_ids(context: Context) -> Response:
    with context.db.read() as tx:
        return json_response(sessions.names(tx, org_alone(context), "agent_id"))


def environments(context: Context) -> Response:
    with context.db.read() as tx:
        return json_response(sessions.names(tx, org_alone(context), "environment"))
