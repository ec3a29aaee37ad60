"""`drop`: a score fell, for an agent and environment, against its own past.

Results come in any order, so no running sum is kept. The test is run again from a little before
the earliest session that has a new result.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from statistics import fmean

from ...analysis.drift import BASELINE, CONTEXT, Baseline, find_fall, find_recovery
from ...store import alert_checks
from ...store.alert_checks import Arrival, Point, Series
from ...store.filters import Filter
from ...store.reports.comparison import causes_of_change
from ...store.results import Json
from ...text import format_score
from ...times import DAY, LATEST
from .rule import EXAMPLES, NEW_NORMAL_AFTER, Facts, Finding, Report, Subject

_HISTORY = 30 * DAY
_GROWTH = 0.1  # Causes are sought again once an incident has this many more sessions.
_at = attrgetter("at")


@dataclass
class Incident:
    """The latest fall in a series. The times are sessions' starts, and higher scores are better.

    Once it has ended, later baselines leave out the time from `began_at` to `ended_at`.
    """

    version: str
    baseline: tuple[float, float, int]
    baseline_from: int
    level: float
    began_at: int
    noticed_at: int
    explained_at: int = 0
    ended_at: int | None = None


def findings(facts: Facts, notes: Json) -> Iterator[Finding]:
    for name in [it for it in notes if notes[it]["noticed_at"] < facts.tx.now - _HISTORY]:
        del notes[name]
    expired = set()
    for subject, alert in facts.open_alerts.items():
        if subject.kind == "drop" and alert.opened_at < facts.tx.now - NEW_NORMAL_AFTER:
            if note := notes.get(subject.note_name):  # The old level is left out from now on.
                note.update(began_at=0, ended_at=note["noticed_at"])
            expired.add(subject)
            yield Finding(subject, None)
    for series, (*_, arrival) in facts.arrivals.items():
        watch = _Watch(facts, series, arrival.version)
        note = notes.pop(watch.subject.note_name, None)
        if note and note["version"] == arrival.version:
            watch.incident = Incident(**note)
        elif watch.subject in facts.open_alerts:
            yield Finding(watch.subject, None)
        if arrival.least >= 0 and arrival.most <= 1 and watch.subject not in expired:
            yield from watch.follow(arrival)
        if watch.incident:
            kept = asdict(watch.incident)
            notes[watch.subject.note_name] = kept | {"baseline": list(kept["baseline"])}


class _Watch:
    """One series under one version, with its scores turned so that higher is better."""

    def __init__(self, facts: Facts, series: Series, version: str) -> None:
        self.subject = Subject.of_series("drop", series)
        self.incident: Incident | None = None
        self._facts, self._series, self._version = facts, series, version
        self._is_turned = series.key in facts.settings.lower_is_better

    def follow(self, arrival: Arrival) -> Iterator[Finding]:
        since = self._first_affected(arrival)
        if since is None or not (new := self._read(since, LATEST)):
            return
        points = self._before(since) + new
        if not all(0 <= point.value <= 1 for point in points):
            return
        alert = self._facts.open_alerts.get(self.subject)
        causes = alert.causes if alert else []
        while True:
            if self.incident is None or self.incident.ended_at is not None:
                points = self._without_incident(points)
                if not (found := self._find_incident(points, since)):
                    return
                self.incident, causes = found, []
            it = self.incident
            later = points[bisect_right(points, it.noticed_at, key=_at) :]
            back = find_recovery([point.value for point in later], Baseline(*it.baseline), it.level)
            if back is None:
                low = points[bisect_left(points, it.began_at, key=_at) :]
            else:
                it.ended_at = later[back].at
                low = _worst_stretch(points, it) if not it.explained_at else []
            if low and (report := self._report(it, low, causes)):
                yield Finding(self.subject, report)
            if back is None:
                return
            yield Finding(self.subject, None)

    def _first_affected(self, arrival: Arrival) -> int | None:
        """An old session matters only if it joins the baseline of the last day's."""
        day_ago = self._facts.day_ago
        if arrival.last_old is not None and arrival.last_old >= self._facts.tx.now - _HISTORY:
            closer = self._read(arrival.last_old, day_ago, CONTEXT + 1)
            if len(closer) <= CONTEXT:
                return day_ago
        return arrival.first_recent

    def _before(self, until: int) -> list[Point]:
        since, it = self._facts.tx.now - _HISTORY, self.incident
        if it is None or it.ended_at is None:
            return self._read(since, until, CONTEXT)
        after = self._read(max(it.ended_at + 1, since), until, CONTEXT)
        missing = CONTEXT - len(after)
        return (self._read(since, min(it.began_at, until), missing) if missing else []) + after

    def _read(self, since: int, until: int, last: int | None = None) -> list[Point]:
        found = alert_checks.points(self._facts.tx, self._series, self._version, since, until, last)
        return [it._replace(value=1 - it.value) for it in found] if self._is_turned else found

    def _without_incident(self, points: list[Point]) -> list[Point]:
        if (it := self.incident) is None or it.ended_at is None:
            return points
        return [point for point in points if not it.began_at <= point.at <= it.ended_at]

    def _find_incident(self, points: list[Point], since: int) -> Incident | None:
        scores = [point.value for point in points]
        first_new = bisect_left(points, since, key=_at)
        recent = bisect_left(points, self._facts.day_ago, key=_at)
        ended_at = self.incident and self.incident.ended_at
        earliest = bisect_right(points, ended_at, key=_at) if ended_at else 0
        fall = find_fall(scores, first_new, earliest)
        if fall and fall.noticed < recent:  # It is old news, unless the last day shows it too.
            fall = find_fall(scores, first_new, recent)
        if fall is None:
            return None
        return Incident(
            self._version,
            fall.baseline,
            baseline_from=points[max(fall.began - BASELINE, 0)].at,
            level=fmean(scores[fall.began : fall.noticed + 1]),
            began_at=points[fall.began].at,
            noticed_at=points[fall.noticed].at,
        )

    def _report(self, it: Incident, low: list[Point], causes: list[Json]) -> Report | None:
        """Return None if there is little to add, or if the scores are on their way back."""
        unexplained = len(low) - bisect_right(low, it.explained_at, key=_at)
        usual, level = Baseline(*it.baseline).mean, fmean(point.value for point in low)
        if it.explained_at and (unexplained < _GROWTH * len(low) or level >= usual):
            return None
        it.explained_at = low[-1].at
        tx, (org, agent_id, environment, key) = self._facts.tx, self._series
        whose = Filter(org, root_agents=[agent_id], session_environments=[environment])
        before = replace(whose, started_from=it.baseline_from, started_until=it.began_at)
        after = replace(whose, started_from=it.began_at, started_until=low[-1].at + 1)
        causes = causes_of_change(tx, before, after, key, lower_is_better=self._is_turned) or causes
        was, now = (format_score(1 - mean if self._is_turned else mean) for mean in (usual, level))
        moved = "rose" if self._is_turned else "fell"
        text = self.subject.headline(f"{moved} from {was} to {now} {self._facts.when(it.began_at)}")
        worst = sorted(low, key=lambda point: (point.value, -point.at))[:EXAMPLES]
        return Report(it.began_at, text, causes, alert_checks.session_ids(tx, worst))


def _worst_stretch(points: list[Point], it: Incident) -> list[Point]:
    """Cut from a past incident the good scores that showed it to be over."""
    assert it.ended_at is not None
    whole = [point for point in points if it.began_at <= point.at <= it.ended_at]
    middle, shortfall, shortfalls = (Baseline(*it.baseline).mean + it.level) / 2, 0.0, []
    for point in whole:
        shortfall += middle - point.value
        shortfalls.append(shortfall)
    return whole[: shortfalls.index(max(shortfalls)) + 1]
