"""Test a running evaluator against the protocol, and say what to fix."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..jsontext import dumps
from ..store.results import Result
from ..text import listing
from ..web.errors import TransportError
from .delivery import REFUSED, Client, deliver, probe
from .policy import Pending, Transient, classify, describe
from .samples import sample_request

OK, WARNING, FAILED = "ok", "warning", "failed"
_SAMPLES = {"ended session": 5, "unended session": 2, "empty session": 0}


class Finding(NamedTuple):
    check: str
    status: str
    detail: str


def check(
    connect: Callable[[str | None], Client], token: str | None, patience: float
) -> Iterator[Finding]:
    """`connect` makes a client with a given token. A pending job gets `patience` seconds."""
    client = connect(token)
    try:
        yield (health := _health(connect(None)))
        found = probe(client)
        if health.status == FAILED and found.config is None:
            return
        if found.hold:
            yield Finding("auth", FAILED, found.hold)
            return
        yield _auth(connect("not-the-token"), token)
        if found.config is None:
            yield Finding("config", FAILED, f"GET /config must give a JSON object: {found.fault}")
        elif (found.config.inactivity_timeout_secs or 0) <= 0:
            advice = "without inactivity_timeout_secs, a session that crashes is never evaluated"
            yield Finding("config", WARNING, advice)
        else:
            yield Finding("config", OK, dumps(found.config.to_dict()))
        for name, steps in _SAMPLES.items():
            yield from _evaluation(client, name, sample_request(steps), patience)
        unknown = client.request("GET", "/evaluate/no-such-job")
        if unknown.status == 404 or getattr(classify(unknown, "/"), "status", "") == "error":
            yield Finding("unknown job", OK, "refused")
        else:
            advice = f"got HTTP {unknown.status}; answer 404 (return None from @app.job_lookup)"
            yield Finding("unknown job", WARNING, advice)
    except TransportError as error:
        advice = "check that the evaluator is running, and the URL's scheme and port"
        yield Finding("connection", FAILED, f"{error}; {advice}")


def _health(anonymous: Client) -> Finding:
    response = anonymous.request("GET", "/health")
    if response.status == 200:
        return Finding("health", OK, "GET /health answers")
    advice = (
        "it must need no token"
        if response.status in REFUSED
        else "give the base URL, with no route"
    )
    return Finding("health", FAILED, f"GET /health gave {describe(response)}; {advice}")


def _auth(impostor: Client, token: str | None) -> Finding:
    if impostor.request("POST", "/evaluate", b"{}").status in REFUSED:
        return Finding("auth", OK, "a wrong token is refused")
    if token is None:
        return Finding(
            "auth", WARNING, "it needs no token from here; set EVALUATOR_TOKEN on both sides"
        )
    return Finding("auth", FAILED, "a wrong token is accepted; give the evaluator the same token")


def _evaluation(client: Client, name: str, body: bytes, patience: float) -> Iterator[Finding]:
    deadline = time.monotonic() + patience
    outcome = deliver(client, body)
    polls = 0
    while isinstance(outcome, Pending) and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(max(outcome.next_poll_secs or 1, 1), 5, left))
        outcome, polls = deliver(client, b"", outcome.path), polls + 1
    if polls:
        name += ", by polling"
    if isinstance(outcome, Transient) and outcome.partial:
        outcome = outcome.partial
    if isinstance(outcome, Pending):
        yield Finding(
            name, FAILED, f"still pending after {patience:g} s; finish it, or raise --wait"
        )
    elif not isinstance(outcome, Result):
        advice = "see the evaluator's log; a handler must cope with no events and no ended_at"
        yield Finding(name, FAILED, f"{outcome.cause}; {advice}")
    elif outcome.errors:
        causes = [f"{key} ({cause})" for key, cause in outcome.errors.items()]
        status = FAILED if name.startswith("ended") else WARNING
        yield Finding(name, status, f"a scorer failed: {listing(causes)}")
    elif outcome.status == "done":
        yield Finding(name, OK, f"scores: {listing(list(outcome.scores or ())) or 'none'}")
    elif (outcome.error or "").startswith(("HTTP ", "the evaluator")):
        yield Finding(name, FAILED, outcome.error or "")
    else:  # An error reply is within the protocol, but a plain session deserves a score.
        status = FAILED if name.startswith("ended") else WARNING
        yield Finding(name, status, f"it answered with an error: {outcome.error}")
