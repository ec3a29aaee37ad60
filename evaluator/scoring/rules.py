"""The built-in rules. They measure how a run behaved, not whether it achieved its task."""

from ..text import plural
from ..trace.arguments import Leaves, Shape, split
from ..trace.calls import CANCELLED, PAUSED, ToolCall, cite
from ..trace.failure import FAILURES, INTERRUPTIONS
from .scorecard import Score, Scorer
from .session import Session
from .unscored import require_names

_ENDED_WELL = {"success", "succeeded", "successful", "ok", "done", "complete", "completed"}
_ENDED_WELL |= {"finished", "resolved", "passed"}
_ENDED_BADLY = FAILURES | INTERRUPTIONS - {PAUSED}


def tool_reliability(session: Session) -> Score | None:
    """The share of tool calls that got a result without an error."""
    session.require_understood()
    good, failed, unanswered, cancelled = [], [], [], []
    for call in session.evident_calls:
        if call.ok:
            good.append(call)
        elif call.error is not None:
            failed.append(call)
        elif call.result is None:
            unanswered.append(call)
        elif call.interrupted == CANCELLED:
            cancelled.append(call)
    total = len(good) + len(failed) + len(unanswered) + len(cancelled)
    if not total:
        return None
    reason = f"{len(good):,} of {plural(total, 'tool call')} succeeded"
    if len(good) == total:
        reason += f": {cite(good)}"
    if failed:
        reason += f". Failed: {cite(failed)}"
    if unanswered:
        reason += f". Never answered: {cite(unanswered)}"
    if cancelled:
        reason += f". Cancelled: {cite(cancelled)}"
    return Score(len(good) / total, f"{reason}.")


def tool_efficiency(session: Session) -> Score | None:
    """The share of tool calls that are not an exact repeat of an earlier one."""
    session.require_understood()
    seen: dict[str, dict[Shape, set[Leaves]]] = {}
    calls, repeats, any_recorded = [], [], False
    for call in session.tool_calls:
        if call.input is not None:
            any_recorded = True
        elif call.name in seen:
            continue  # With no arguments recorded, it may or may not be a repeat.
        calls.append(call)
        shape, leaves = split(call.input)
        earlier = seen.setdefault(call.name, {}).setdefault(shape, set())
        if leaves in earlier:
            repeats.append(call)
        earlier.add(leaves)
    if not any_recorded:
        return None
    require_names(calls)
    counted = plural(len(calls), "tool call")
    if not repeats:
        return Score(1.0, f"No repeat in {counted}: {cite(calls)}.")
    reason = f"{len(repeats):,} of {counted} repeated an earlier one exactly: {cite(repeats)}."
    return Score((len(calls) - len(repeats)) / len(calls), reason)


def error_recovery(session: Session) -> Score | None:
    """The share of failed calls that a later call of the same tool made good."""
    session.require_understood()
    last_success: dict[str, ToolCall] = {}
    recovered: list[ToolCall] = []
    lost: list[ToolCall] = []
    for call in reversed(session.evident_calls):
        if call.ok:
            last_success.setdefault(call.name, call)
        elif call.result and call.error is not None:
            # A call that began before the failure was known ran beside it, and is no retry.
            retry = last_success.get(call.name)
            made_good = retry and session.position(retry.use) >= session.position(call.result)
            (recovered if made_good else lost).append(call)
    failures = len(recovered) + len(lost)
    if not failures:
        return None
    require_names(session.evident_calls)
    reason = f"A later call made good {len(recovered):,} of {plural(failures, 'failed call')}"
    reason += f". Not made good: {cite(lost[::-1])}." if lost else f": {cite(recovered[::-1])}."
    return Score(len(recovered) / failures, reason)


def completion(session: Session) -> Score | None:
    """1 if the root agent ended well; 0 if it failed, was cancelled or never ended."""
    if not session.ended:
        last = f" The last event is #{session.events[-1].id}." if session.events else ""
        return Score(0.0, f"The root agent never ended.{last}")
    end, outcome = session.end_event, session.outcome
    if end is None or not (outcome in _ENDED_WELL or outcome in _ENDED_BADLY):
        return None
    reason = f"The root agent ended with outcome {outcome} (#{end.id})."
    return Score(float(outcome in _ENDED_WELL), reason)


RULES: dict[str, Scorer] = {
    "tool_reliability": tool_reliability,
    "tool_efficiency": tool_efficiency,
    "error_recovery": error_recovery,
    "completion": completion,
}
