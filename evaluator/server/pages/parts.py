"""Small pieces that several pages use."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ...invocation import command_line
from ...store.orgs import has_sessions
from ...text import format_score, shorten
from ...times import clock, format_span
from ..connecting import exporter_settings
from ..context import Context
from .markup import Markup, h, url

MISSING = h.span("\N{EN DASH}", class_="faint", title="None recorded")
_TONES = {
    **dict.fromkeys(("healthy", "done", "pass", "resolved"), "good"),
    **dict.fromkeys(("timeout", "retry", "held"), "warn"),
    **dict.fromkeys(("failing", "failed", "error", "fail", "open"), "bad"),
}


def session_link(session_id: str) -> Markup:
    return h.a(shorten(session_id, 60), href=url("/session", id=session_id), class_="id")


def short_names(names: Iterable[str], limit: int) -> dict[str, str]:
    """Leave out the middle of each long name, unless it would then look like another."""
    half = limit // 2
    short = {it: it if len(it) <= limit else f"{it[:half]}…{it[1 - half :]}" for it in names}
    uses = Counter(short.values())
    return {name: it if uses[it] == 1 else name for name, it in short.items()}


def badge(state: str) -> Markup:
    return h.span(state, class_=f"badge {_TONES.get(state, '')}".strip())


def facts(*items: Any, id: str | None = None) -> Markup:
    """A line of short facts, from which the empty ones are left out."""
    return h.ul((h.li(it) for it in items if it), class_="facts", id=id)


def moment(timestamp: str, seconds: bool = False) -> Markup:
    return h.time(clock(timestamp, seconds=seconds), datetime=timestamp, title=timestamp)


def milliseconds(value: float | None) -> Any:
    return MISSING if value is None else format_span(value * 1000)


def compact(value: float) -> str:
    for suffix, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if size * 0.9995 <= abs(value) < 1e12:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def dollars(value: float) -> str:
    """Show cents, or three significant digits under a dollar, and never an exponent."""
    digits = 2 - math.floor(math.log10(value)) if 1e-12 < value < 1 else 2
    whole, _, fraction = f"{value:,.{digits}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def score_text(value: float | None) -> Any:
    return MISSING if value is None else format_score(value)


def shown_alike(bound: float, direction: int) -> float:
    """Find the furthest score below (-1) or above (1) that shows as `bound`, if any shows so."""
    shown = format_score(bound)
    if float(shown.replace(",", "")) != bound:
        return bound
    beyond = bound + direction * max(abs(bound), 1)
    for _ in range(64):
        middle = bound / 2 + beyond / 2
        bound, beyond = (middle, beyond) if format_score(middle) == shown else (bound, middle)
    return bound


def bar(value: float, low: float = 0, high: float = 1, *, lower_is_better: bool = False) -> Markup:
    """Draw from zero to `value`, on a scale that holds it. Only 0..1 is coloured as a grade."""
    low, high = min(low, value, 0), max(high, value)
    zero, end = ((at / 2 - low / 2) / (high / 2 - low / 2) * 100 for at in (0, value))
    merit = 1 - value if lower_is_better else value
    grade = "good" if merit >= 0.8 else "warn" if merit >= 0.5 else "bad"
    filled = h.rect(
        x=f"{min(zero, end):.1f}%", width=f"{max(abs(end - zero), 3):.1f}%", height="100%"
    )
    return h.svg(filled, class_=f"bar {grade if (low, high) == (0, 1) else ''}", aria_hidden="true")


def table(
    head: Sequence[Any],
    rows: Iterable[Sequence[Any]],
    numeric: Collection[int] = (),
    kind: str = "",
) -> Markup:
    classes = ["number" if index in numeric else None for index in range(len(head))]
    titles = h.tr(
        h.th(title, scope="col", class_=it) for title, it in zip(head, classes, strict=True)
    )
    lines = (
        h.tr(h.td(cell, class_=it) for cell, it in zip(row, classes, strict=True)) for row in rows
    )
    return h.div(h.table(h.thead(titles), h.tbody(lines), class_=kind or None), class_="scroll")


def card(title: Any, *content: Any, aside: Any = None) -> Markup:
    return h.section(h.div(h.h2(title), aside, class_="heading"), content, class_="card")


def tiles(*figures: tuple[str, Any, Any]) -> Markup:
    """Each tile is a label, a figure and a note."""
    items = (
        h.div(h.dt(label), h.dd(figure), h.dd(note, class_="note"))
        for label, figure, note in figures
    )
    return h.dl(items, class_="tiles")


def empty(title: str, *advice: Any) -> Markup:
    return h.section(h.h2(title), h.p(advice), class_="card empty")


def command(context: Context, words: str) -> Markup:
    return h.pre(command_line(words, context.org), class_="command")


def no_sessions(context: Context) -> Markup:
    return h.section(
        h.h2("No sessions yet"),
        h.p("Make a key for your agent:"),
        command(context, "keys create NAME --permission events:add"),
        h.p("Point its OpenTelemetry exporter here with that key:"),
        h.pre("\n".join(exporter_settings(context.url))),
        h.p("Or POST events and transcripts to ", h.code("/v1/events"), ", or load files:"),
        command(context, "ingest PATH"),
        class_="card empty",
    )


def first_step(context: Context) -> Markup | None:
    """Say how to get sessions in, if the organization has none."""
    with context.db.read() as tx:
        return None if has_sessions(tx, context.org) else no_sessions(context)


def nothing_matches(path: str) -> Markup:
    clear = h.a("clear them", href=path)
    return empty("Nothing matches", "Loosen the filters, or ", clear, ".")


def pager(*links: tuple[str, str | None], note: Any = None) -> Markup | None:
    shown = [h.a(label, href=target, class_="button") for label, target in links if target]
    return (
        h.nav(h.span(note, class_="faint"), shown, class_="pager", aria_label="Pages")
        if shown
        else None
    )
