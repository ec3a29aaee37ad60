"""`stalled`: dispatch is held, or scorers keep failing. An organization has one such alert."""

from collections.abc import Iterator

from ...store import alert_checks, status
from ...store.alert_checks import Outcome
from ...store.results import Json
from ...text import listing, shorten
from ...times import DAY, EARLIEST, MINUTE
from ..health import HEALTHY, HELD, OFF, health_of, state_of
from .look import EXAMPLES, Finding, Look, Report, Subject, named

_SUBJECT = Subject("stalled")
_PATIENCE = MINUTE
_RESULTS = 200
_WHOLE = ""  # In place of a key, for results that failed altogether.


def findings(look: Look, notes: Json) -> Iterator[Finding]:
    alert = look.opened.get(_SUBJECT)
    hold = _follow_hold(look, notes)
    failures = _follow_failures(look, notes)
    if hold:
        text = f"Dispatch is held, so nothing is being evaluated.\n{shorten(hold, 500)}"
        report = Report(notes["held_since"], text)
    elif failures:
        report = _report(failures)
    else:
        if alert and not (notes.get("is_held") or notes.get("failing")):
            yield Finding(_SUBJECT, None)
        return
    if alert is None or alert.text != report.text:
        yield Finding(_SUBJECT, report)


def _follow_hold(look: Look, notes: Json) -> str | None:
    """The cause of a hold that is more than a blip."""
    tx = look.tx
    state, cause = health_of(status.dispatchers(tx, look.org))
    if state == HELD or (state == OFF and look.held):
        since = notes.setdefault("held_since", tx.now)
        if look.held or tx.now - since >= _PATIENCE:
            notes.setdefault("is_held", tx.now)
            return look.held or cause
    elif not notes.get("is_held") or _has_resumed(look, notes["is_held"]):
        notes.pop("held_since", None)
        notes.pop("is_held", None)
    return None


def _has_resumed(look: Look, since: int) -> bool:
    """A dispatcher that has just started seems healthy, so this takes an answer and progress."""
    tx = look.tx
    return any(
        state_of(it).state == HEALTHY and (it.answered_at or 0) > since
        for it in status.dispatchers(tx, look.org, DAY)
    ) and (bool(look.agents) or not any(status.job_counts(tx, look.org)[0].values()))


def _follow_failures(look: Look, notes: Json) -> dict[str, list[Outcome]]:
    """For each key that new results show to keep failing, its failures, newest first."""
    failing = {key: at for key, at in notes.pop("failing", {}).items() if at >= look.day_ago}
    found = {}
    if any(last >= look.day_ago for last in look.agents.values()):
        recent = alert_checks.outcomes(look.tx, look.org, look.day_ago, _RESULTS)
        for key in sorted({_WHOLE, *(key for it in recent for key in it.errors)}):
            tries = _tries(recent, key)
            failed = [cause is not None for cause, _ in tries]
            if _keep_failing(failed):
                found[key] = [it for cause, it in tries if cause is not None]
                failing[key] = found[key][0].completed_at
    if look.agents and failing.keys() - found.keys():  # Any session can show that a scorer works.
        newest = alert_checks.outcomes(look.tx, look.org, EARLIEST, _RESULTS)
        for key in failing.keys() - found.keys():
            if _work_again([cause is not None for cause, _ in _tries(newest, key)]):
                del failing[key]
    if failing:
        notes["failing"] = failing
    return found


def _keep_failing(failed: list[bool]) -> bool:
    """Newest first. Eight of the last ten, or half of the last fifty; and five at least."""
    return not _work_again(failed) and any(
        sum(last) >= max(share * len(last), 5)
        for share, last in ((0.8, failed[:10]), (0.5, failed[:50]))
    )


def _work_again(failed: list[bool]) -> bool:
    return bool(failed) and not any(failed[:20])


def _tries(outcomes: list[Outcome], key: str) -> list[tuple[str | None, Outcome]]:
    """The results for which the scorer ran, each with the cause if it failed."""
    if key == _WHOLE:
        return [(it.error, it) for it in outcomes]
    return [(it.errors.get(key), it) for it in outcomes if key in it.errors or key in it.scores]


def _report(failures: dict[str, list[Outcome]]) -> Report:
    key, failed = next(iter(failures.items()))
    if key == _WHOLE:
        text, cause = "Evaluations keep failing.", failed[0].error
    else:
        text = f"Scorers keep failing: {listing([f'`{named(it)}`' for it in failures])}."
        cause = failed[0].errors[key]
    examples = [it.session_id for it in failed[:EXAMPLES]]
    return Report(failed[-1].completed_at, f"{text}\n{shorten(cause or '', 500)}", (), examples)
