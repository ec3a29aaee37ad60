"""Charts over time, as inline SVG.

Positions are percentages, so a chart fills any width while its text and strokes keep their size.
"""

import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ...store.reports.buckets import Buckets
from ...text import shorten
from ...times import clock, format_span
from .axes import dates, number_ticks
from .markup import Markup, h

_HUGE = 1e300
# These are percentages of the chart: a point's height and width, and a letter's width on a phone.
_POINT_HEIGHT, _POINT_WIDTH, _LETTER = 4, 1.4, 2.5


@dataclass(frozen=True)
class Line:
    """`values` are by bucket, and `colour` is 0 to 5.

    For a bucket, `link` gives where its point or bar leads, and `note` what it was made from,
    such as "12 calls".
    """

    name: str
    colour: int
    values: Mapping[int, float]
    link: Callable[[int], str | None] | None = None
    note: Callable[[int], str] | None = None


class Mark(NamedTuple):
    """A moment to point out. `kind` is its class in the style sheet."""

    at: int
    label: str
    tip: str
    link: str
    kind: str


def colours(names: Collection[str], leaders: Sequence[str], count: int) -> dict[str, int]:
    """A page's `leaders` keep their colours from chart to chart. Other names take what is free."""
    kept = {name: colour for colour, name in enumerate(leaders) if name in names}
    free = (colour for colour in reversed(range(count)) if colour not in kept.values())
    return {name: kept[name] if name in kept else next(free) for name in names}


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
    ticks: Callable[[float, float], list[float]] = number_ticks,
    marks: Sequence[Mark] = (),
    date_link: Callable[[int], str] | None = None,
) -> Markup:
    """The axis takes in 0, `top` and every value. `bars` stack. `ticks` is one from `axes`."""
    values = [value for line in lines for value in line.values.values()]
    if bars:
        values = [sum(line.values.get(at, 0) for line in lines) for at in range(buckets.count)]
    levels = ticks(max(min([0, *values]), -_HUGE), min(max([top, *values]), _HUGE))
    plot = _Plot(buckets, levels[0], levels[-1], spell)
    grid = (
        (
            h.line(x1=0, x2="100%", y1=f"{plot.y(it)}%", y2=f"{plot.y(it)}%"),
            h.text(spell(it), x=-8, y=f"{plot.y(it)}%", dy=4, text_anchor="end"),
        )
        for it in levels
    )
    drawing = (
        h.g(grid, plot.dates(date_link), class_="axis"),
        plot.flags(marks),
        plot.columns(lines) if bars else plot.curves(lines),
    )
    end = f"after-{zlib.crc32(label.encode()):x}"
    return h.div(
        h.a("Skip this chart", href=f"#{end}", class_="past"),
        h.svg(drawing, role="group", aria_label=label),
        h.span(id=end),
        class_="chart",
    )


@dataclass(frozen=True)
class _Plot:
    buckets: Buckets
    low: float
    high: float
    spell: Callable[[float], str]

    def x(self, bucket: float) -> float:
        return round((bucket + 0.5) / self.buckets.count * 100, 2)

    def y(self, value: float) -> float:
        return round(min(max((self.high - value) / (self.high - self.low), 0), 1) * 100, 2)

    def dates(self, link: Callable[[int], str] | None) -> Iterator[Markup]:
        for index, (bucket, date) in enumerate(dates(self.buckets)):
            text = h.text(date, x=f"{self.x(bucket)}%", y="100%", dy=20)
            linked = link and bucket > 0 and h.a(text, href=link(bucket))  # Nothing is before 0.
            yield h.g(linked or text, class_=f"date d{index % 2}")

    def curves(self, lines: Sequence[Line]) -> Iterator[Markup]:
        places = self._places(lines)
        dots = []
        for index, line in enumerate(lines):
            spots = [(at, *places[index, at]) for at in sorted(line.values)]
            path = (  # It is dotted where it crosses buckets that have no value.
                h.line(x1=x1, y1=y1, x2=x2, y2=y2, class_="gap" if b > a + 1 else None)
                for (a, x1, y1), (b, x2, y2) in pairwise(spots)
            )
            yield h.g(path, class_=f"curve c{line.colour}")
            dots += [self._datum(h.circle, line, at, cx=x, cy=y, r="3") for at, x, y in spots]
        yield from dots  # They come last, so that no line covers one.

    def _places(self, lines: Sequence[Line]) -> dict[tuple[int, int], tuple[str, str]]:
        """Points that would hide each other stand side by side. The keys are line and bucket."""
        places = {}
        for at in range(self.buckets.count):
            heights = [(self.y(it.values[at]), n) for n, it in enumerate(lines) if at in it.values]
            crowds: list[list[tuple[float, int]]] = []
            for y, index in sorted(heights):
                if not crowds or y - crowds[-1][-1][0] >= _POINT_HEIGHT:
                    crowds.append([])
                crowds[-1].append((y, index))
            for crowd in crowds:
                gap = min(_POINT_WIDTH * self.buckets.count / 100, 1 / len(crowd))
                for place, (y, index) in enumerate(sorted(crowd, key=lambda it: it[1])):
                    x = self.x(at + (place - (len(crowd) - 1) / 2) * gap)
                    places[index, at] = f"{x}%", f"{y}%"
        return places

    def columns(self, lines: Sequence[Line]) -> Iterator[Markup]:
        width = min(70 / self.buckets.count, 8)
        for at in range(self.buckets.count):
            base = 0.0
            for line in (line for line in lines if at in line.values):
                peak = base + line.values[at]
                box = {
                    "x": self.x(at) - width / 2,
                    "y": self.y(peak),
                    "width": width,
                    "height": self.y(base) - self.y(peak),
                }
                sides = {name: f"{size:.2f}%" for name, size in box.items()}
                yield self._datum(h.rect, line, at, **sides)
                base = peak

    def _datum(self, shape: Callable[..., Markup], line: Line, bucket: int, **place: str) -> Markup:
        when = clock(self.buckets.bounds(bucket)[0], seconds=False)
        note = f", {line.note(bucket)}" if line.note else ""
        tip = f"{line.name}: {self.spell(line.values[bucket])}{note}"
        tip += f" ({format_span(self.buckets.size)} from {when})"
        drawn = shape(h.title(tip), **place, class_=f"c{line.colour}")
        target = line.link and line.link(bucket)
        return h.a(drawn, href=target, aria_label=tip) if target else drawn

    def flags(self, marks: Sequence[Mark]) -> Iterator[Markup]:
        """Where labels would overprint, the later mark keeps its own."""
        free = 100.0
        for mark in sorted(marks, reverse=True):
            x = self.x((mark.at - self.buckets.start) / self.buckets.size - 0.5)
            label = shorten(mark.label, 16)
            width = (len(label) + 2) * _LETTER
            fits_right = x + width <= free
            anchor, shift = ("start", 7) if fits_right else ("end", -7)
            labelled = fits_right or width <= x <= free
            free = min(free, x - width if labelled and not fits_right else x)
            yield h.a(
                h.title(mark.tip),
                h.line(x1=f"{x}%", x2=f"{x}%", y1=-12, y2="100%"),
                h.ellipse(cx=f"{x}%", cy=-12, rx=4, ry=4),
                labelled and h.text(label, x=f"{x}%", dx=shift, y=-8, text_anchor=anchor),
                href=mark.link,
                aria_label=mark.tip,
                class_=f"mark {mark.kind}",
            )
