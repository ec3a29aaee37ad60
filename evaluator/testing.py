"""Test an evaluator in process: a client, and short builders for events and requests."""

import itertools
import json
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import Any
from urllib.parse import quote

from .service import Evaluator
from .trace.lifecycle import ending_of
from .web.local import LocalClient
from .wire import (
    SCHEMA_VERSION,
    AgentEvent,
    EvalError,
    EvalRequest,
    EvalResponse,
    EvaluatorConfig,
    JobPending,
    Reply,
    as_config,
    as_reply,
)

__all__ = ["Client", "StatusError", "answer", "ask", "end", "event", "request", "start", "tool"]

_START = datetime(2026, 1, 1, tzinfo=timezone.utc)
_call_ids = itertools.count(1)


class StatusError(Exception):
    """The service answered with a status other than 200."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status


class Client(LocalClient):
    """Calls `app` through its real routes, with its own token unless given another."""

    def __init__(self, app: Evaluator, token: str | None = None) -> None:
        super().__init__(app.wsgi, app.token if token is None else token)

    def evaluate(self, session: EvalRequest, timeout: float = 30) -> EvalResponse | EvalError:
        """The final reply: `JobPending` is polled, for `timeout` seconds at most."""
        deadline = time.monotonic() + timeout
        reply = self.submit(session)
        while isinstance(reply, JobPending):
            if time.monotonic() > deadline:
                raise TimeoutError(f"job {reply.job_id} is still pending after {timeout:g} s")
            time.sleep(0.01)
            reply = self.poll(reply.job_id)
        return reply

    def submit(self, session: EvalRequest) -> Reply:
        return as_reply(self._json("POST", "/evaluate", json.dumps(session.to_dict()).encode()))

    def poll(self, job_id: str) -> Reply:
        return as_reply(self._json("GET", f"/evaluate/{quote(job_id, safe='')}"))

    def config(self) -> EvaluatorConfig:
        return as_config(self._json("GET", "/config"))

    def _json(self, method: str, path: str, body: bytes = b"") -> Any:
        response = self.request(method, path, body)
        document = json.loads(response.body)
        if response.status != 200:
            raise StatusError(response.status, document["error"])
        return document


def event(event_type: str, /, **payload: Any) -> AgentEvent:
    """Any event. `request` gives it its id and time."""
    return AgentEvent(0, _START, event_type, {"type": event_type, **payload})


def start(goal: str | None = None, **payload: Any) -> AgentEvent:
    return event("agent_start", goal=goal, **payload)


def end(outcome: str | None = "success", **payload: Any) -> AgentEvent:
    return event("agent_end", outcome=outcome, **payload)


def ask(text: str, **payload: Any) -> AgentEvent:
    """The user says `text` to the model."""
    return event("model_request", messages=[{"role": "user", "content": text}], **payload)


def answer(text: str, **payload: Any) -> AgentEvent:
    """The model says `text`."""
    return event("model_response", content=text, **payload)


def tool(
    name: str, input: Any = None, *, output: Any = None, error: str | None = None, **payload: Any
) -> list[AgentEvent]:
    """A tool call and its result."""
    shared = {"tool_name": name, "tool_call_id": f"call-{next(_call_ids)}", **payload}
    result = {"output": output} if error is None else {"error": error}
    return [
        event("tool_use", input={} if input is None else input, **shared),
        event("tool_result", **result, **shared),
    ]


def request(
    *events: AgentEvent | Iterable[AgentEvent],
    session_id: str = "session-1",
    agent_id: str = "agent",
    environment: str = "test",
) -> EvalRequest:
    """A session of `events`, numbered from 1 and a second apart."""
    names = {"session_id": session_id, "agent_id": agent_id, "environment": environment}
    flat = [one for item in events for one in ([item] if isinstance(item, AgentEvent) else item)]
    timeline = []
    for index, one in enumerate(flat):
        moment = _START + timedelta(seconds=index)
        payload = {"timestamp": moment.isoformat(), **names, **one.payload}
        timeline.append(replace(one, id=index + 1, ts=moment, payload=payload))
    last = ending_of(timeline, agent_id).end
    ended_at = last.ts if last else None
    return EvalRequest(
        SCHEMA_VERSION, session_id, agent_id, environment, _START, ended_at, timeline
    )
