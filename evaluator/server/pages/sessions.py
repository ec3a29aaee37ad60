"""The Sessions page."""

from dataclasses import replace

from ...db import Transaction
from ...store import sessions, status
from ...store.evaluations import score_keys
from ...store.filter_values import score_range
from ...store.filters import Filter, FilterError
from ...store.paging import Page
from ...store.ranking import Ranking
from ...store.results import Json
from ...store.selection import count_sessions
from ...text import plural, storable
from ...web.messages import Response
from ..context import Context
from . import controls, layout, parts
from .markup import Markup, h
from .session_table import session_table

_PAGE_SIZE = 50
_ORDERS = {"": "Newest", "lowest": "Lowest score", "highest": "Highest score"}


def page(context: Context) -> Response:
    with context.db.read() as tx:
        bar = _filter_bar(context, tx)
    try:
        return _listing(context, bar)
    except FilterError as error:
        return controls.refusal(context, bar, error)


def _filter_bar(context: Context, tx: Transaction) -> Markup:
    return controls.filter_bar(
        context,
        tx,
        controls.score_menu(context, score_keys(tx, context.org), "Any"),
        controls.field(context, "Min", "min", type="number", step="any"),
        controls.field(context, "Max", "max", type="number", step="any"),
        controls.select(context, "Sort by", "sort", _ORDERS),
    )


def _listing(context: Context, bar: Markup) -> Response:
    wanted, by, cursor = _read_filter(context), _read_order(context), context.query.one("cursor")
    with context.db.read() as tx:
        if by:
            found = sessions.rank_sessions(tx, wanted, by, _PAGE_SIZE, cursor)
        else:
            found = sessions.list_sessions(tx, wanted, _PAGE_SIZE, cursor)
        if ids := [row["session_id"] for row in found.rows]:
            jobs = status.list_jobs(tx, Filter(context.org, ids), _PAGE_SIZE).rows
            may_read = context.caller.can_read_events
            goals = sessions.goals(tx, context.org, ids) if may_read else {}
            count = _count(tx, wanted, found, cursor)
    if ids:
        table = session_table(context, found.rows, goals, {job["session_id"] for job in jobs})
        content = [h.p(count, class_="faint count"), h.section(table, class_="card flush")]
    elif cursor:
        content = [parts.empty("No more sessions")]
    elif controls.is_filtered(wanted):
        content = [parts.nothing_matches("/")]
    else:
        content = [parts.no_sessions(context)]
    first, onward = ("First", "Next") if by else ("Newest", "Older")
    pager = parts.pager(
        (first, cursor and controls.same_page(context, cursor=None)),
        (onward, found.next_cursor and controls.same_page(context, cursor=found.next_cursor)),
    )
    return layout.page(context, "/", "Sessions", h.h1("Sessions"), bar, content, pager)


def _count(tx: Transaction, wanted: Filter, found: Page[Json], cursor: str) -> str:
    if not (cursor or found.next_cursor):
        return plural(len(found.rows), "session")
    if wanted.text:
        return f"At least {plural(len(found.rows), 'session')}. A search stops at a full page."
    count, has_more = count_sessions(tx, wanted)
    return "Over " * has_more + plural(count, "session")


def _read_order(context: Context) -> Ranking | None:
    order, key = context.query.one("sort"), context.query.one("key")
    if order not in _ORDERS:
        raise FilterError("sort: expected lowest or highest")
    if order and not key:
        raise FilterError("Choose the score to sort by.")
    return Ranking(storable(key), order == "highest") if order else None


def _read_filter(context: Context) -> Filter:
    wanted = controls.read_filter(context, "key", "min", "max", "sort", "cursor")
    key, low, high = map(context.query.one, ("key", "min", "max"))
    if (low or high) and not key:
        raise FilterError("Choose the score that Min and Max apply to.")
    if not key:
        return wanted
    # Min and Max go by scores as the page shows them, so a Max of 0.33 keeps a third.
    exact = score_range(f"{key}:{low}..{high}")
    chosen = exact._replace(
        low=exact.low and parts.shown_alike(exact.low, -1),
        high=exact.high and parts.shown_alike(exact.high, 1),
    )
    return replace(wanted, scores=[*wanted.scores, chosen])
