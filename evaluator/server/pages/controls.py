"""The filter bar. Its whole state is the page's URL."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...db import DatabaseError, Transaction
from ...store import labels, metadata, sessions
from ...store.filter_values import parse_names, parse_whole_names
from ...store.filters import FIELDS, STATUSES, Field, Filter
from ...web.messages import HttpError, Response
from ..context import Context
from . import layout, parts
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
    "current": {"": "Included", "true": "Left out"},
}
_TAGS = {"agent": "agent_id", "env": "environment"}
_HINTS = {"TIME": "YYYY-MM-DD", "NAME=VALUE": "name=value", "NAME[=VALUE]": "name=fail"}
# These get a control only once the URL has them, to keep the bar short.
_SELDOM = (
    "current",
    "error",
    "model",
    "score",
    "scored_since",
    "scored_from",
    "scored_to",
    "version",
)
# A menu gives one whole name, so a comma in it does not make a list.
_FIELDS = [
    it._replace(parse=parse_whole_names) if it.parse is parse_names else it
    for it in FIELDS
    if it.page
]
_LABELS = {"key": "Score", "name": "Label to give", "at": "Split at (UTC)", "between": "Or between"}
_PAGING = ("cursor", "page", "turn")
_MAX_OPTIONS = 200
_MAX_SUGGESTIONS = 5000
_MAX_ID_PART = 256
_MAX_METADATA_NAMES = 30


def read_filter(context: Context, *more: str) -> Filter:
    """`more` are the page's own parameters. They hide any filter of the same name."""
    query, context.own_parameters = context.query, more
    query.allow(*(it.page for it in _FIELDS), *more)
    wanted = context.read_filter((it, it.page, query.all(it.page)) for it in _fields(context))
    return _with_typed_id(context, replace(wanted, latest=True))


def _fields(context: Context) -> list[Field]:
    return [it for it in _FIELDS if it.page not in (context.own_parameters or ())]


def _with_typed_id(context: Context, wanted: Filter) -> Filter:
    """One id that no session has is tried without the spaces around it, and then as a part."""
    if len(wanted.session_ids) != 1:
        return wanted
    (typed,) = wanted.session_ids
    with context.db.read() as tx:
        for name in (typed, typed.strip()):
            with suppress(sessions.NoSuchSession):
                sessions.find(tx, context.org, name)
                return replace(wanted, session_ids=[name])
    part = typed.strip()
    return replace(wanted, session_ids=(), id_part=part) if len(part) <= _MAX_ID_PART else wanted


def error_page(context: Context, error: HttpError) -> Response:
    """A filter that is refused is explained beside its form, which keeps what was typed."""
    own = context.own_parameters
    if error.status != 400 or own is None or context.request.method != "GET":
        return layout.error_page(context, error)
    more = [
        field(context, _LABELS.get(name, name.replace("_", " ").capitalize()), name, type="search")
        for name in own
        if name not in _PAGING
    ]
    with suppress(DatabaseError):
        with context.db.read() as tx:
            bar = filter_bar(context, tx, *more)
        return refusal(context, bar, error)
    return layout.error_page(context, error)


def refusal(context: Context, bar: Markup, error: Exception) -> Response:
    path = context.request.path
    title, message = layout.title_of(path), h.p(str(error), class_="notice bad", role="alert")
    return replace(layout.page(context, path, title, h.h1(title), bar, message), status=400)


def is_filtered(wanted: Filter) -> bool:
    return bool(replace(wanted, latest=False).given())


def metadata_names(context: Context, tx: Transaction) -> list[str]:
    """The metadata names to offer. They come from events, so not every caller gets them."""
    allowed = context.caller.can_read_events
    return metadata.names(tx, context.org)[:_MAX_METADATA_NAMES] if allowed else []


def same_page(context: Context, **changes: Any) -> str:
    return url(context.request.path, **{**context.query.values, **changes})


def other_page(context: Context, path: str, **changes: Any) -> str:
    """The address of another page, under the same filters."""
    return url(path, **{it.page: context.query.all(it.page) for it in _FIELDS} | changes)


def sessions_between(
    context: Context, first: str | None, last: str | None, /, **changes: Any
) -> str:
    """The Sessions page under the same filters, with these start times in place of theirs."""
    return other_page(context, "/", **{"since": None, "from": first, "to": last}, **changes)


def score_menu(context: Context, keys: Sequence[str], no_choice: str = "All") -> Markup:
    return select(context, "Score", "key", {"": no_choice, **{key: key for key in keys}})


def select(context: Context, label: str, name: str, options: Mapping[str, str]) -> Markup:
    return _menu(label, name, name, options, _typed(context, name) or next(iter(options)))


def _typed(context: Context, name: str) -> str:
    return next(iter(context.query.all(name)), "")


def _menu(label: str, name: str, key: str, options: Mapping[str, str], chosen: str) -> Markup:
    """Where there are too many to scroll through, it is a field that suggests them."""
    if len(options) > _MAX_OPTIONS and "" in options:
        offered = f"{key}-options"
        items = [h.option(value=it) for it in list(options)[:_MAX_SUGGESTIONS] if it]
        entry = h.input(
            name=name, id=key, value=chosen, type="search", list=offered, placeholder=options[""]
        )
        suggestions = h.datalist(items, id=offered)
        return h.div(h.label(label, for_=key), entry, suggestions, class_="search")
    shown = {**options, chosen: options.get(chosen, chosen)}
    short = parts.short_names(shown.values(), 50)
    items = [h.option(short[text], value=it, selected=it == chosen) for it, text in shown.items()]
    return h.div(h.label(label, for_=key), h.select(items, name=name, id=key))


def field(context: Context, label: str, name: str, **attributes: Any) -> Markup:
    entry = h.input(name=name, id=name, value=_typed(context, name), **attributes)
    return h.div(h.label(label, for_=name), entry, class_=attributes.get("type"))


def filter_bar(context: Context, tx: Transaction, *more: Markup) -> Markup:
    shown = (
        it
        for it in _fields(context)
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
    """A field gets a control for each value in the URL, so that applying the form loses none."""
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
    if name == "label":
        names, offered = labels.names(tx, context.org)[:_MAX_METADATA_NAMES], "label-filters"
        if not (names or values):
            return
        tests = (key + test for key in names for test in ("", "=pass", "=fail"))
        yield h.datalist((h.option(value=test) for test in tests), id=offered)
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
