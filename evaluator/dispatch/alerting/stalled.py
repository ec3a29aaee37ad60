"""`stalled`: dispatch is held, or scorers keep failing. An organization has one such alert.

The notes have when a hold was first seen (`held_since`) and when it became an alert (`alerted_at`),
and the last failure of each key that is `failing`.
"""

from collections.abc import Iterator

from ...store import alert_checks, status
from ...store.alert_checks import Outcome
from ...store.results import Json
from ...text import listing, shorten
from ...times import DAY, EARLIEST, MINUTE
from ..health import HEALTHY, HELD, OFF, health_of, state_of
from .rule import EXAMPLES, Facts, Finding, Report, Subject, short_name

_SUBJECT = Subject("stalled")
_SHORTEST_HOLD = MINUTE
_RESULTS = 200
_WHOLE = ""  # This stands in for a key, for results that failed altogether.


def findings(facts: Facts, notes: Json) -> Iterator[Finding]:
    alert = facts.open_alerts.get(_SUBJECT)
    hold = _follow_hold(facts, notes)
    failures = _follow_failures(facts, notes)
    if hold:
        text = f"Dispatch is held, so nothing is being evaluated.\n{shorten(hold, 500)}"
        report = Report(notes["held_since"], text)
    elif failures:
        report = _report(failures)
    else:
        if alert and not (notes.get("alerted_at") or notes.get("failing")):
            yield Finding(_SUBJECT, None)
        return
    if alert is None or alert.text != report.text:
        yield Finding(_SUBJECT, report)


def _follow_hold(facts: Facts, notes: Json) -> str | None:
    """Return the cause of a hold that is more than a blip."""
    tx = facts.tx
    state, cause = health_of(status.dispatchers(tx, facts.org))
    if state == HELD or (state == OFF and facts.drain_held_by):
        since = notes.setdefault("held_since", tx.now)
        if facts.drain_held_by or tx.now - since >= _SHORTEST_HOLD:
            notes.setdefault("alerted_at", tx.now)
            return facts.drain_held_by or cause
    elif not notes.get("alerted_at") or _has_resumed(facts, notes["alerted_at"]):
        notes.pop("held_since", None)
        notes.pop("alerted_at", None)
    return None


def _has_resumed(facts: Facts, since: int) -> bool:
    """A dispatcher that has just started seems healthy, so this takes an answer and progress."""
    tx = facts.tx
    return any(
        state_of(it).state == HEALTHY and (it.answered_at or 0) > since
        for it in status.dispatchers(tx, facts.org, DAY)
    ) and (bool(facts.agents) or not any(status.job_counts(tx, facts.org)[0].values()))


def _follow_failures(facts: Facts, notes: Json) -> dict[str, list[Outcome]]:
    """Return the failures, newest first, of each key that new results show to keep failing."""
    failing = {key: at for key, at in notes.pop("failing", {}).items() if at >= facts.day_ago}
    found = {}
    if any(last >= facts.day_ago for last in facts.agents.values()):
        recent = alert_checks.outcomes(facts.tx, facts.org, facts.day_ago, _RESULTS)
        for key in sorted({_WHOLE, *(key for it in recent for key in it.errors)}):
            tries = _tries(recent, key)
            failed = [cause is not None for cause, _ in tries]
            if _keep_failing(failed):
                found[key] = [it for cause, it in tries if cause is not None]
                failing[key] = found[key][0].completed_at
    if facts.agents and failing.keys() - found.keys():  # Any session can show that a scorer works.
        newest = alert_checks.outcomes(facts.tx, facts.org, EARLIEST, _RESULTS)
        for key in failing.keys() - found.keys():
            if _work_again([cause is not None for cause, _ in _tries(newest, key)]):
                del failing[key]
    if failing:
        notes["failing"] = failing
    return found


def _keep_failing(failed: list[bool]) -> bool:
    """`failed` is newest first."""
    return not _work_again(failed) and any(
        sum(last) >= max(share * len(last), 5)
        for share, last in ((0.8, failed[:10]), (0.5, failed[:50]))
    )


def _work_again(failed: list[bool]) -> bool:
    return bool(failed) and not any(failed[:20])


def _tries(outcomes: list[Outcome], key: str) -> list[tuple[str | None, Outcome]]:
    """List the results for which the scorer ran, each with the cause if it failed."""
    if key == _WHOLE:
        return [(it.error, it) for it in outcomes]
    return [(it.errors.get(key), it) for it in outcomes if key in it.errors or key in it.scores]


def _report(failures: dict[str, list[Outcome]]) -> Report:
    key, failed = next(iter(failures.items()))
    if key == _WHOLE:
        text, cause = "Evaluations keep failing.", failed[0].error
    else:
        text = f"Scorers keep failing: {listing([f'`{short_name(it)}`' for it in failures])}."
        cause = failed[0].errors[key]
    examples = [it.session_id for it in failed[:EXAMPLES]]
    return Report(failed[-1].completed_at, f"{text}\n{shorten(cause or '', 500)}", (), examples)
