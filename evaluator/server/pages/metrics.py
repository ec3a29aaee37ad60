"""The Metrics page: latency, tokens and cost."""

from collections.abc import Callable, Iterator
from typing import Any

from ...store.reports.usage import MAX_LATENCIES, Tally, Usage, usage
from ...text import plural, shorten
from ...times import format_span
from ...web.messages import Response
from ..context import Context
from . import controls, layout, parts
from .charts import Line, chart, legend
from .markup import Markup, h, join

_MAX_ROWS = 50
_OWN_COLOURS = 5
_SPLITS = {"model": "Model", "agent": "Agent"}


def page(context: Context) -> Response:
    wanted = controls.read_filter(context, "split")
    split = context.query.choice("split", *_SPLITS)
    with context.db.read() as tx:
        found = usage(tx, wanted, context.prices)
        bar = controls.filter_bar(
            context, tx, controls.select(context, "Stack by", "split", _SPLITS)
        )
    if found:
        content = join(_report(found, split))
    else:
        content = (
            parts.nothing_matches("/usage")
            if controls.is_filtered(wanted)
            else parts.no_sessions(context)
        )
    return layout.page(context, "/usage", "Metrics", h.h1("Metrics"), bar, content)


def _report(found: Usage, split: str) -> Iterator[Markup]:
    totals = found.by("kind", "session", "model", "tool")
    sessions, models, tools, spent = totals["session"], totals["model"], totals["tool"], Tally()
    spent.add(models)
    spent.add(tools)
    unpriced = (
        f"{plural(spent.unpriced, 'call')} unpriced" if spent.unpriced else "every call priced"
    )
    yield parts.tiles(
        ("Sessions", f"{sessions.count:,}", _percentiles(sessions)),
        ("Model calls", f"{models.count:,}", _percentiles(models)),
        ("Tool calls", f"{tools.count:,}", _percentiles(tools)),
        ("Tokens in", _count(models.input_tokens), [_count(models.output_tokens), " out"]),
        (
            "Cost",
            _dollars(spent.cost) if spent.cost is not None else _cost(spent),
            models.count > 0 and unpriced,
        ),
    )
    if found.sampled:
        note = f"Percentiles come from an even sample of about {MAX_LATENCIES:,}. Totals are exact."
        yield h.p(note, class_="faint")
    yield h.div(
        (_latency(found, kind) for kind in ("session", "model", "tool")), class_="grid three"
    )
    yield h.div(
        _stack(
            found,
            split,
            "Tokens",
            _tokens,
            parts.compact,
            "Send input_tokens and output_tokens with each model_response.",
        ),
        _stack(
            found,
            split,
            "Cost",
            lambda it: it.cost,
            _dollars,
            "Unpriced. Send cost_usd, or name a price file in EVALUATOR_PRICES.",
        ),
        class_="grid",
    )
    yield _agents(found)
    yield _calls(found, "model", "Model", "Tokens in", "Tokens out", "Cost")
    yield _calls(found, "tool", "Tool")


def _latency(found: Usage, kind: str) -> Markup:
    title, tallies = f"{kind.capitalize()} latency", found.by("bucket", kind)
    lines = [
        Line(
            name,
            colour,
            {int(at): ms for at, it in tallies.items() if (ms := it.latency(share)) is not None},
        )
        for colour, (name, share) in enumerate((("p50", 0.5), ("p95", 0.95)))
    ]
    if not lines[0].values:
        return parts.card(
            title, h.p("No times here. Send events that have timestamps.", class_="faint")
        )
    drawing = chart(title, found.buckets, lines, lambda ms: format_span(ms * 1000))
    return parts.card(title, drawing, aside=legend(lines))


def _stack(
    found: Usage,
    split: str,
    title: str,
    measure: Callable[[Tally], float | None],
    spell: Callable[[float], str],
    advice: str,
) -> Markup:
    """The busiest models or agents keep their colour from chart to chart. The rest share one."""
    dimension = "name" if split == "model" else "agent"
    totals = found.by(dimension, "model")
    busiest = sorted(totals, key=lambda name: -totals[name].count)[:_OWN_COLOURS]
    colours = {name: colour for colour, name in enumerate(busiest)}
    series: dict[int, dict[int, float]] = {}
    for cell, tally in found.cells.items():
        if (value := measure(tally)) is not None:
            values = series.setdefault(colours.get(getattr(cell, dimension), _OWN_COLOURS), {})
            values[cell.bucket] = values.get(cell.bucket, 0) + value
    names = {colour: _name(str(name)) for name, colour in colours.items()}
    lines = [Line(names.get(colour, "other"), colour, series[colour]) for colour in sorted(series)]
    if not lines:
        return parts.card(title, h.p(advice, class_="faint"))
    return parts.card(title, chart(title, found.buckets, lines, spell, bars=True), legend(lines))


def _agents(found: Usage) -> Markup:
    sessions, models, tools = (found.by("agent", kind) for kind in ("session", "model", "tool"))
    spent = found.by("agent", "model", "tool")
    names = sorted({*sessions, *spent}, key=lambda name: (-sessions[name].count, str(name)))
    rows = [
        [
            name,
            f"{sessions[name].count:,}",
            *_latencies(sessions[name]),
            f"{models[name].count:,}",
            *_latencies(models[name]),
            f"{tools[name].count:,}",
            *_latencies(tools[name]),
            _count(_tokens(models[name])),
            _cost(spent[name]),
        ]
        for name in names[:_MAX_ROWS]
    ]
    head = [
        "Agent",
        "Sessions",
        "p50",
        "p95",
        "Model calls",
        "p50",
        "p95",
        "Tool calls",
        "p50",
        "p95",
    ]
    return _breakdown([*head, "Tokens", "Cost"], rows, len(names))


def _calls(found: Usage, kind: str, title: str, *more: str) -> Markup:
    ranked = sorted(found.by("name", kind).items(), key=lambda pair: -pair[1].count)
    rows = [
        [
            _name(str(name)),
            f"{it.count:,}",
            f"{it.errors:,}",
            *_latencies(it),
            *((_count(it.input_tokens), _count(it.output_tokens), _cost(it)) if more else ()),
        ]
        for name, it in ranked[:_MAX_ROWS]
    ]
    return _breakdown([title, "Calls", "Errors", "p50", "p95", *more], rows, len(ranked))


def _breakdown(head: list[str], rows: list[list[Any]], total: int) -> Markup:
    note = total > len(rows) and h.span(f"the top {len(rows)} of {total:,}", class_="faint")
    table = parts.table(head, rows, range(1, len(head)))
    return parts.card(f"By {head[0].lower()}", table, aside=note) if rows else Markup()


def _name(name: str) -> str:
    return shorten(name, 60) or "(unnamed)"


def _tokens(tally: Tally) -> int | None:
    known = [count for count in (tally.input_tokens, tally.output_tokens) if count is not None]
    return sum(known) if known else None


def _count(value: int | None) -> Any:
    return parts.MISSING if value is None else f"{value:,}"


def _latencies(tally: Tally) -> list[Any]:
    return [parts.milliseconds(tally.latency(share)) for share in (0.5, 0.95)]


def _percentiles(tally: Tally) -> Any:
    p50, p95 = _latencies(tally)
    return [h.span("p50 ", p50, class_="unbroken"), " · ", h.span("p95 ", p95, class_="unbroken")]


def _dollars(value: float) -> str:
    return f"${value:,.2f}" if value >= 0.1 or not value else f"${value:.2g}"


def _cost(tally: Tally) -> Any:
    if tally.cost is None:
        return h.span("unpriced", class_="faint") if tally.unpriced else parts.MISSING
    rest = tally.unpriced > 0 and h.span(f" + {tally.unpriced:,} unpriced", class_="faint")
    return _dollars(tally.cost), rest
