"""Chat transcripts in OpenAI or Anthropic form, turned into the events of one session."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

from ..jsontext import canonical, decode, storable_json
from ..text import shorten
from ..times import SECOND, now, parse_time, to_micros
from ..trace.events import Bundle, Event, Header
from ..trace.payloads import Payload, as_text, string, text_of
from .event_lines import DEFAULT_ENVIRONMENT, name_of

DEFAULT_AGENT = "chat"
_FAILED = re.compile(r"\s*(?:Error:|Traceback \(most recent call last\))").match
_ROLES = {
    **{role: role for role in ("system", "user", "assistant", "tool")},
    "developer": "system",
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "function": "tool",
}

Step = tuple[int, str, Payload]  # The message's index, the event's type and its fields.


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value and not message_lists(value)


def message_lists(record: dict[str, Any]) -> list[str]:
    """The keys of the record's lists of objects that have a role."""
    return [
        key
        for key, value in record.items()
        if isinstance(value, list) and any(isinstance(m, dict) and "role" in m for m in value)
    ]


def read_chat(record: dict[str, Any], place: str) -> Bundle:
    key, *others = message_lists(record)
    if others:
        keys = " and ".join(repr(shorten(name, 40)) for name in (key, *others[:3]))
        raise ValueError(f"{keys} are each a list of messages; keep one, or nest the others")
    messages = record[key]
    for index, message in enumerate(messages):
        if not isinstance(message, dict) or not _role(message):
            raise ValueError(
                f"{shorten(key, 40)}[{index}]: expected a message whose role is system, user, "
                "assistant or tool"
            )

    id_key = next((k for k in ("session_id", "id") if record.get(k) not in (None, "")), None)
    metadata = {name: value for name, value in record.items() if name not in (key, id_key)}
    session_id = name_of(
        record[id_key] if id_key else _derived_id(messages, metadata), "session_id"
    )
    agent_id = name_of(string(record, "agent_id") or DEFAULT_AGENT, "agent_id")
    environment = name_of(string(record, "environment") or DEFAULT_ENVIRONMENT, "environment")

    asked = (text_of(m.get("content")) for m in messages if _role(m) == "user")
    start = {"goal": next(filter(None, asked), None), "metadata": metadata}
    steps = [(0, "agent_start", start), *_steps(messages, record), (-1, "agent_end", {})]
    times = _times(messages, record)
    names = {"session_id": session_id, "agent_id": agent_id, "environment": environment}
    events = []
    for index, kind, fields in _name_results(steps):
        payload = {**names, "type": kind, **{k: v for k, v in fields.items() if v is not None}}
        text = storable_json(payload)
        events.append(Event(session_id, agent_id, environment, kind, times[index], text, payload))
    header = Header(session_id, agent_id, environment, times[0], times[-1])
    return Bundle(place, header, events, is_transcript=True)


def _derived_id(messages: list[Any], metadata: Payload) -> str:
    try:
        content = canonical([messages, metadata])
    except RecursionError:
        raise ValueError("nested too deeply") from None
    return f"chat-{hashlib.sha256(content.encode()).hexdigest()[:16]}"


def _role(message: Payload) -> str:
    return _ROLES.get((string(message, "role") or "").strip().lower(), "")


def _steps(messages: list[Payload], record: Payload) -> Iterator[Step]:
    """Each message appears once: a request carries only what is new to the model."""
    model, system = string(record, "model"), record.get("system")
    unsent: list[Payload] = []
    last_unsent = 0

    def request() -> Iterator[Step]:
        nonlocal system, unsent
        if unsent:
            fields = {"model": model, "system": system, "messages": unsent}
            system, unsent = None, []
            yield last_unsent, "model_request", fields

    for index, message in enumerate(messages):
        role, content = _role(message), message.get("content")
        if role == "assistant":
            yield from request()
            yield index, "model_response", _response(message, model)
            yield from ((index, "tool_use", call) for call in _calls(message))
        for result in _results(message, role):
            yield from request()
            yield index, "tool_result", result
        if role not in ("assistant", "tool"):
            if isinstance(content, list):
                content = [block for block in content if not _is_block(block, "tool_result")]
            if content:
                unsent.append({"role": role, "content": content})
                last_unsent = index
    yield from request()


def _name_results(steps: list[Step]) -> list[Step]:
    """Results often name no tool. Where an id's calls since the last response agree, they do."""
    names: dict[str, Any] = {}
    for _, kind, fields in steps:
        if kind == "model_response":
            names = {}
        elif kind == "tool_use":
            call_id, name = str(fields["tool_call_id"]), fields["tool_name"]
            names[call_id] = name if names.get(call_id, name) == name else None
        elif kind == "tool_result":
            fields["tool_name"] = fields["tool_name"] or names.get(str(fields["tool_call_id"]))
    return steps


def _is_block(block: Any, kind: str) -> bool:
    return isinstance(block, dict) and block.get("type") == kind


def _blocks(message: Payload, kind: str) -> list[Payload]:
    content = message.get("content")
    return [b for b in content if _is_block(b, kind)] if isinstance(content, list) else []


def _object(value: Any) -> Payload:
    return value if isinstance(value, dict) else {}


def _response(message: Payload, model: str | None) -> Payload:
    usage = _object(message.get("usage"))
    return {
        "role": "assistant",
        "model": string(message, "model") or model,
        "content": text_of(message.get("content")) or string(message, "refusal"),
        "input_tokens": usage.get("input_tokens", usage.get("prompt_tokens")),
        "output_tokens": usage.get("output_tokens", usage.get("completion_tokens")),
    }


def _calls(message: Payload) -> Iterator[Payload]:
    listed = message.get("tool_calls")
    calls = [*_blocks(message, "tool_use"), *(listed if isinstance(listed, list) else [])]
    if message.get("function_call"):
        calls.append(message["function_call"])
    for call in map(_object, calls):
        function = _object(call.get("function") or call.get("custom")) or call
        arguments = next(
            (function[k] for k in ("arguments", "input", "args") if k in function), None
        )
        if isinstance(arguments, str):
            with suppress(ValueError):  # Models do write broken arguments; those stay text.
                parsed, end, _ = decode(text := arguments.strip() or "{}")
                storable_json([[parsed]])
                arguments = parsed if end == len(text) else arguments
        yield {
            "tool_name": function.get("name"),
            "tool_call_id": call.get("id"),
            "input": arguments,
        }


def _results(message: Payload, role: str) -> Iterator[Payload]:
    for result in _blocks(message, "tool_result") or ([message] if role == "tool" else []):
        content = result.get("content")
        text = text_of(content) or as_text(content)
        failed = result.get("is_error") or _FAILED(text)
        only_text = isinstance(content, list) and all(_is_block(b, "text") for b in content)
        yield {
            "tool_name": result.get("name"),
            "tool_call_id": result.get("tool_call_id", result.get("tool_use_id")),
            **(
                {"error": text or "error"} if failed else {"output": text if only_text else content}
            ),
        }


def _times(messages: list[Payload], record: Payload) -> list[int]:
    """Each message's own time if all have one. Otherwise one instant, so no duration is made up."""
    known = [at for message in messages if (at := _time(message)) is not None]
    if len(known) == len(messages):
        return list(accumulate(known, max))
    return [_time(record) or next(iter(known), None) or now()] * len(messages)


def _time(fields: Payload) -> int | None:
    value = fields.get("timestamp") or fields.get("created_at") or fields.get("started_at")
    if isinstance(value, (int, float)) and 1e9 < value < 1e10:  # Unix seconds, as OpenAI gives.
        return round(value * SECOND)
    with suppress(ValueError):
        return to_micros(parse_time(value)) if isinstance(value, str) else None
    return None
