"""What is known of dispatch, in words: whether it works, and why a session has no score yet."""

from typing import NamedTuple

from ..db import Transaction
from ..invocation import command_line
from ..store import status
from ..store.filters import Filter
from ..store.sessions import Snapshot
from ..store.status import Heartbeat
from ..times import DAY

HEALTHY, FAILING, HELD, OFF = STATES = "healthy", "failing", "held", "off"


class Health(NamedTuple):
    """`cause` says why, unless it is healthy."""

    state: str
    cause: str | None = None


def state_of(dispatcher: Heartbeat) -> Health:
    if dispatcher.hold:
        return Health(HELD, dispatcher.hold)
    return Health(FAILING, dispatcher.failure) if dispatcher.failure else Health(HEALTHY)


def health_of(dispatchers: list[Heartbeat]) -> Health:
    """The best state among the dispatchers counts, since one that works is enough."""
    return min(
        map(state_of, dispatchers), key=lambda it: STATES.index(it.state), default=Health(OFF)
    )


def why_stalled(tx: Transaction, org: str) -> str | None:
    """Why nothing is being evaluated, if that is so."""
    state, cause = health_of(status.dispatchers(tx, org))
    if state != OFF:
        return f"Dispatch is held: {cause}" if state == HELD else None
    if status.dispatchers(tx, None):
        return (
            "No dispatcher is running for this organization, so evaluation is off. The ones that "
            f"run leave it out: add {org} to their EVALUATOR_ORGS."
        )
    advice = (
        "No dispatcher is running for this organization, so evaluation is off. Run "
        f"`{command_line('dispatch', org)}`, with --app module:attr or with EVALUATOR_ENDPOINT set."
    )
    stopped = status.dispatchers(tx, org, DAY)
    return (
        f"{advice} The last one was held: {stopped[0].hold}"
        if stopped and stopped[0].hold
        else advice
    )


def waiting_for(tx: Transaction, session: Snapshot) -> str | None:
    """What the session is waiting for. None if its latest result covers all of it."""
    jobs = status.list_jobs(tx, Filter(session.org, [session.header.session_id]), 1).rows
    if jobs and jobs[0]["last_error"]:
        waiting = f"The last attempt failed and will be repeated: {jobs[0]['last_error']}."
    elif jobs:
        polling = jobs[0]["status"] == "polling"
        waiting = "The evaluator is working on it." if polling else "It is queued for evaluation."
    elif not status.has_new_events(tx, session.key):
        return None
    elif session.header.ended_at is None:
        waiting = (
            "It has not ended. It is evaluated when its root agent ends, or after the "
            "evaluator's inactivity timeout, if the evaluator sets one."
        )
    else:
        waiting = (
            "It has ended, and is evaluated once it has been quiet for the settle time, or for up "
            "to three minutes if it keeps resuming."
        )
    return " ".join(filter(None, (waiting, why_stalled(tx, session.org))))
