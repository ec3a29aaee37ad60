"""Model requests without the history that an earlier request has sent already."""

import json
from collections.abc import Callable, Iterable, Iterator

from ..jsontext import dumps
from ..wire import MAX_REQUEST_BYTES
from .events import Header, request_bytes
from .fields import Payload

EventRow = tuple[int, int, str, str]  # An event's time, id, type and payload text.


class Repeats:
    """Takes the messages, prompt and tools of an agent's last request out of a longer one.

    `repeated_messages` says how many were left out. The conversation reads the same.
    """

    def __init__(self) -> None:
        self._last_sent: dict[str, Payload] = {}

    def trim(self, event_type: str, payload: Payload) -> Payload:
        if event_type != "model_request" or type(payload.get("messages")) is not list:
            return payload
        agent = str(payload.get("agent_id"))
        before, self._last_sent[agent] = self._last_sent.get(agent), payload
        if before and len(before["messages"]) < len(payload["messages"]):
            return _news(payload, before)
        return payload


def request_to_send(header: Header, size: int, rows: Callable[[], Iterable[EventRow]]) -> bytes:
    """The whole request or, if that is over the limit, one without its repeated history.

    `size` is that of the payloads' stored text. Its escapes are up to three times their UTF-8.
    """
    if (
        size <= 3 * MAX_REQUEST_BYTES
        and len(body := request_bytes(header, rows())) <= MAX_REQUEST_BYTES
    ):
        return body
    return request_bytes(header, _trimmed(rows()))


def _trimmed(rows: Iterable[EventRow]) -> Iterator[EventRow]:
    repeats = Repeats()
    for ts, number, kind, text in rows:
        if kind == "model_request":
            whole = json.loads(text)
            if (news := repeats.trim(kind, whole)) is not whole:
                text = dumps(news)
        yield ts, number, kind, text


def _news(request: Payload, before: Payload) -> Payload:
    sent, known = request["messages"], before["messages"]
    changed = [now for now, was in zip(sent, known, strict=False) if now != was]
    trimmed = {
        name: value
        for name, value in request.items()
        if name not in ("system", "tools") or value != before.get(name)
    }
    repeats = len(known) - len(changed)
    return {**trimmed, "messages": changed + sent[len(known) :], "repeated_messages": repeats}
