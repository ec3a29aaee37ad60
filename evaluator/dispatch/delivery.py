"""The calls that an operator makes to an evaluator. Every failure comes back as a value."""

from enum import Enum, auto
from typing import NamedTuple, Protocol

from ..web.errors import Interrupted, ReplyTooLarge, TransportError, Unreachable
from ..web.messages import Response
from ..wire import MAX_REQUEST_BYTES, EvaluatorConfig, WireError, as_config, parse_json
from .policy import Outcome, Transient, Undelivered, classify, describe, failure, too_large
from .samples import sample_request

REFUSED = (401, 403)
_SET_THE_TOKEN = "set EVALUATOR_TOKEN to the evaluator's token"


class Client(Protocol):
    url: str

    def request(self, method: str, path: str, body: bytes = b"") -> Response: ...


class Sign(Enum):
    """What a call says about the evaluator as a whole."""

    NONE = auto()
    WORKS = auto()
    BUSY = auto()  # It is rate-limited, or one of its scorers is down for now.
    FAILS = auto()
    SILENT = auto()  # A timeout, or a proxy's word for one.
    DROPPED = auto()  # It may have died during the call.
    UNREACHABLE = auto()
    WRONG_TOKEN = auto()
    WRONG_PATH = auto()


class Attempt(NamedTuple):
    outcome: Outcome
    sign: Sign


class Probe(NamedTuple):
    """`hold` is why nothing should be sent. Without a `config`, `fault` may say why.

    With `fails_all`, the cause is one that fails any call, so no session is to blame for it.
    """

    config: EvaluatorConfig | None = None
    hold: str | None = None
    fault: str | None = None
    fails_all: bool = False


def deliver(client: Client, body: bytes, poll_path: str | None = None) -> Outcome:
    """POST `body`, or poll `poll_path`."""
    return attempt(client, body, poll_path).outcome


def attempt(client: Client, body: bytes, poll_path: str | None = None) -> Attempt:
    if len(body) > MAX_REQUEST_BYTES:
        return Attempt(too_large(len(body)), Sign.NONE)
    try:
        if poll_path is None:
            response = client.request("POST", "/evaluate", body)
        else:
            response = client.request("GET", poll_path)
    except TransportError as error:
        return attempt_of(error)
    return attempt_of(response, poll_path)


def attempt_of(answer: Response | TransportError, poll_path: str | None = None) -> Attempt:
    if isinstance(answer, Unreachable):
        return Attempt(Undelivered(str(answer)), Sign.UNREACHABLE)
    if isinstance(answer, Interrupted):
        return Attempt(Undelivered(str(answer), alone=True), Sign.NONE)
    if isinstance(answer, ReplyTooLarge):
        return Attempt(failure(str(answer)), Sign.WORKS)
    if isinstance(answer, TransportError):
        return Attempt(Transient(str(answer)), Sign.DROPPED)
    outcome = classify(answer, poll_path)
    if answer.status == 200:
        return Attempt(outcome, Sign.BUSY if isinstance(outcome, Transient) else Sign.WORKS)
    return Attempt(outcome, _sign_of(answer.status, is_poll=poll_path is not None))


def probe(client: Client) -> Probe:
    """Read /config, which also shows whether the evaluator is up and takes the token."""
    try:
        response = client.request("GET", "/config")
        if response.status in REFUSED:
            hold = f"{client.url} refuses the token ({describe(response)}); {_SET_THE_TOKEN}"
            return Probe(hold=hold, fails_all=True)
        # A proxy answers for an evaluator that is down.
        if response.status > 501 and client.request("GET", "/health").status > 501:
            return Probe(hold=f"{client.url} is unavailable ({describe(response)})", fails_all=True)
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


def examine(client: Client, several_failed: bool) -> Probe:
    """Probe, and send an invented session. If that fails too, the sessions were not at fault."""
    found = probe(client)
    if found.hold:
        return found
    outcome, sign = attempt(client, sample_request())
    cause = outcome.cause if isinstance(outcome, Transient) else getattr(outcome, "error", "")
    if sign is Sign.WRONG_TOKEN:
        hold = f"{client.url} refuses the token ({cause}); {_SET_THE_TOKEN}"
    elif sign is Sign.WRONG_PATH and (several_failed or not is_up(client)):
        hold = f"{client.url} has no /evaluate ({cause}); set EVALUATOR_ENDPOINT to its base URL"
    elif sign in (Sign.FAILS, Sign.SILENT, Sign.DROPPED) and several_failed:
        hold = f"{client.url} fails every session, even a sample ({cause}); see its log"
    else:
        return found
    return found._replace(hold=hold, fails_all=True)


def is_up(client: Client) -> bool:
    try:
        return client.request("GET", "/health").status == 200
    except TransportError:
        return False


def _sign_of(status: int, *, is_poll: bool) -> Sign:
    if status in REFUSED:
        return Sign.WRONG_TOKEN
    if not is_poll and (status in (404, 405) or 300 <= status < 400):
        return Sign.WRONG_PATH
    special = {
        408: Sign.SILENT,
        429: Sign.BUSY,
        502: Sign.DROPPED,
        503: Sign.SILENT,
        504: Sign.SILENT,
    }
    return special.get(status, Sign.FAILS if status >= 500 else Sign.WORKS)
