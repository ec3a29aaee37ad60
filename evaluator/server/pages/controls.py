"""The filter bar. Its whole state is the page's URL."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...db import Transaction
from ...store import metadata, sessions
from ...store.filter_values import parse_names, parse_whole_names
from ...store.filters import FIELDS, STATUSES, Field, Filter
from ...text import shorten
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
_CHOICES = {
    "since": _RANGES,
    "scored_since": _RANGES,
    "status": {"": "All", **{it: it for it in STATUSES}},
    "incomplete": {"": "All", "true": "Some failed"},
}
_TAGS = {"agent": "agent_id", "env": "environment"}
_HINTS = {"TIME": "YYYY-MM-DD", "NAME=VALUE": "name=value"}
# These get a control only once the URL has them, to keep the bar short.
_SELDOM = ("error", "score", "scored_since", "scored_from", "scored_to")
# A menu gives one whole name, so a comma in it does not make a list.
_FIELDS = [
    it._replace(parse=parse_whole_names) if it.parse is parse_names else it
    for it in FIELDS
    if it.page
]
_MAX_OPTIONS = 500
_MAX_METADATA_NAMES = 30


def read_filter(context: Context, *more: str) -> Filter:
    """`more` are the page's own parameters."""
    query = context.query.allow(*(it.page for it in _FIELDS), *more)
    wanted = context.read_filter((it, it.page, query.all(it.page)) for it in _FIELDS)
    return replace(wanted, latest=True)


def is_filtered(wanted: Filter) -> bool:
    return bool(replace(wanted, latest=False).given())


def metadata_names(context: Context, tx: Transaction) -> list[str]:
    """Those to offer this caller."""
    allowed = "events:read" in context.caller.permissions
    return metadata.names(tx, context.org)[:_MAX_METADATA_NAMES] if allowed else []


def same_page(context: Context, **changes: Any) -> str:
    return url(context.request.path, **{**context.query.values, **changes})


def other_page(context: Context, path: str, **changes: Any) -> str:
    """Another page, under the same filters."""
    return url(path, **{it.page: context.query.all(it.page) for it in _FIELDS} | changes)


def select(context: Context, label: str, name: str, options: Mapping[str, str]) -> Markup:
    return _menu(label, name, name, options, context.query.one(name, next(iter(options))))


def _menu(label: str, name: str, key: str, options: Mapping[str, str], chosen: str) -> Markup:
    shown = dict(list(options.items())[:_MAX_OPTIONS])
    shown.setdefault(chosen, options.get(chosen, chosen))
    items = (
        h.option(shorten(text, 50), value=it, selected=it == chosen) for it, text in shown.items()
    )
    return h.div(h.label(label, for_=key), h.select(items, name=name, id=key))


def field(context: Context, label: str, name: str, **attributes: Any) -> Markup:
    entry = h.input(name=name, id=name, value=context.query.one(name), **attributes)
    return h.div(h.label(label, for_=name), entry, class_=attributes.get("type"))


def filter_bar(context: Context, tx: Transaction, *more: Markup) -> Markup:
    shown = (
        it
        for it in _FIELDS
        if it.permission in ("", *context.caller.permissions)
        and (it.page not in _SELDOM or context.query.all(it.page))
    )
    clear = bool(context.query.values) and h.a("Clear", href=context.request.path)
    return h.form(
        (_controls(context, tx, it) for it in shown),
        more,
        h.div(h.button("Apply"), clear, class_="actions"),
        class_="filters",
        action=context.request.path,
    )


def _controls(context: Context, tx: Transaction, it: Field) -> Iterator[Markup]:
    """One for each value in the URL, so that applying the form loses none."""
    name, values, options = it.page, context.query.all(it.page), _CHOICES.get(it.page)
    offered = None
    if name in _TAGS:
        options = {"": "All"} | {tag: tag for tag in sessions.names(tx, context.org, _TAGS[name])}
    if name == "meta":
        values, offered = [*values, ""], "metadata"
        pairs = (
            f"{key}={value}"
            for key in metadata_names(context, tx)
            for value in metadata.common_values(tx, context.org, key)
        )
        yield h.datalist((h.option(value=pair) for pair in pairs), id=offered)
    for number, value in enumerate(values or [""]):
        key = f"{name}-{number}" if number else name
        if options:
            yield _menu(it.label, name, key, options, value or next(iter(options)))
        else:
            hint = _HINTS.get(it.metavar)
            entry = h.input(
                name=name, id=key, value=value, type="search", list=offered, placeholder=hint
            )
            yield h.div(h.label(it.label, for_=key), entry, class_="search")
