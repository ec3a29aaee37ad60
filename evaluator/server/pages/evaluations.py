"""The Evaluations page: each score over time, and the way down to the worst sessions."""

from functools import partial
from typing import Any

from ...store.evaluations import score_keys
from ...store.reports.scores import MAX_SERIES, KeyTrend, Series, Trends, trends
from ...text import format_score, plural, shorten, storable
from ...times import format_span
from ...web.messages import Response
from ..context import Context
from . import controls, layout, parts
from .charts import Line, chart, swatch
from .markup import Markup, h

_KEYS_PER_PAGE = 6
_SPLITS = {"agent": "Agent", "env": "Environment", "none": "Nothing"}
_COLUMNS = {"agent": "agent_id", "env": "environment", "none": None}
_META = "meta."


def page(context: Context) -> Response:
    wanted = controls.read_filter(context, "split", "key", "page")
    split, number = context.query.one("split"), context.query.number("page", 1)
    if meta := _metadata_name(split):
        context.caller.require("events:read")
    else:
        split = context.query.choice("split", *_SPLITS)
    with context.db.read() as tx:
        every_key = score_keys(tx, context.org)
        keys = [key for key in every_key if context.query.one("key") in ("", key)]
        shown = keys[(number - 1) * _KEYS_PER_PAGE : number * _KEYS_PER_PAGE]
        found = trends(tx, wanted, shown, _COLUMNS.get(split), meta) if shown else None
        names = {_META + name: name for name in controls.metadata_names(context, tx)}
        bar = controls.filter_bar(
            context,
            tx,
            controls.select(
                context, "Score", "key", {"": "All", **{key: key for key in every_key}}
            ),
            controls.select(context, "Split by", "split", _SPLITS | names),
        )
    content: Any
    if found:
        note = (
            f"The latest results of {plural(found.sessions, 'session')}, each placed "
            f"when it ran (UTC). "
            f"A point is the mean over {format_span(found.buckets.size)} and links to its sessions."
        )
        if len(found.groups) > MAX_SERIES:
            note += f" The {MAX_SERIES} largest of {len(found.groups):,} groups are drawn."
        cards = (_card(context, found, trend, split) for trend in found.keys)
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


def _metadata_name(split: str) -> str | None:
    return storable(split.removeprefix(_META)) if split.startswith(_META) else None


def _card(context: Context, found: Trends, trend: KeyTrend, split: str) -> Markup:
    overall, meta = trend.overall, _metadata_name(split)
    failures = overall.failed > 0 and h.p(
        f"This scorer failed on {plural(overall.failed, 'session')}. ",
        h.a(
            "Sessions with a failed scorer",
            href=controls.other_page(context, "/", incomplete="true"),
        ),
        class_="notice bad",
    )
    if not overall.points:
        nothing = h.p("No session here has this score. Widen the filters.", class_="faint")
        return parts.card(trend.key, failures or nothing)

    def sessions_in(group: str, bucket: int) -> str:
        window = dict(zip(("from", "to"), found.buckets.bounds(bucket), strict=True))
        narrowed: dict[str, Any] = {split: group} if trend.groups else {}
        if narrowed and meta:
            others = [it for it in context.query.all("meta") if not it.startswith(f"{meta}=")]
            narrowed = {"meta": [*others, f"{meta}={group}"]}
        return controls.other_page(context, "/", since=None, key=trend.key, **window, **narrowed)

    groups = trend.groups or {"All": overall}
    lines = [
        Line(
            name,
            colour,
            {at: it.mean for at, it in series.points.items()},
            partial(sessions_in, name),
        )
        for colour, (name, series) in enumerate(groups.items())
    ]
    rows = [_row([swatch(it.colour), shorten(it.name, 40)], groups[it.name]) for it in lines]
    if len(groups) > 1:
        rows.append(_row(h.b("All"), overall))
    label = f"Mean {trend.key} over time"
    worst = (
        h.li(parts.session_link(name), h.b(format_score(value))) for name, value in trend.worst
    )
    below = controls.other_page(context, "/", key=trend.key, max=overall.mean)
    return parts.card(
        trend.key,
        failures,
        chart(label, found.buckets, lines, _tick, top=1, marks=found.versions),
        parts.table(
            [(meta or _SPLITS[split]) if trend.groups else "", "Mean", "Median", "Coverage"],
            rows,
            (1, 2, 3),
        ),
        h.div(h.h3("Lowest"), h.a("All at or below the mean", href=below), class_="heading"),
        h.ul(worst, class_="worst"),
        aside=h.span(parts.score_text(overall.mean), class_="figure", title="Mean"),
    )


def _row(name: Any, series: Series) -> list[Any]:
    coverage = f"{series.totals.count:,} of {series.sessions:,}"
    if series.failed:
        coverage += f", {series.failed:,} failed"
    return [name, parts.score_text(series.mean), parts.score_text(series.median), coverage]


def _tick(value: float) -> str:
    return format_score(value) if abs(value) < 10 else parts.compact(value)
