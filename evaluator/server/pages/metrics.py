"""The Metrics page: latency, tokens, cost and errors."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...store.conditions import SESSIONS
from ...store.reports import errors
from ...store.reports.sums import Sums
from ...store.reports.usage import Usage, UsageTotals, usage
from ...store.selection import searched
from ...text import plural
from ...times import format_time
from ...web.messages import Response
from ..context import Context
from . import controls, layout, parts
from .markup import Markup, h, join
from .usage_charts import PERCENTILES, UsageCharts, shown_name

_MAX_ROWS = 50
_SPLITS = {"model": "Model or tool", "agent": "Agent"}
_KINDS = ("session", "model", "tool")
_TOKENS = {
    "Tokens in": "input_tokens",
    "Cache reads": "cache_read_tokens",
    "Cache writes": "cache_write_tokens",
    "Tokens out": "output_tokens",
}


def page(context: Context) -> Response:
    wanted = controls.read_filter(context, "split")
    split = context.query.choice("split", *_SPLITS)
    sums = Sums()
    with context.db.read() as tx:
        selected = searched(tx, SESSIONS, wanted)
        found = usage(tx, selected, context.prices, sums)
        failures = errors.groups(tx, selected, found.buckets, _MAX_ROWS, sums) if found else ([], 0)
        bar = controls.filter_bar(
            context, tx, controls.select(context, "Stack by", "split", _SPLITS)
        )
    sums.save(context.db)
    if found:
        charts = UsageCharts(context, wanted, found, "agent" if split == "agent" else "name")
        content = join(
            [
                *_totals(found),
                h.div(map(charts.latency, _KINDS), class_="grid three"),
                h.div(charts.stacks(), class_="grid"),
                _errors(context, *failures),
                _agents(context, found),
                _calls(found, "model"),
                _calls(found, "tool"),
            ]
        )
    elif controls.is_filtered(wanted):
        content = parts.nothing_matches("/usage")
    else:
        content = parts.no_sessions(context)
    return layout.page(context, "/usage", "Metrics", h.h1("Metrics"), bar, content)


def _totals(found: Usage) -> Iterator[Markup]:
    sessions, models, tools = map(found.of, _KINDS)
    spent, cached = _sum(models, tools), models.cache_read_tokens
    tokens = [
        cached is not None and [h.span(f"{cached:,} cached", class_="unbroken"), " · "],
        h.span(_count(models.output_tokens), " out", class_="unbroken"),
    ]
    priced = f"{plural(spent.unpriced, 'call')} unpriced" if spent.unpriced else "every call priced"
    cost = _cost(spent) if spent.cost is None else parts.dollars(spent.cost)
    yield parts.tiles(
        ("Sessions", _count(sessions.count), _percentiles(sessions)),
        ("Model calls", _count(models.count), _percentiles(models)),
        ("Tool calls", _count(tools.count), _percentiles(tools)),
        ("Errors", _count(spent.errors), f"{models.errors:,} model · {tools.errors:,} tool"),
        ("Tokens in", _count(models.input_tokens), tokens),
        ("Cost", cost, models.count > 0 and priced),
    )


def _errors(context: Context, groups: Sequence[errors.ErrorGroup], total: int) -> Markup:
    rows = [
        [
            h.a(it.label, href=controls.other_page(context, "/", error=it.label), dir="auto"),
            _count(it.calls),
            _count(it.sessions),
            it.kind,
            parts.moment(format_time(it.last_at)),
        ]
        for it in groups
    ]
    head = ["Name and message", "Calls", "Sessions", "Kind", "Latest session"]
    return _breakdown("Errors", head, rows, total, numeric=(1, 2, 4), kind="errors")


def _agents(context: Context, found: Usage) -> Markup:
    names, rows = found.busiest("agent", "session"), []
    for name in names[:_MAX_ROWS]:
        sessions, models, tools = (found.of(kind, "agent", name) for kind in _KINDS)
        link = h.a(shown_name(name), href=controls.other_page(context, "/", agent=name))
        spent = _sum(models, tools)
        figures = (cell for it in (sessions, models, tools) for cell in _count_and_times(it))
        rows.append([link, *figures, _count(spent.errors), _count(spent.tokens), _cost(spent)])
    counts = (
        word for it in ("Sessions", "Model calls", "Tool calls") for word in (it, *PERCENTILES)
    )
    return _breakdown("By agent", ["Agent", *counts, "Errors", "Tokens", "Cost"], rows, len(names))


def _calls(found: Usage, kind: str) -> Markup:
    """Only what some call recorded gets a column."""
    names, whole, rows = found.busiest("name", kind), found.of(kind), []
    tokens = {title: it for title, it in _TOKENS.items() if getattr(whole, it) is not None}
    has_cost = kind == "model" or whole.cost is not None
    for name in names[:_MAX_ROWS]:
        totals = found.of(kind, "name", name)
        used = (_count(getattr(totals, it)) for it in tokens.values())
        cost = [_cost(totals)] * has_cost
        rows.append(
            [shown_name(name), *_count_and_times(totals), _count(totals.errors), *used, *cost]
        )
    head = [kind.capitalize(), "Calls", *PERCENTILES, "Errors", *tokens, *["Cost"] * has_cost]
    return _breakdown(f"By {kind}", head, rows, len(names))


def _breakdown(
    title: str,
    head: list[str],
    rows: list[list[Any]],
    total: int,
    numeric: Sequence[int] = (),
    kind: str = "",
) -> Markup:
    note = total > len(rows) and h.span(f"the top {len(rows)} of {total:,}", class_="faint")
    table = parts.table(head, rows, numeric or range(1, len(head)), kind)
    return parts.card(title, table, aside=note) if rows else Markup()


def _sum(*tallies: UsageTotals) -> UsageTotals:
    total = UsageTotals()
    for totals in tallies:
        total.add(totals)
    return total


def _count(value: int | None) -> Any:
    return parts.MISSING if value is None else f"{value:,}"


def _count_and_times(totals: UsageTotals) -> list[Any]:
    times = (parts.milliseconds(totals.latency(share)) for share in PERCENTILES.values())
    return [_count(totals.count), *times]


def _percentiles(totals: UsageTotals) -> Any:
    p50, p95 = (
        h.span(name, " ", parts.milliseconds(totals.latency(share)), class_="unbroken")
        for name, share in PERCENTILES.items()
    )
    return [p50, " · ", p95]


def _cost(totals: UsageTotals) -> Any:
    if totals.cost is None:
        return h.span("unpriced", class_="faint") if totals.unpriced else parts.MISSING
    rest = totals.unpriced > 0 and h.span(f" + {totals.unpriced:,} unpriced", class_="faint")
    return parts.dollars(totals.cost), rest
