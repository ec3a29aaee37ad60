"""Events on their way in, and the request that they become on their way out."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from json.encoder import encode_basestring_ascii as quoted
from typing import NamedTuple

from ..times import format_time
from ..wire import SCHEMA_VERSION
from .fields import Payload
from .spans import Span

EVENT_TYPES = frozenset(
    {
        "agent_start",
        "agent_end",
        "agent_pause",
        "agent_resume",
        "model_request",
        "model_response",
        "tool_use",
        "tool_result",
        "hook_triggered",
        "hook_completed",
        "error",
        "human_wait",
        "human_input",
        "human_pause",
        "human_interrupt",
    }
)


@dataclass(slots=True)
class Event:
    """A checked event. `text` is `payload` as ASCII JSON, and `ts` is in microseconds."""

    session_id: str
    agent_id: str
    environment: str
    type: str
    ts: int
    text: str
    payload: Payload
    id: int = 0
    copy: int = 0  # How many identical events came before it in its source.
    digest: int | None = None
    raw_digest: int | None = None  # This is the digest before redaction, and is never stored.


class Header(NamedTuple):
    """What a request says about its session, beside the events."""

    session_id: str
    agent_id: str
    environment: str
    started_at: int
    ended_at: int | None


@dataclass(slots=True)
class Bundle:
    """A whole session from one record: an export or a transcript."""

    place: str
    header: Header
    events: list[Event]
    is_transcript: bool = False
    form: str = ""  # This is a name to show to people, such as "OpenAI chat".

    def __post_init__(self) -> None:
        number_copies(self.events)

    @property
    def session_id(self) -> str:
        return self.header.session_id

    @property
    def size(self) -> int:
        return sum(len(event.text) for event in self.events)


class Problem(NamedTuple):
    """Input that was not taken."""

    place: str
    cause: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


Item = Event | Bundle | Span
Report = Callable[[Problem], None]


def number_copies(events: Iterable[Event]) -> None:
    """Tell apart the events that one source rightly holds several times."""
    seen: dict[tuple[int, str, str], int] = {}
    for event in events:
        identity = (event.ts, event.type, event.text)
        event.copy = seen[identity] = seen.get(identity, -1) + 1


_BACKSLASH = "\\"  # One character is found ten times as fast as two.
_as_utf8 = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
_quoted_type = lru_cache(maxsize=256)(quoted)


def request_bytes(header: Header, events: Iterable[tuple[int, int, str, str]]) -> bytes:
    """An `EvalRequest` from (ts, id, type, payload text), joined in UTF-8 with little parsing."""
    ended_at = "null" if header.ended_at is None else f'"{format_time(header.ended_at)}"'
    listed = ",".join(
        [
            f'{{"id":{number},"ts":"{format_time(ts)}","event_type":{_quoted_type(kind)},'
            f'"payload":{_unescaped(text) if _BACKSLASH in text else text}}}'
            for ts, number, kind, text in events
        ]
    )
    return (
        f'{{"schema_version":"{SCHEMA_VERSION}","session_id":{quoted(header.session_id)},'
        f'"agent_id":{quoted(header.agent_id)},"environment":{quoted(header.environment)},'
        f'"started_at":"{format_time(header.started_at)}","ended_at":{ended_at},'
        f'"events":[{listed}]}}'
    ).encode(errors="backslashreplace")  # That spells a lone surrogate as JSON does.


def _unescaped(text: str) -> str:
    """UTF-8 takes a third of the bytes that escapes do."""
    return _as_utf8(json.loads(text)) if "\\u" in text else text
