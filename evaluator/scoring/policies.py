"""Scorers that hold a session to stated rules. Each gives the share of its rules that held."""

import math
from collections.abc import Iterable

from ..trace.calls import ToolCall, cite, unlogged_calls
from .scorecard import Score, Scorer
from .selection import Names, name_list
from .session import Session
from .unscored import require_names


def tool_policy(
    *, required: Names = (), forbidden: Names = (), before: Iterable[tuple[str, str]] = ()
) -> Scorer:
    """A required tool must succeed, and a forbidden one must not even be tried.

    For each (A, B) in `before`, A must have succeeded before B is first tried.
    """
    needed, banned, orders = name_list(required), name_list(forbidden), list(before)
    if any(isinstance(order, str) or len(order) != 2 for order in orders):
        raise ValueError('before takes pairs, as in before=[("verify", "refund")]')
    rules = len(needed) + len(banned) + len(orders)
    if not rules:
        raise ValueError("tool_policy() needs required=, forbidden= or before=")

    def score(session: Session) -> Score:
        session.require_understood()
        calls = session.evident_calls
        calls = calls + unlogged_calls(session.events, session.agent_id, calls)
        require_names(calls)
        tried: dict[str, list[ToolCall]] = {}
        succeeded: dict[str, int] = {}
        for call in calls:
            tried.setdefault(call.name, []).append(call)
            if call.result and call.ok:
                at = session.position(call.result)
                succeeded[call.name] = min(at, succeeded.get(call.name, at))
        broken = [f"{name} never succeeded" for name in needed if name not in succeeded]
        broken += [f"forbidden: {cite(tried[name])}" for name in banned if name in tried]
        broken += [
            f"{tried[then][0]} came before {first} had succeeded"
            for first, then in orders
            if then in tried
            and succeeded.get(first, math.inf) > session.position(tried[then][0].use)
        ]
        reason = f"{rules - len(broken)} of {rules} tool rules held"
        return Score(1 - len(broken) / rules, "; ".join([reason, *broken]) + ".")

    return score


def budget(
    *, tokens: int | None = None, duration_secs: float | None = None, calls: int | None = None
) -> Scorer:
    """Limits on tokens, duration and tool calls. One that a session did not record is left out."""
    given = {"tokens": tokens, "seconds": duration_secs, "calls": calls}
    limits = {unit: limit for unit, limit in given.items() if limit is not None}
    if not limits or not all(limit >= 0 for limit in limits.values()):
        raise ValueError("budget() needs tokens=, duration_secs= or calls=, of 0 or more")

    def score(session: Session) -> Score | None:
        kept, notes = [], []
        for unit, limit in limits.items():
            if (used := _spent(session, unit)) is None:
                notes.append(f"{unit} not recorded")
            else:
                kept.append(used <= limit)
                notes.append(f"{used:,} {unit}, {'within' if kept[-1] else 'over'} {limit:,}")
        return Score(sum(kept) / len(kept), "; ".join(notes) + ".") if kept else None

    return score


def _spent(session: Session, unit: str) -> float | None:
    if unit == "seconds":
        return session.duration_secs
    session.require_understood()
    return session.tokens if unit == "tokens" else len(session.evident_calls)
