"""The Evaluations page: each score over time, and the way down to the worst sessions."""

from typing import Any

from ...analysis.causes import META
from ...db import Transaction
from ...store.alerts import Alert, find_alerts
from ...store.evaluations import score_keys
from ...store.filters import Filter
from ...store.reports.buckets import Buckets
from ...store.reports.scores import MAX_SERIES, trends
from ...store.reports.sums import Sums
from ...text import plural, storable
from ...times import format_span
from ...web.messages import Response
from ..context import Context
from . import controls, layout, parts
from .markup import h
from .trend_card import SPLITS, TrendCard

_KEYS_PER_PAGE = 6
_MAX_ALERTS = 1000
_COLUMNS = {"agent": "agent_id", "env": "environment", "none": None}


def page(context: Context) -> Response:
    wanted = controls.read_filter(context, "split", "key", "page")
    split, number = context.query.one("split"), context.query.number("page", 1)
    meta = storable(split.removeprefix(META)) if split.startswith(META) else None
    if meta:
        context.caller.require("events:read")
    else:
        split = context.query.choice("split", *SPLITS)
    by, sums = _COLUMNS.get(split), Sums()
    with context.db.read() as tx:
        every_key = score_keys(tx, context.org)
        keys = [key for key in every_key if context.query.one("key") in ("", key)]
        shown = keys[(number - 1) * _KEYS_PER_PAGE : number * _KEYS_PER_PAGE]
        turned = context.settings.lower_is_better
        found = trends(tx, wanted, shown, by, meta, turned, sums) if shown else None
        alerts = _alerts(tx, wanted, found.buckets) if found else []
        names = {META + name: name for name in controls.metadata_names(context, tx)}
        bar = controls.filter_bar(
            context,
            tx,
            controls.score_menu(context, every_key),
            controls.select(context, "Split by", "split", SPLITS | names),
        )
    sums.save(context.db)
    content: Any
    if found:
        note = (
            f"The latest results of {plural(found.sessions, 'session')}, each placed "
            f"when it ran (UTC). "
            f"A point is the mean over {format_span(found.buckets.size)} and links to its "
            "sessions. A date compares before with after."
        )
        if len(found.groups) > MAX_SERIES:
            note += (
                f" Of {len(found.groups):,} groups, a chart has the {MAX_SERIES} with most scores."
            )
        cards = (
            TrendCard(context, wanted, found, it, split, meta, alerts).draw() for it in found.keys
        )
        content = h.p(note, class_="faint"), h.div(cards, class_="grid")
    elif every_key:
        content = parts.nothing_matches("/evaluations")
    else:
        content = parts.first_step(context) or parts.empty(
            "No scores yet",
            "Charts appear once sessions are evaluated. The ",
            h.a("Queue", href="/queue"),
            " page shows what they are waiting for.",
        )
    more = number * _KEYS_PER_PAGE < len(keys)
    pager = parts.pager(
        ("Previous scores", controls.same_page(context, page=number - 1) if number > 1 else None),
        ("More scores", controls.same_page(context, page=number + 1) if more else None),
    )
    return layout.page(
        context, "/evaluations", "Evaluations", h.h1("Evaluations"), bar, content, pager
    )


def _alerts(tx: Transaction, wanted: Filter, buckets: Buckets) -> list[Alert]:
    """The alerts of the charts' period, agents and environments, newest first."""
    last = buckets.span(buckets.count - 1)[1]
    return [
        it.without_quotes()
        for it in find_alerts(tx, wanted.org, since=buckets.start, until=last, limit=_MAX_ALERTS)
        if (not wanted.root_agents or it.agent_id in (None, *wanted.root_agents))
        and (
            not wanted.session_environments
            or it.environment in (None, *wanted.session_environments)
        )
    ]
