"""The filter bar. Its whole state is the page's URL."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...db import Transaction
from ...store import filters, sessions
from ...store.filters import Filter
from ...text import shorten, storable
from ..context import Context
from .markup import Markup, h, url

_RANGES = {
    "all": "All time",
    "1h": "Last hour",
    "24h": "Last 24 hours",
    "7d": "Last 7 days",
    "30d": "Last 30 days",
    "90d": "Last 90 days",
}
_SHARED = ("since", "from", "to", "agent", "env")
_MAX_OPTIONS = 500


def read_filter(context: Context, *more: str) -> Filter:
    """Time, agent and environment. `more` are the page's own parameters."""
    query = context.query.allow(*_SHARED, *more)
    start, end = query.one("from"), query.one("to")
    since = filters.parse_since(query.one("since", "all"), "since")
    return Filter(
        context.org,
        agent_ids=[storable(query.one("agent"))] if query.one("agent") else (),
        environments=[storable(query.one("env"))] if query.one("env") else (),
        since=filters.parse_moment(start, "from") if start else since,
        until=filters.parse_moment(end, "to", end_of_day=True) + 1 if end else None,
        latest=True,
    )


def is_filtered(wanted: Filter) -> bool:
    return replace(wanted, latest=False) != Filter(wanted.org)


def same_page(context: Context, **changes: Any) -> str:
    return url(context.request.path, **{**context.query.values, **changes})


def other_page(context: Context, path: str, **changes: Any) -> str:
    """Another page, under the same time, agent and environment."""
    return url(path, **{**{name: context.query.all(name) for name in _SHARED}, **changes})


def select(context: Context, label: str, name: str, options: Mapping[str, str]) -> Markup:
    chosen = context.query.one(name, next(iter(options)))
    shown = dict(list(options.items())[:_MAX_OPTIONS])
    shown.setdefault(chosen, options.get(chosen, chosen))
    items = (
        h.option(shorten(text, 50), value=it, selected=it == chosen) for it, text in shown.items()
    )
    return h.div(h.label(label, for_=name), h.select(items, name=name, id=name))


def field(context: Context, label: str, name: str, **attributes: Any) -> Markup:
    entry = h.input(name=name, id=name, value=context.query.one(name), **attributes)
    return h.div(h.label(label, for_=name), entry, class_=attributes.get("type"))


def filter_bar(context: Context, tx: Transaction, *more: Markup) -> Markup:
    def named(label: str, name: str, kind: str) -> Markup:
        names = sessions.names(tx, context.org, kind)
        return select(context, label, name, {"": "All", **{it: it for it in names}})

    if context.query.one("from") or context.query.one("to"):
        time = [field(context, "From (UTC)", "from"), field(context, "To (UTC)", "to")]
    else:
        time = [select(context, "Time", "since", _RANGES)]
    clear = bool(context.query.values) and h.a("Clear", href=context.request.path)
    return h.form(
        time,
        named("Agent", "agent", "agent_id"),
        named("Environment", "env", "environment"),
        more,
        h.div(h.button("Apply"), clear, class_="actions"),
        class_="filters",
        action=context.request.path,
    )
