"""`below`: sessions scored under a floor."""

from collections.abc import Iterator

from ...store import alert_checks
from ...store.alert_checks import Breach, Series
from ...store.results import Json
from ...text import plural
from ...times import DAY
from .look import EXAMPLES, Finding, Look, Report, Subject, named

_CLEAN_RUN = 20  # This doubles whenever the alert comes back, so a steady trickle is one alert.


def findings(look: Look, notes: Json) -> Iterator[Finding]:
    floors = dict(look.settings.alert_below)
    for series, arrivals in look.arrivals.items():
        if (floor := floors.get(series.key)) is None:
            continue
        subject = Subject("below", series.agent_id, series.environment, series.key)
        note = notes.get(subject.note_name)
        sign = -1 if series.key in look.settings.lower_is_better else 1
        since = max(look.since, note["recorded_at"] + 1) if note else look.since
        is_beyond = any(it.least < floor if sign > 0 else it.most > floor for it in arrivals)
        if is_beyond and (found := alert_checks.breaches(look.tx, series, since, floor, sign)):
            yield Finding(subject, _report(look, notes, series, found, floor, sign))
        elif note and subject in look.opened:
            enough = note["clean_run"]
            clean = alert_checks.count_scored(
                look.tx, series, note["recorded_at"] + 1, note["started_at"], enough
            )
            if clean == enough:
                yield Finding(subject, None)
    for name in [it for it in notes if notes[it]["recorded_at"] < look.tx.now - DAY]:
        del notes[name]
    for subject in look.opened:
        if subject.kind == "below" and subject.note_name not in notes:
            yield Finding(subject, None)


def _report(
    look: Look, notes: Json, series: Series, found: list[Breach], floor: float, sign: int
) -> Report:
    subject = Subject("below", series.agent_id, series.environment, series.key)
    alert = look.opened.get(subject)
    blank = {"clean_run": _CLEAN_RUN // 2, "started_at": 0, "count": 0}
    note = notes.setdefault(subject.note_name, blank)
    if alert is None:
        note.update(clean_run=2 * note["clean_run"], count=0)
    note["count"] += len(found)
    note["started_at"] = max(note["started_at"], found[-1].started_at)
    note["recorded_at"] = max(it.completed_at for it in found)
    began_at = alert.began_at if alert else found[0].started_at
    text = (
        f"{named(series.agent_id)}'s `{named(series.key)}` was {'under' if sign > 0 else 'over'}"
        f" {floor:g} in {plural(note['count'], 'session')}, first {look.when(began_at)},"
        f" in {named(series.environment)}."
    )
    examples = [it.session_id for it in reversed(found)] + (alert.sessions if alert else [])
    return Report(began_at, text, (), list(dict.fromkeys(examples))[:EXAMPLES])
