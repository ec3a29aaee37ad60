"""`below`: sessions scored under a floor, or over it where lower is better.

A subject's note has the `count` of such sessions, the latest time that one `started_at` and was
`recorded_at`, and the `clean_run` of later sessions that resolves the alert.
"""

from collections.abc import Iterator

from ...store import alert_checks
from ...store.alert_checks import Breach
from ...store.results import Json
from ...text import plural
from ...times import DAY
from .rule import EXAMPLES, Facts, Finding, Report, Subject

_CLEAN_RUN = 20  # This doubles whenever the alert comes back, so a steady trickle is one alert.


def findings(facts: Facts, notes: Json) -> Iterator[Finding]:
    floors = dict(facts.settings.alert_below)
    for series, arrivals in facts.arrivals.items():
        if (floor := floors.get(series.key)) is None:
            continue
        subject = Subject.of_series("below", series)
        note = notes.get(subject.note_name)
        is_ceiling = series.key in facts.settings.lower_is_better
        since = max(facts.since, note["recorded_at"] + 1) if note else facts.since
        is_beyond = any(it.most > floor if is_ceiling else it.least < floor for it in arrivals)
        if is_beyond and (
            found := alert_checks.breaches(facts.tx, series, since, floor, is_ceiling)
        ):
            limit = f"{'over' if is_ceiling else 'under'} {floor:g}"
            yield Finding(subject, _report(facts, notes, subject, found, limit))
        elif note and subject in facts.open_alerts:
            enough = note["clean_run"]
            clean = alert_checks.count_scored(
                facts.tx, series, note["recorded_at"] + 1, note["started_at"], enough
            )
            if clean == enough:
                yield Finding(subject, None)
    for name in [it for it in notes if notes[it]["recorded_at"] < facts.tx.now - DAY]:
        del notes[name]
    for subject in facts.open_alerts:
        if subject.kind == "below" and subject.note_name not in notes:
            yield Finding(subject, None)


def _report(facts: Facts, notes: Json, subject: Subject, found: list[Breach], limit: str) -> Report:
    alert = facts.open_alerts.get(subject)
    blank = {"clean_run": _CLEAN_RUN // 2, "started_at": 0, "count": 0}
    note = notes.setdefault(subject.note_name, blank)
    if alert is None:
        note.update(clean_run=2 * note["clean_run"], count=0)
    note["count"] += len(found)
    note["started_at"] = max(note["started_at"], found[-1].started_at)
    note["recorded_at"] = max(it.completed_at for it in found)
    began_at = alert.began_at if alert else found[0].started_at
    sessions = plural(note["count"], "session")
    text = subject.headline(f"was {limit} in {sessions}, first {facts.when(began_at)}")
    examples = [it.session_id for it in reversed(found)] + (alert.sessions if alert else [])
    return Report(began_at, text, (), list(dict.fromkeys(examples))[:EXAMPLES])
