"""The /v1 routes that read events."""

import json
from dataclasses import replace

from ..db import Transaction
from ..jsontext import dumps
from ..store import event_scans, events, sessions
from ..store.conditions import EVENTS
from ..store.event_scans import Scan
from ..store.filter_values import parse_names, parse_text, require_value
from ..store.filters import Filter, FilterError
from ..store.results import Json
from ..store.search import Words
from ..web.messages import Response, json_response
from . import budget
from .api import PAGING, filter_for, org_alone, paging
from .context import Context

MAX_PAGE_BYTES = 16 * 1024 * 1024
_IN_PAYLOAD = ("error_type", "search")
_MOST_TERMS = 20


def list_events(context: Context) -> Response:
    return _events(context, summaries=False)


def summarize_events(context: Context) -> Response:
    return _events(context, summaries=True)


def _events(context: Context, summaries: bool) -> Response:
    wanted = filter_for(context, EVENTS, "order", *_IN_PAYLOAD, *PAGING)
    ascending = context.query.choice("order", "desc", "asc") == "asc"

    def whole(row: Json, payload: str) -> str:
        return f'{dumps(row)[:-1]},"payload":{payload}}}'

    def summary(row: Json, payload: str) -> str:
        hold(reading + budget.parsed_size(len(payload), budget.count_marks(payload.encode())))
        return dumps(events.summary_row({**row, "payload": json.loads(payload)}))

    with budget.share() as hold, context.db.read() as tx:
        found = _scan(context, tx, wanted, hold).page(*paging(context, 50, 1000), ascending)
        sizes = {it.session: it.session_size for it in found.rows}.values()
        # One block is open at a time, and none is larger than its session.
        reading = budget.COPIES * (max(sizes, default=0) + min(sum(sizes), MAX_PAGE_BYTES))
        hold(reading)
        page = events.written(tx, found, summary if summaries else whole, MAX_PAGE_BYTES)
        body = f'{{"events":[{",".join(page.rows)}],"next_cursor":{dumps(page.next_cursor)}}}'
        return Response(200, body.encode(), [("Content-Type", "application/json")])


def error_summary(context: Context) -> Response:
    wanted = replace(filter_for(context, EVENTS, *_IN_PAYLOAD), errored=True)
    with budget.share() as hold, context.db.read() as tx:
        return json_response(_scan(context, tx, wanted, hold).totals())


def error_types(context: Context) -> Response:
    wanted = Filter(org_alone(context), errored=True)
    with budget.share() as hold, context.db.read() as tx:
        return json_response(_scan(context, tx, wanted, hold).error_type_names())


def event_types(context: Context) -> Response:
    with context.db.read() as tx:
        return json_response(event_scans.event_types(tx, org_alone(context)))


def models(context: Context) -> Response:
    with context.db.read() as tx:
        return json_response(event_scans.call_names(tx, org_alone(context), "model"))


def tool_names(context: Context) -> Response:
    with context.db.read() as tx:
        return json_response(event_scans.call_names(tx, org_alone(context), "tool"))


def agent_ids(context: Context) -> Response:
    with context.db.read() as tx:
        return json_response(sessions.names(tx, org_alone(context), "agent_id"))


def environments(context: Context) -> Response:
    with context.db.read() as tx:
        return json_response(sessions.names(tx, org_alone(context), "environment"))


def _scan(context: Context, tx: Transaction, wanted: Filter, hold: budget.Hold) -> Scan:
    kinds, terms = (context.query.given.get(name, []) for name in _IN_PAYLOAD)
    require_value("error_type", kinds)
    require_value("search", terms)
    if len(terms) > _MOST_TERMS:
        raise FilterError(f"search takes at most {_MOST_TERMS} terms")
    words = [Words(parse_text([term], "search")) for term in terms]
    return Scan(
        tx, wanted, parse_names(kinds, "error_type"), words, lambda size: hold(budget.COPIES * size)
    )
