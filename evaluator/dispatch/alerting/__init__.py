"""The side task that opens and resolves alerts. Each kind has a module.

A check works from one snapshot, with no lock. It then writes what it found in a short transaction,
unless another host has changed something meanwhile; in that case it looks again.
"""

from copy import deepcopy

from ...db import Database, Transaction
from ...settings import Settings
from ...store import alert_checks, alerts
from ...store.alert_checks import LastCheck
from ...store.orgs import list_orgs
from ...times import DAY, SECOND
from ..periodic import Task
from . import below, drop, silence, stalled
from .rule import Facts, Finding, Subject

_EVERY_SECS = 5
_MOST_OF_THE_TIME = 0.04  # Slow checks are spaced out to take no more than this share.
_OVERLAP = 5 * SECOND  # A result is dated a little before it is committed.
_TRIES = 5
_KINDS = {"drop": drop, "below": below, "stalled": stalled, "silence": silence}


def alerting(db: Database, settings: Settings) -> Task:
    return Task(
        "the check for alerts",
        _EVERY_SECS,
        lambda: check(db, settings),
        most_of_the_time=_MOST_OF_THE_TIME,
    )


def check(db: Database, settings: Settings, held: str | None = None) -> None:
    """A drain that is giving up passes what holds it as `held`."""
    with db.read() as tx:
        orgs = settings.orgs or sorted(list_orgs(tx))
    for org in orgs:
        for _ in range(_TRIES):
            if _check(db, settings, org, held):
                break


def _check(db: Database, settings: Settings, org: str, held: str | None) -> bool:
    """Return False if another host changed something first, so the check must be run again."""
    with db.read() as tx:
        last, now = alert_checks.last_check(tx, org), tx.now
        since = max(last.checked_at - _OVERLAP, now - DAY)
        agents = alert_checks.active_agents(tx, org, since)
        arrivals = alert_checks.arrivals(tx, org, since) if agents else {}
        opened = {Subject.of(alert): alert for alert in alerts.open_alerts(tx, org)}
        facts = Facts(tx, org, settings, since, agents, arrivals, opened, held)
        notes = {kind: deepcopy(last.notes.get(kind, {})) for kind in _KINDS}
        findings = [it for kind in _KINDS for it in _KINDS[kind].findings(facts, notes[kind])]
    notes = {kind: kept for kind, kept in notes.items() if kept}
    has_changed = bool(findings) or notes != last.notes
    if not (has_changed or agents):
        return True
    with db.write() as tx:
        tx.exclude("alert checks")
        if alert_checks.last_check(tx, org).revision != last.revision:
            return False
        _apply(tx, org, findings, {subject: alert.id for subject, alert in opened.items()})
        alert_checks.save_check(tx, org, LastCheck(last.revision + has_changed, now, notes))
    return True


def _apply(tx: Transaction, org: str, findings: list[Finding], ids: dict[Subject, int]) -> None:
    for subject, report in findings:
        if report is None:
            if subject in ids:
                alerts.resolve_alert(tx, ids.pop(subject))
        elif subject in ids:
            alerts.update_alert(
                tx, ids[subject], text=report.text, causes=report.causes, sessions=report.sessions
            )
        else:
            ids[subject] = alerts.open_alert(tx, org, **subject._asdict(), **report._asdict())
