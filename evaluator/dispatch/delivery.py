"""The calls that an operator makes to an evaluator. Every failure comes back as a value."""

from typing import NamedTuple, Protocol

from ..web.errors import ReplyTooLarge, TransportError, Unreachable
from ..web.messages import Response
from ..wire import MAX_REQUEST_BYTES, EvaluatorConfig, WireError, as_config, parse_json
from .policy import Outcome, Transient, Undelivered, classify, describe, failure, too_large

REFUSED = (401, 403)


class Client(Protocol):
    url: str

    def request(self, method: str, path: str, body: bytes = b"") -> Response: ...


class Probe(NamedTuple):
    """`hold` is why nothing should be sent. Without a `config`, `fault` may say why."""

    config: EvaluatorConfig | None = None
    hold: str | None = None
    fault: str | None = None


def deliver(client: Client, body: bytes, poll_path: str | None = None) -> Outcome:
    """POST `body`, or poll `poll_path`."""
    if len(body) > MAX_REQUEST_BYTES:
        return too_large(len(body))
    try:
        if poll_path is None:
            response = client.request("POST", "/evaluate", body)
        else:
            response = client.request("GET", poll_path)
    except Unreachable as error:
        return Undelivered(str(error))
    except ReplyTooLarge as error:
        return failure(str(error))
    except TransportError as error:
        return Transient(str(error), suspect=True)
    # A token that was changed since /config was last read must not fail the whole backlog.
    if response.status in REFUSED and (hold := probe(client).hold):
        return Undelivered(hold)
    return classify(response, poll_path)


def probe(client: Client) -> Probe:
    """Read /config, which also shows whether the evaluator is up and takes the token."""
    try:
        response = client.request("GET", "/config")
        if response.status in REFUSED:
            advice = "set EVALUATOR_TOKEN to the evaluator's token"
            return Probe(hold=f"{client.url} refuses the token ({describe(response)}); {advice}")
        # A proxy answers for an evaluator that is down.
        if response.status > 501 and client.request("GET", "/health").status > 501:
            return Probe(hold=f"{client.url} is unavailable ({describe(response)})")
    except ReplyTooLarge as error:
        return Probe(fault=str(error))
    except TransportError as error:
        return Probe(hold=f"the evaluator is unreachable: {error}")
    if response.status in (404, 405):
        return Probe(EvaluatorConfig())
    if response.status != 200:
        return Probe(fault=describe(response))
    try:
        return Probe(as_config(parse_json(response.body)))
    except WireError as error:
        return Probe(fault=str(error))
