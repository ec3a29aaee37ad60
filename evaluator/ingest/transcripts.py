"""A record that holds a conversation's messages, turned into the events of one session."""

import hashlib
from typing import Any

from ..jsontext import canonical, storable_json
from ..text import shorten
from ..times import now
from ..trace.events import Bundle, Event, Header
from ..trace.fields import Payload, as_text, first, string
from ..trace.messages import is_item, is_message, is_whole, read_content, time_of, usage_of
from .event_lines import DEFAULT_ENVIRONMENT, name_of
from .forms import form_of
from .transcript_steps import Said, Step, read_turns, steps_of, whole_replies

DEFAULT_AGENT = "chat"


def message_lists(record: Payload) -> list[str]:
    """The keys of the record's lists of messages."""
    return [
        key
        for key, value in record.items()
        if isinstance(value, list)
        # A message's own parts may be spelled like items of the Responses API.
        and any(is_message(it) or (is_item(it) and key in ("input", "output")) for it in value)
    ]


def request_in(record: Payload) -> Payload | None:
    """What holds the messages: the record itself, or the body of the request that it logs."""
    for holder in (record, record.get("request"), record.get("body")):
        body = holder.get("body", holder) if isinstance(holder, dict) else None
        for fields in (holder, body):
            if isinstance(fields, dict) and (message_lists(fields) or _asks(fields, record)):
                return fields
    return None


def _asks(request: Payload, record: Payload) -> bool:
    """The Responses API also takes its input as one string."""
    return isinstance(request.get("input"), str) and is_whole(record.get("response", record))


def read_chat(
    record: Payload, place: str, form: str = "", places: list[str] | None = None
) -> Bundle:
    """`places` name the messages in errors, where their index would not."""
    request = request_in(record) or record
    key = _messages_key(request)
    messages = request[key]
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    places = places or [f"{shorten(key, 40)}[{index}]" for index in range(len(messages))]
    said = list(read_turns(zip(places, messages, strict=True)))
    error = None if key == "output" else _add_reply(said, record)
    started_at, ended_at = _set_times(said, record)
    said = whole_replies(said)
    replies = [turn for turn, _ in said if turn.role == "assistant"]
    if replies and not any(turn.usage for turn in replies):
        replies[-1].usage = usage_of(record.get("usage"))

    id_key = next((k for k in ("session_id", "id") if record.get(k) not in (None, "")), None)
    metadata = {name: value for name, value in record.items() if name not in (key, id_key)}
    session_id = name_of(record[id_key] if id_key else content_id(messages, metadata), "session_id")
    agent_id = name_of(string(record, "agent_id") or DEFAULT_AGENT, "agent_id")
    environment = name_of(string(record, "environment") or DEFAULT_ENVIRONMENT, "environment")

    goal = next((turn.text for turn, _ in said if turn.role == "user" and turn.text), None)
    steps = [
        Step(started_at, "agent_start", {"goal": goal, "metadata": metadata}),
        *steps_of(said, string(request, "model"), _system(request, key)),
        *([Step(ended_at, "error", {"message": error})] if error else []),
        Step(ended_at, "agent_end", {}),
    ]
    names = {"session_id": session_id, "agent_id": agent_id, "environment": environment}
    events = []
    for at, kind, fields in steps:
        payload = {**names, "type": kind, **{k: v for k, v in fields.items() if v is not None}}
        text = storable_json(payload)
        events.append(Event(session_id, agent_id, environment, kind, at, text, payload))
    header = Header(session_id, agent_id, environment, started_at, ended_at)
    return Bundle(place, header, events, is_transcript=True, form=form or form_of(messages))


def _messages_key(request: Payload) -> str:
    keys = message_lists(request)
    if keys in ([], ["output"]) and isinstance(request.get("input"), str):
        return "input"
    if len(keys) > 1 and "output" in keys:
        keys.remove("output")  # It is the reply.
    if len(keys) > 1:
        listed = " and ".join(repr(shorten(name, 40)) for name in keys[:4])
        raise ValueError(f"{listed} are each a list of messages; keep one, or nest the others")
    return keys[0] if keys else "messages"


def _add_reply(said: list[Said], record: Payload) -> str | None:
    """Add the model's reply, where it is logged beside the request. Returns the API's error."""
    last = said[-1].turn if said and said[-1].turn.role == "assistant" else None
    reply = first(record, ("response", "completion"))
    if reply is None and not is_message(record) and is_whole(record):
        reply = record
    elif isinstance(reply, str) and not last:
        reply = {"content": reply}
    if not isinstance(reply, dict):
        return None
    if isinstance(reply.get("body"), dict):  # A line of a batch's results.
        reply = reply["body"]
    if not is_whole(reply):
        if reply.get("error"):
            return as_text(reply["error"])
        if last or not reply:
            return None
        if not reply.keys() & {"content", "text", "tool_calls"}:
            raise ValueError("response: not the reply of a known API")
        reply = {"role": "assistant", **reply}
    for new in read_turns([("response", reply)]):
        if last and (last.text, last.calls) == (new.turn.text, new.turn.calls):
            last.usage, last.model = last.usage or new.turn.usage, last.model or new.turn.model
        else:
            said.append(new)
    return None


def _system(request: Payload, key: str) -> Any:
    if instruction := first(request, ("systemInstruction", "system_instruction")):
        parts = instruction.get("parts") if isinstance(instruction, dict) else instruction
        return read_content(parts, "system").text
    return request.get("system") or (request.get("instructions") if key == "input" else None)


def content_id(messages: list[Any], metadata: Payload) -> str:
    content = canonical([messages, metadata])
    return f"chat-{hashlib.sha256(content.encode()).hexdigest()[:16]}"


def _set_times(said: list[Said], record: Payload) -> tuple[int, int]:
    """Each message's own time if all have one. Otherwise one instant, so no duration is made up."""
    known = [turn.at for turn, _ in said if turn.at is not None]
    is_timed = 0 < len(known) == len(said)
    start = latest = known[0] if is_timed else time_of(record) or next(iter(known), None) or now()
    for turn, _ in said:
        turn.at = latest = max(latest, turn.at or latest) if is_timed else start
    return start, latest
