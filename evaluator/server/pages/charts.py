"""Charts over time, as inline SVG.

Positions are percentages, so a chart fills any width while its text and strokes keep their size.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ...store.reports.buckets import Buckets
from ...text import shorten
from ...times import DAY, format_span, parse_time
from .markup import Markup, h

_MAX_LABELS = 6
_MAX_MARKS = 12
_HUGE = 1e300


@dataclass(frozen=True)
class Line:
    """`values` are by bucket, and `colour` is 0 to 5. `link` gives where a point leads."""

    name: str
    colour: int
    values: Mapping[int, float]
    link: Callable[[int], str] | None = None


def swatch(colour: int) -> Markup:
    return h.span(class_=f"swatch c{colour}", aria_hidden="true")


def legend(lines: Sequence[Line]) -> Markup:
    return h.div((h.span(swatch(it.colour), shorten(it.name, 40)) for it in lines), class_="legend")


def chart(
    label: str,
    buckets: Buckets,
    lines: Sequence[Line],
    spell: Callable[[float], str],
    *,
    top: float = 0,
    bars: bool = False,
    marks: Sequence[tuple[int, str]] = (),
) -> Markup:
    """The axis takes in 0, `top` and every value. `bars` stack. `marks` are (time, label)."""
    values = [value for line in lines for value in line.values.values()]
    if bars:
        values = [sum(line.values.get(at, 0) for line in lines) for at in range(buckets.count)]
    ticks = _ticks(max(min([0, *values]), -_HUGE), min(max([top, *values]), _HUGE))

    def x(bucket: float) -> float:
        return round((bucket + 0.5) / buckets.count * 100, 2)

    def y(value: float) -> float:
        return round(min(max((ticks[-1] - value) / (ticks[-1] - ticks[0]), 0), 1) * 100, 2)

    def tip(line: Line, bucket: int) -> Markup:
        when = buckets.bounds(bucket)[0][:16].replace("T", " ")
        span = format_span(buckets.size)
        return h.title(f"{line.name}: {spell(line.values[bucket])} ({span} from {when})")

    def curves() -> Iterator[Markup]:
        for line in lines:
            ordered = sorted(line.values.items())
            path = [  # Dotted where it crosses buckets that have no value.
                h.line(
                    x1=f"{x(a)}%",
                    y1=f"{y(low)}%",
                    x2=f"{x(b)}%",
                    y2=f"{y(high)}%",
                    class_="gap" if b > a + 1 else None,
                )
                for (a, low), (b, high) in pairwise(ordered)
            ]
            dots = []
            for at, value in ordered:
                dot = h.circle(tip(line, at), cx=f"{x(at)}%", cy=f"{y(value)}%", r=3)
                dots.append(h.a(dot, href=line.link(at), tabindex=-1) if line.link else dot)
            yield h.g(path, dots, class_=f"curve c{line.colour}")

    def columns() -> Iterator[Markup]:
        width = min(70 / buckets.count, 8)
        for at in range(buckets.count):
            base = 0.0
            for line in (line for line in lines if at in line.values):
                peak = base + line.values[at]
                box = {
                    "x": x(at) - width / 2,
                    "y": y(peak),
                    "width": width,
                    "height": y(base) - y(peak),
                }
                sides = {name: f"{size:.2f}%" for name, size in box.items()}
                yield h.rect(tip(line, at), **sides, class_=f"c{line.colour}")
                base = peak

    grid = (
        (
            h.line(x1=0, x2="100%", y1=f"{y(tick)}%", y2=f"{y(tick)}%"),
            h.text(spell(tick), x=-8, y=f"{y(tick)}%", dy=4, text_anchor="end"),
        )
        for tick in ticks
    )
    step = math.ceil(buckets.count / _MAX_LABELS)
    dates = (
        h.text(_date(buckets, at), x=f"{x(at)}%", y="100%", dy=20, class_=f"date d{index % 2}")
        for index, at in enumerate(range(0, buckets.count, step))
    )
    flags = (
        _flag(x((at - buckets.start) / buckets.size - 0.5), text)
        for at, text in marks[-_MAX_MARKS:]
    )
    drawing = h.g(grid, dates, class_="axis"), flags, columns() if bars else curves()
    return h.div(h.svg(drawing, role="img", aria_label=label), class_="chart")


def _flag(at: float, text: str) -> Markup:
    anchor, shift = ("end", -5) if at > 75 else ("start", 5)
    return h.g(
        h.title(f"Evaluator version {text} begins"),
        h.line(x1=f"{at}%", x2=f"{at}%", y1=-16, y2="100%"),
        h.text(shorten(text, 20), x=f"{at}%", dx=shift, y=-8, text_anchor=anchor),
        class_="mark",
    )


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that span `low` to `high`."""
    rough = max(high - low, 1e-290) / 4 if high > low else 0.25
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * it for it in (1, 2, 2.5, 5, 10) if power * it >= rough * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [index * step for index in range(first, max(last, first + 1) + 1)]


def _date(buckets: Buckets, bucket: int) -> str:
    moment, span = parse_time(buckets.bounds(bucket)[0]), buckets.size * buckets.count
    day, clock = f"{moment:%b} {moment.day}", f"{moment:%H:%M}"
    if buckets.size >= DAY:
        return f"{moment:%b %Y}" if span > 300 * DAY else day
    return f"{day} {clock}" if span > DAY else clock
