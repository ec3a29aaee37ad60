"""The Compare page: what changed between two sides of the results, and in which sessions."""

from collections.abc import Iterator
from typing import Any

from ...analysis.causes import CAUTION, LEADS, META, Cause
from ...analysis.comparison import ALARMS, IMPROVED, Change
from ...store.evaluations import score_keys
from ...store.filter_values import parse_start
from ...store.filters import Filter, FilterError
from ...store.reports.comparison import Sides
from ...store.reports.splits import Part, Split, split_at, split_between
from ...store.reports.unscored import Unscored, unscored
from ...text import listing, plural, storable
from ...times import format_time
from ...web.messages import Response
from ..context import Context
from . import controls, layout, parts
from .markup import Markup, h

_TONES = {**dict.fromkeys(ALARMS, "badge bad"), IMPROVED: "badge good"}


def page(context: Context) -> Response:
    split = _read_split(context, controls.read_filter(context, "key", "at", "between", "pair_by"))
    key, task = storable(context.query.one("key")), context.query.one("pair_by")
    if task or (split and split.facet.startswith(META)):
        context.caller.require("events:read")
    from_events = context.caller.can_read_events
    content: Any = None
    with context.db.read() as tx:
        bar = controls.filter_bar(
            context,
            tx,
            controls.score_menu(context, score_keys(tx, context.org)),
            _field(context, "Split at (UTC)", "at", "YYYY-MM-DD"),
            _field(context, "Or between", "between", "name=A,B"),
            *([_field(context, "Pair by", "pair_by", "metadata name")] if from_events else []),
        )
        if split:
            sides = Sides.read(tx, split)
            turned, only = context.settings.lower_is_better, [key] if key else []
            if task:
                sides.pair_by(task, "pair_by")
            changes = sides.changes(turned, only)
            found = [(it, sides.causes(it, from_events=from_events)) for it in changes]
            content = parts.nothing_matches("/compare")
            if changes and sides.keys:
                cards = [_card(context, split, it, causes) for it, causes in found if causes]
                counts = _counts(sides, unscored(sides, turned, only), changes)
                content = counts, _table(changes), cards, _notes(cards, from_events)
    content = content or parts.first_step(context) or _how_to_split()
    return layout.page(context, "/compare", "Compare", h.h1("Compare"), bar, content)


def _read_split(context: Context, wanted: Filter) -> Split | None:
    at, between = context.query.one("at"), context.query.one("between")
    if at and between:
        raise FilterError("give at or between, not both")
    if at:
        return split_at(wanted, parse_start([at], "at"))
    return split_between(wanted, between, "between") if between else None


def _field(context: Context, label: str, name: str, hint: str) -> Markup:
    return controls.field(context, label, name, type="search", placeholder=hint)


def _how_to_split() -> Markup:
    return parts.empty(
        "Choose two sides",
        "Split at a time to compare before with after, or between two values, such as ",
        h.code("environment=production,staging"),
        ", ",
        h.code("version=1,2"),
        " or those of a metadata field.",
    )


def _counts(sides: Sides, missing: Unscored, changes: list[Change]) -> Iterator[Markup]:
    left_out = f" This leaves out {plural(missing.sessions, 'session')} with no result yet."
    yield h.p(
        f"The baseline has {plural(len(sides.baseline), 'session')}, and the candidate"
        f" {len(sides.candidate):,}. Beside each mean are its count and coverage.",
        missing.sessions > 0 and left_out,
        class_="faint",
    )
    if missing.at_risk and not any(it.verdict in ALARMS for it in changes):
        yield h.p(
            "Sessions with no result, such as ",
            parts.session_link(missing.overdue[0]),
            f", could still fail {listing(missing.at_risk)}.",
            class_="notice bad",
        )


def _table(changes: list[Change]) -> Markup:
    head = ["Score", "Verdict", *map(str.capitalize, changes[0].headings())]
    rows = (
        [it.key, h.span(it.verdict, class_=_TONES.get(it.verdict, "badge")), *it.cells()]
        for it in changes
    )
    return h.section(parts.table(head, rows, range(2, 7)), class_="card flush")


def _card(context: Context, split: Split, change: Change, causes: list[Cause]) -> Markup:
    worse = split.baseline if change.verdict == IMPROVED else split.candidate

    def item(cause: Cause) -> Markup:
        link = _sessions_link(context, worse, change.key, cause)
        # The name between backticks is set as code.
        before, name, after = cause.phrase().split("`", 2)
        return h.li(
            h.span(f"{cause.share:.0%}", class_="figure"),
            h.p(before.capitalize(), h.code(name), after, ". ", link),
            h.ul((h.li(parts.session_link(it)) for it in cause.sessions), class_="worst"),
        )

    return parts.card(
        f"{change.key} {LEADS[change.verdict]}", h.ol(map(item, causes), class_="causes")
    )


def _sessions_link(context: Context, side: Part, key: str, cause: Cause) -> Markup:
    """A link to a cause's sessions on one side. A facet has the name of its filter."""
    wanted, fields = side.wanted, dict(side.wanted.metadata)
    filters: dict[str, Any] = {"key": key, "current": "true", "env": wanted.session_environments}
    if cause.facet.startswith(META):
        fields[cause.facet.removeprefix(META)] = [cause.value]
    else:
        filters["env" if cause.facet == "environment" else cause.facet] = cause.value
    filters["meta"] = [f"{name}={it}" for name, values in fields.items() for it in values]
    since, until = wanted.started_from, wanted.started_until
    first = None if since is None else format_time(since)
    last = None if until is None else format_time(until - 1)
    return h.a("All of them", href=controls.sessions_between(context, first, last, **filters))


def _notes(cards: list[Markup], from_events: bool) -> Markup:
    return h.p(
        CAUTION if cards else "No cause stands out.",
        not from_events and " Models, errors and metadata are left out: they need events:read.",
        class_="faint",
    )
