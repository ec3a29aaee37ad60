"""One score's card on the Evaluations page: its chart, its figures and where they lead."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...store.alerts import Alert
from ...store.filters import Filter
from ...store.reports.scores import MAX_SERIES, KeyTrend, Series, Trends
from ...text import format_score, listing, plural, shorten
from ...times import format_time
from ..context import Context
from . import controls, parts
from .charts import Line, Mark, chart, colours, swatch
from .markup import Markup, h

SPLITS = {"agent": "Agent", "env": "Environment", "none": "Nothing"}
_MAX_MARKS = 12
# A sum of floats is a little off, and a score that equals the mean must still be listed.
_SUM_ERROR = 1e-9


@dataclass(frozen=True)
class TrendCard:
    """The lines are split by the metadata name `meta`, or else by one of `SPLITS`."""

    context: Context
    wanted: Filter
    found: Trends
    trend: KeyTrend
    split: str
    meta: str | None
    alerts: Sequence[Alert]

    def draw(self) -> Markup:
        key, overall, buckets = self.trend.key, self.trend.overall, self.found.buckets
        failures = overall.failed > 0 and h.p(
            f"This scorer failed on {plural(overall.failed, 'session')}. ",
            h.a(
                "Sessions with a failed scorer",
                href=controls.other_page(self.context, "/", incomplete="true"),
            ),
            class_="notice bad",
        )
        if overall.mean is None:
            nothing = h.p("No session here has this score. Widen the filters.", class_="faint")
            return parts.card(key, failures or nothing)
        groups = self.trend.groups if any(it.points for it in self.trend.groups.values()) else {}
        largest = sorted(name for name, _ in self.found.groups.most_common(MAX_SERIES))
        palette = colours(groups, largest, MAX_SERIES)
        lines = [self._line(name, palette[name], series) for name, series in groups.items()]
        lines = lines or [self._line(None, 0, overall)]
        rows = [
            _row([swatch(it.colour), shorten(it.name, 40)], groups.get(it.name, overall))
            for it in lines
        ]
        if groups and max(it.sessions for it in groups.values()) < overall.sessions:
            rows.append(_row(h.b("All"), overall))
        drawing = chart(
            f"Mean {key} over time",
            buckets,
            lines,
            _tick,
            top=1,
            marks=[*self._version_marks()][-_MAX_MARKS:] + [*self._alert_marks()][:_MAX_MARKS],
            date_link=lambda bucket: self._compare(at=buckets.bounds(bucket, self.wanted)[0]),
        )
        heading = (self.meta or SPLITS[self.split]) if groups else ""
        return parts.card(
            key,
            failures,
            drawing,
            self._sources(),
            parts.table([heading, "Mean", "Median", "Coverage"], rows, (1, 2, 3)),
            self._worst(overall.mean),
            aside=h.span(format_score(overall.mean), class_="figure", title="Mean"),
        )

    def _line(self, group: str | None, colour: int, series: Series) -> Line:
        def note(bucket: int) -> str:
            count, versions = series.points[bucket].count, _versions(series.versions[bucket])
            return plural(count, "session") + (versions and f", scored by {versions}")

        means = {bucket: it.mean for bucket, it in series.points.items()}
        name = "All" if group is None else group
        return Line(name, colour, means, lambda bucket: self._sessions_in(group, bucket), note)

    def _sessions_in(self, group: str | None, bucket: int) -> str | None:
        narrowed: dict[str, Any] = {"key": self.trend.key, "current": "true"}
        if group is not None:
            if not group.replace(",", "").strip() or "=" in (self.meta or ""):
                return None  # No filter can name this group.
            if self.meta:
                pairs = self.context.query.all("meta")
                others = [it for it in pairs if not it.startswith(f"{self.meta}=")]
                narrowed["meta"] = [*others, f"{self.meta}={group}"]
            else:
                narrowed[self.split] = group
        bounds = self.found.buckets.bounds(bucket, self.wanted)
        return controls.sessions_between(self.context, *bounds, **narrowed)

    def _compare(self, **sides: Any) -> str:
        return controls.other_page(self.context, "/compare", key=self.trend.key, **sides)

    def _version_marks(self) -> Iterator[Mark]:
        for at, before, after in self.found.changes:
            if before and after and "," not in before + after:
                link = self._compare(between=f"version={before},{after}")
            else:
                link = self._compare(at=format_time(at))
            tip = f"The evaluator went from {_version(before)} to {_version(after)}. Compare them"
            yield Mark(at, f"to {after or _version(after)}", tip, link, "version")

    def _alert_marks(self) -> Iterator[Mark]:
        start = self.found.buckets.start
        for it in (it for it in self.alerts if it.key == self.trend.key):
            link = "/alerts"
            if it.kind == "drop" and it.began_at > start:
                link = self._compare(
                    at=format_time(it.began_at), agent=it.agent_id, env=it.environment
                )
            state, tone = ("Open", "bad") if it.resolved_at is None else ("Resolved", "warn")
            tip = f"{state} alert: {it.text}"
            yield Mark(max(it.began_at, start), it.kind, tip, link, tone)

    def _sources(self) -> Markup:
        overall, buckets = self.trend.overall, self.found.buckets
        versions = _versions(sum(overall.versions.values(), Counter()))
        middle = (min(overall.points) + max(overall.points) + 1) // 2
        link = self._compare(at=buckets.bounds(middle, self.wanted)[0])
        return h.div(
            h.span(versions and f"Scored by {versions}", class_="faint"),
            len(overall.points) > 1 and h.a("Compare the two halves", href=link),
            class_="heading sources",
        )

    def _worst(self, mean: float) -> Iterator[Markup]:
        key, slack, most = self.trend.key, abs(mean) * _SUM_ERROR, sys.float_info.max
        if key in self.context.settings.lower_is_better:
            title, side, bound = "Highest", "above", {"min": max(mean - slack, -most)}
        else:
            title, side, bound = "Lowest", "below", {"max": min(mean + slack, most)}
        link = controls.other_page(self.context, "/", key=key, current="true", **bound)
        yield h.div(h.h3(title), h.a(f"All at or {side} the mean", href=link), class_="heading")
        worst = (
            h.li(parts.session_link(name), h.b(format_score(it))) for name, it in self.trend.worst
        )
        yield h.ul(worst, class_="worst")


def _version(name: str | None) -> str:
    return f"version {shorten(name, 40)}" if name else "no version"


def _versions(counts: Counter[str | None]) -> str:
    """Several versions are shown with their counts. If the evaluator names none, it is empty."""
    if len(counts) == 1:
        return "".join(_version(name) for name in counts if name)
    ordered = sorted(counts, key=lambda name: (-counts[name], name or ""))
    return listing([f"{_version(name)} ({counts[name]:,})" for name in ordered])


def _row(name: Any, series: Series) -> list[Any]:
    coverage = f"{series.totals.count:,} of {series.sessions:,}"
    if series.failed:
        coverage += f", {series.failed:,} failed"
    return [name, parts.score_text(series.mean), parts.score_text(series.median), coverage]


def _tick(value: float) -> str:
    return format_score(value) if abs(value) < 10 else parts.compact(value)
