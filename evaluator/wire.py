"""The protocol's types and their validation. Errors name the place and never echo a value."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from .times import format_time, parse_time, to_micros

SCHEMA_VERSION = "1"
MAX_REQUEST_BYTES = 25 * 1024 * 1024

T = TypeVar("T")
_KINDS = {str: "a string", int: "an integer", list: "a list", dict: "an object"}


class WireError(ValueError):
    """A document that does not follow the protocol."""


@dataclass(slots=True)
class AgentEvent:
    """One thing that happened in a session. `payload` is the whole event as it was emitted."""

    id: int
    ts: datetime
    event_type: str
    payload: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class EvalRequest:
    """A whole session, with its events in order. `ended_at` is None if it never ended."""

    schema_version: str
    session_id: str
    agent_id: str
    environment: str
    started_at: datetime
    ended_at: datetime | None = None
    events: list[AgentEvent] = field(default_factory=list)

    @classmethod
    def from_json(cls, document: str | bytes) -> "EvalRequest":
        return cls.from_dict(parse_json(document))

    @classmethod
    def from_dict(cls, data: Any) -> "EvalRequest":
        if not isinstance(data, dict):
            raise WireError("body: expected an object")
        return cls(
            require(data, "schema_version", str),
            require(data, "session_id", str),
            require(data, "agent_id", str),
            require(data, "environment", str),
            require_time(data, "started_at"),
            None if data.get("ended_at") is None else require_time(data, "ended_at"),
            _events(require(data, "events", list)) if "events" in data else [],
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema_version": self.schema_version,
            "session_id": self.session_id,
            "agent_id": self.agent_id,
            "environment": self.environment,
            "started_at": format_time(to_micros(self.started_at)),
            "ended_at": self.ended_at and format_time(to_micros(self.ended_at)),
            "events": [
                {
                    "id": event.id,
                    "ts": format_time(to_micros(event.ts)),
                    "event_type": event.event_type,
                    "payload": event.payload,
                }
                for event in self.events
            ],
        }


@dataclass(slots=True)
class EvalResponse:
    """The scores of one session. A score is any finite number.

    `errors` has the cause for each key whose scorer failed. `retry` says that one of those causes
    will pass, so the operator should send the session again later.
    """

    scores: dict[str, float] | None = None
    reasoning: dict[str, str] | None = None
    summary: str | None = None
    errors: dict[str, str] | None = None
    retry: bool = False

    def __post_init__(self) -> None:
        if self.scores is not None:
            self.scores = scores = _keyed(self.scores, "scores")
            for key, value in scores.items():
                scores[key] = as_score(value, key)
        self.reasoning = _texts(self.reasoning, "reasoning")
        self.errors = _texts(self.errors, "errors")
        if self.summary is not None and not isinstance(self.summary, str):
            raise WireError("summary: expected a string")

    def to_dict(self) -> dict[str, Any]:
        self.__post_init__()  # Handlers often fill the dicts in after building the response.
        return _present(
            status="done",
            scores=self.scores,
            reasoning=self.reasoning,
            summary=self.summary,
            errors=self.errors or None,
            retry=True if self.retry else None,
        )


@dataclass(slots=True)
class JobPending:
    """The scores are not ready: the operator should poll `job_id`."""

    job_id: str
    next_poll_secs: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.job_id, str) or not self.job_id:
            raise WireError("job_id: expected a non-empty string")
        self.next_poll_secs = _seconds(self.next_poll_secs, "next_poll_secs")

    def to_dict(self) -> dict[str, Any]:
        return _present(status="pending", job_id=self.job_id, next_poll_secs=self.next_poll_secs)


@dataclass(slots=True)
class EvalError:
    """The session cannot be scored, and trying again will not help."""

    error: str

    def __post_init__(self) -> None:
        if not isinstance(self.error, str) or not self.error.strip():
            raise WireError("error: expected a non-empty string")

    def to_dict(self) -> dict[str, Any]:
        return {"status": "error", "error": self.error}


@dataclass(slots=True)
class EvaluatorConfig:
    """What the evaluator asks of the operator."""

    inactivity_timeout_secs: int | None = None
    default_poll_interval_secs: int | None = None

    def __post_init__(self) -> None:
        for name in self.__dataclass_fields__:
            setattr(self, name, _seconds(getattr(self, name), name))

    def to_dict(self) -> dict[str, Any]:
        return _present(**{name: getattr(self, name) for name in self.__dataclass_fields__})


Reply = EvalResponse | JobPending | EvalError


def as_reply(value: object, job_id: str | None = None) -> Reply:
    """A reply, given as itself or as a dict. An answer to a poll of `job_id` may leave that out."""
    if isinstance(value, Reply):
        return value
    if not isinstance(value, dict):
        raise WireError(
            f"expected EvalResponse, JobPending, EvalError or a dict, not {type(value).__name__}"
        )
    fields: Any = value
    match fields.get("status"):
        case "done":
            parts = map(fields.get, ("scores", "reasoning", "summary", "errors"))
            scores, reasoning, summary, errors = parts
            return EvalResponse(scores, reasoning, summary, errors, fields.get("retry") is True)
        case "pending":
            return JobPending(fields.get("job_id") or job_id, fields.get("next_poll_secs"))  # type: ignore[arg-type]
        case "error":
            return EvalError(fields.get("error"))
    raise WireError('status: expected "done", "pending" or "error"')


def as_config(value: object) -> EvaluatorConfig:
    if isinstance(value, EvaluatorConfig):
        return value
    if not isinstance(value, dict):
        raise WireError(f"expected EvaluatorConfig or a dict, not {type(value).__name__}")
    return EvaluatorConfig(*map(value.get, EvaluatorConfig.__dataclass_fields__))


def as_score(value: Any, key: str) -> float:
    try:
        # NumPy's strings have __float__ too.
        if hasattr(value, "__float__") and not isinstance(value, (str, bytes)):
            number = float(value)
            if math.isfinite(number):
                return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise WireError(f"scores[{key!r}]: expected a finite number")


def parse_json(document: str | bytes) -> Any:
    try:
        return json.loads(document)
    except json.JSONDecodeError as error:
        raise WireError(f"body: not JSON at line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        raise WireError("body: nested too deeply") from None
    except UnicodeDecodeError as error:
        raise WireError(f"body: not UTF-8 at byte {error.start}") from None
    except ValueError:
        raise WireError("body: a number has too many digits") from None


def require(data: dict[str, Any], name: str, kind: type[T]) -> T:
    value = data.get(name)
    if isinstance(value, kind) and type(value) is not bool:
        return value
    raise WireError(f"{name}: expected {_KINDS[kind]}" if name in data else f"{name}: missing")


def require_time(data: dict[str, Any], name: str) -> datetime:
    try:
        value = data[name]
        return parse_time(value if isinstance(value, str) else "")
    except KeyError:
        raise WireError(f"{name}: missing") from None
    except ValueError as error:
        raise WireError(f"{name}: {error}") from None


def _events(items: list[Any]) -> list[AgentEvent]:
    try:
        # Nearly all of a request is this list, so well-formed events take one tight loop.
        events = [
            AgentEvent(number, parse_time(item["ts"]), kind, payload)
            for item in items
            if type(number := item["id"]) is int
            and type(kind := item["event_type"]) is str
            and type(payload := item["payload"]) is dict
        ]
        if len(events) == len(items):
            return events
    except (KeyError, TypeError, ValueError):
        pass
    return [_event(item, index) for index, item in enumerate(items)]


def _event(item: Any, index: int) -> AgentEvent:
    if not isinstance(item, dict):
        raise WireError(f"events[{index}]: expected an object")
    try:
        return AgentEvent(
            require(item, "id", int),
            require_time(item, "ts"),
            require(item, "event_type", str),
            {} if item.get("payload") is None else require(item, "payload", dict),
        )
    except WireError as error:
        raise WireError(f"events[{index}].{error}") from None


def _keyed(value: object, name: str) -> dict[str, Any]:
    if isinstance(value, (dict, Mapping)):
        for key in value:
            if not isinstance(key, str):
                break
        else:
            return dict(value)
    raise WireError(f"{name}: expected an object with string keys")


def _texts(value: object, name: str) -> dict[str, str] | None:
    if value is None:
        return None
    texts = _keyed(value, name)
    for key, text in texts.items():
        if not isinstance(text, str):
            raise WireError(f"{name}[{key!r}]: expected a string")
    return texts


def _seconds(value: object, name: str) -> int | None:
    if value is None or type(value) is int:
        return value
    if isinstance(value, float) and math.isfinite(value):
        return math.ceil(value)
    raise WireError(f"{name}: expected a number of seconds")


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
