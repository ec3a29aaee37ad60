"""The charts of the Metrics page."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ...store.filters import Filter
from ...store.reports.usage import Usage, UsageTotals
from ...text import plural, shorten
from ...times import format_span
from ...trace.error_groups import UNNAMED
from ..context import Context
from . import controls, parts
from .axes import time_ticks
from .charts import Line, chart, colours, legend
from .markup import Markup, h

PERCENTILES = {"p50": 0.5, "p95": 0.95}
_OWN_COLOURS = 5
_MAX_LINKED_AGENTS = 20
_NO_TOKENS = "Send input_tokens and output_tokens with each model_response."
_NO_PRICES = "Unpriced. Send cost_usd, or name a price file in EVALUATOR_PRICES."


def shown_name(name: str) -> str:
    return shorten(name, 60) or UNNAMED


@dataclass(frozen=True)
class UsageCharts:
    """Bars are stacked by `dimension`, which is "name" or "agent"."""

    context: Context
    wanted: Filter
    found: Usage
    dimension: str

    def latency(self, kind: str) -> Markup:
        title = f"{kind.capitalize()} latency"
        by_bucket = self.found.by("bucket", kind)
        lines = [
            Line(
                name,
                colour,
                {at: ms for at, it in by_bucket.items() if (ms := it.latency(share)) is not None},
                partial(self._sessions, ()),
                lambda at: plural(by_bucket[at].timed, "session" if kind == "session" else "call"),
            )
            for colour, (name, share) in enumerate(PERCENTILES.items())
        ]
        if not lines[0].values:
            advice = "No times here. Send events that have timestamps."
            return parts.card(title, h.p(advice, class_="faint"))
        buckets = self.found.buckets
        drawing = chart(title, buckets, lines, lambda ms: format_span(ms * 1000), ticks=time_ticks)
        return parts.card(title, drawing, aside=legend(lines))

    def stacks(self) -> Iterator[Markup]:
        yield self._stack("Tokens", lambda it: it.tokens, parts.compact, _NO_TOKENS)
        yield self._stack("Cost", lambda it: it.cost, parts.dollars, _NO_PRICES)
        models, tools = self.found.of("model"), self.found.of("tool")
        if models.errors or tools.errors:
            yield self._stack("Failed calls", lambda it: it.errors or None, parts.compact)
        # Without this, a move to an unpriced model would look like a saving.
        if models.unpriced and (models.cost, tools.cost) != (None, None):
            yield self._stack("Unpriced calls", lambda it: it.unpriced or None, parts.compact)

    def _stack(
        self,
        title: str,
        measure: Callable[[UsageTotals], float | None],
        spell: Callable[[float], str],
        advice: str = "",
    ) -> Markup:
        series: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for cell, totals in self.found.cells.items():
            if (value := measure(totals)) is not None:
                series[getattr(cell, self.dimension)][cell.bucket] += value
        if not series:
            return parts.card(title, h.p(advice, class_="faint"))
        ranked = sorted(series, key=lambda name: (-sum(series[name].values()), name))
        own, rest = ranked[:_OWN_COLOURS], ranked[_OWN_COLOURS:]
        palette = colours(own, self._busiest(), _OWN_COLOURS)
        lines = [
            Line(shown_name(name), palette[name], series[name], partial(self._sessions, [name]))
            for name in sorted(own, key=palette.__getitem__)
        ]
        if rest:
            other: dict[int, float] = defaultdict(float)
            for name in rest:
                for at, value in series[name].items():
                    other[at] += value
            lines.append(Line("other", _OWN_COLOURS, other, partial(self._sessions, rest)))
        drawing = chart(title, self.found.buckets, lines, spell, bars=True)
        return parts.card(title, drawing, legend(lines))

    def _busiest(self) -> list[str]:
        """The busiest agents, or models and then tools."""
        ranked = (
            it for kind in ("model", "tool") for it in self.found.busiest(self.dimension, kind)
        )
        return list(dict.fromkeys(ranked))[:_OWN_COLOURS]

    def _sessions(self, names: Sequence[str], bucket: int) -> str | None:
        narrowed = {"agent": list(names)} if names and self.dimension == "agent" else {}
        if narrowed and len(names) > _MAX_LINKED_AGENTS:
            return None
        bounds = self.found.buckets.bounds(bucket, self.wanted)
        return controls.sessions_between(self.context, *bounds, **narrowed)
