"""A session's model calls, each with its response and tokens."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..wire import AgentEvent
from .calls import duration_of, identity_of
from .failure import error_of
from .fields import Payload, amount, string
from .messages import usage_of
from .pairing import Identity, Waiting

_CACHE_KINDS = ("cache_read_tokens", "cache_write_tokens")
TOKEN_KINDS = ("input_tokens", "output_tokens", *_CACHE_KINDS)


@dataclass(slots=True, eq=False)
class ModelCall:
    """`response` is a `model_response`, or the `error` event that the request ended in."""

    request: AgentEvent | None
    response: AgentEvent

    @property
    def model(self) -> str | None:
        asked = string(self.request.payload, "model") if self.request else None
        return string(self.response.payload, "model") or asked

    @property
    def error(self) -> str | None:
        return error_of(self.response.event_type, self.response.payload)

    @property
    def duration_ms(self) -> float | None:
        return duration_of(self.request, self.response)

    @property
    def tokens(self) -> dict[str, int]:
        return tokens_of(self.response.payload)


def tokens_of(response: Payload) -> dict[str, int]:
    """The token counts that were recorded. `input_tokens` includes the cached ones."""
    stated = {
        kind: int(count)
        for kind in TOKEN_KINDS
        if kind in response and (count := amount(response, kind)) is not None
    }
    if "usage" not in response:
        return stated
    # Some providers leave cached tokens out of their own count, so a copy of that is too low.
    usage = usage_of(response["usage"])
    return stated | usage if usage.keys() & _CACHE_KINDS else usage | stated


def model_calls_of(events: Iterable[AgentEvent], root: str) -> list[ModelCall]:
    """Calls come in order of their responses. A request that nothing followed is no call."""
    calls: list[ModelCall] = []
    waiting: Waiting[int] = Waiting()
    requests: list[AgentEvent] = []
    # Each agent's errors are kept, since a request that follows one starts a new turn.
    errors: dict[str, list[AgentEvent]] = {}
    unasked: dict[Identity, ModelCall] = {}
    for event in events:
        if event.event_type not in ("model_request", "model_response", "error"):
            continue
        agent, request_id, _ = identity = identity_of(event, root, "request_id", name_field="")
        if event.event_type == "error":
            errors.setdefault(agent, []).append(event)
        elif event.event_type == "model_response":
            asked = waiting.take(identity)
            calls.append(ModelCall(None if asked is None else requests[asked], event))
            if asked is None and request_id:
                unasked[identity] = calls[-1]
        elif early := unasked.pop(identity, None):  # A skewed clock can put a response first.
            early.request = event
        else:
            waiting.add(len(requests), identity, len(errors.get(agent, ())))
            requests.append(event)
    # Each error ends the last request before it, if that never got a response.
    ended = {(identity[0], turn): asked for asked, (identity, turn) in waiting.calls.items()}
    failed = [
        ModelCall(requests[asked], errors[agent][turn])
        for (agent, turn), asked in ended.items()
        if turn < len(errors.get(agent, ()))
    ]
    return sorted(calls + failed, key=lambda call: call.response.ts) if failed else calls
