"""Whole messages: their role, the fields beside their content, and what wraps them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

from ...text import shorten
from ...times import SECOND, parse_time, to_micros
from ..fields import Payload, first, string
from . import tool_parts as tools
from .parts import ITEMS, add_content, read_part
from .turns import Call, Turn, joined
from .usage import usage_of

_ROLES = {
    spelling: role
    for role, spellings in {
        "system": "system developer systemmessage",
        "user": "user human humanmessage",
        "assistant": "assistant ai model aimessage",
        "tool": "tool function toolmessage functionmessage",
    }.items()
    for spelling in spellings.split()
}
# Any other part of a pydantic-ai request is the system's.
_PART_ROLES = {"user-prompt": "user", "speech": "user", "tool-return": "tool"}
_CONTENT = ("parts", "content", "text", "contents")
_CALL_LISTS = ("tool_calls", "toolCalls", "invalid_tool_calls")
_USAGE = ("usage", "usage_metadata", "usageMetadata", "token_usage")
_MODEL = ("model", "model_name", "modelVersion", "model_version")
_TIME = ("timestamp", "created_at", "started_at", "createdAt")
_KNOWN_KEYS = frozenset({*_CALL_LISTS, "function_call", "tool_call_chunks", "toolInvocations"})
_ABOUT_TOOLS = re.compile(r"(?:tool|function)_?(?:call|use|res|invoc|output)", re.I).match
_MAY_HOLD_WORDS = ("message", "body", "value", "data", "output", "response", "blocks", "items")


def read_message(value: Any, default_role: str | None = None) -> list[Turn]:
    """The turns in one message, one item of a Responses list, or one reply of a model's API."""
    if are_plain((value,)):
        return [Turn(value["role"], value["content"])]
    try:
        return _read(value, default_role)
    except RecursionError:
        return [_unread("a message that is nested too deeply", default_role)]


def read_content(content: Any, role: str) -> Turn:
    """A string, a part, a message, or a list of any of them, as one turn."""
    if content is None or type(content) is str:
        return Turn(role, content or "")
    turn = Turn(role)
    listed = content if isinstance(content, list) else [content]
    if any(is_whole(it) for it in listed):
        return joined(role, [turn for it in listed for turn in read_message(it, role)])
    try:
        add_content(turn, content, "content")
    except RecursionError:
        turn.unread.append("content that is nested too deeply")
    return turn


def role_of(message: Payload) -> str | None:
    """LangChain gives the role as the type, or as the name of a class."""
    name = string(message, "role") or string(message, "type") or ""
    return _ROLES.get(name) or _ROLES.get(name.strip().lower().removesuffix("chunk"))


def are_plain(messages: Iterable[Any]) -> bool:
    """Whether each is a common role and its text, and nothing else."""
    for message in messages:
        if not (
            type(message) is dict
            and len(message) == 2
            and type(message.get("content")) is str
            and message.get("role") in ("user", "assistant", "system")
        ):
            return False
    return True


def is_message(value: Any) -> bool:
    """Whether the value has the marks of a message, understood or not."""
    if not isinstance(value, dict):
        return False
    return (
        "role" in value
        or (value.get("kind") in ("request", "response") and "parts" in value)
        or (value.get("lc") == 1 and "Message" in str(value.get("id")))
        or (role_of(value) is not None and ("content" in value or "data" in value))
    )


def is_item(value: Any) -> bool:
    """Whether the value is an item of the Responses API other than a message."""
    return isinstance(value, dict) and string(value, "type") in ITEMS


def time_of(fields: Payload) -> int | None:
    """A record's own time: RFC 3339, or Unix time in any unit from seconds to nanoseconds."""
    value = first(fields, _TIME)
    if isinstance(value, str):
        with suppress(ValueError):
            return to_micros(parse_time(value))
    elif isinstance(value, (int, float)):
        for per_second in (1, 10**3, 10**6, 10**9):
            if 1e9 < value // per_second < 1e10:
                return round(value * SECOND / per_second)
    return None


def is_whole(value: Any) -> bool:
    """Whether the value is a message, or the body of a reply from a model's API."""
    return is_message(value) or (isinstance(value, dict) and _replied(value) is not None)


def _unread(what: str, role: str | None) -> Turn:
    return Turn(role or "user", unread=[what])


def _object(value: Any) -> Payload:
    return value if isinstance(value, dict) else {}


def _read(value: Any, default_role: str | None) -> list[Turn]:
    if isinstance(value, list) and len(value) == 2 and str(value[0]) in _ROLES:
        value = {"role": value[0], "content": value[1]}  # LangChain allows a pair.
    if isinstance(value, str) and default_role:
        return [Turn(default_role, value)]
    if not isinstance(value, dict):
        return [_unread("a value that is not a message", default_role)]
    message = _unwrapped(value)
    if is_item(message):
        turn = read_part(message, "assistant", "an item")
        if turn.answers and not turn.calls:
            turn.role = "tool"
        turns = [turn] if turn != Turn("assistant") or message["type"] == "reasoning" else []
    elif message.get("kind") == "request" and isinstance(message.get("parts"), list):
        turns = _request(message)
    elif "role" not in message and (replied := _replied(message)) is not None:
        turns = [joined("assistant", [it for one in replied for it in _read(one, "assistant")])]
    elif role := role_of(message) or _implied_role(message, default_role):
        turns = _spoken(message, role)
    elif "role" in message:
        return [_unread(f"the role {shorten(str(message['role']), 60)!r}", default_role)]
    elif message.get("type") == "remove":  # This only tells LangGraph to forget a message.
        return []
    else:
        return [read_part(message, default_role or "user", "an item")]
    if turns:
        _describe(turns, message)
    return turns


def _unwrapped(value: Payload) -> Payload:
    """LangChain's `dumpd` and `messages_to_dict` each put the message inside another object."""
    if "lc" in value and isinstance(fields := value.get("kwargs"), dict):
        path = value.get("id")
        return {"type": path[-1] if isinstance(path, list) and path else None, **fields}
    if "type" in value and "content" in _object(value.get("data")) and len(value) == 2:
        return {"type": value["type"], **value["data"]}
    return value


def _implied_role(message: Payload, default: str | None) -> str | None:
    if message.get("kind") == "response":
        return "assistant"
    if message.get("role") or message.get("type") not in (None, "message"):
        return None
    if "part_kind" in message or not message.keys() & {"role", "parts", "content", *_CALL_LISTS}:
        return None
    return default or ("user" if "parts" in message else None)  # Gemini's role is optional.


def _replied(reply: Payload) -> list[Any] | None:
    """The messages in the body of an API's reply. Of several choices, the first is the reply."""
    choices, output = first(reply, ("choices", "candidates")), reply.get("output")
    if isinstance(choices, list) and choices and isinstance(choices[0], dict):
        if isinstance(said := first(choices[0], ("message", "content")), dict):
            return [said]
        if "finishReason" in choices[0] or "finish_reason" in choices[0]:
            return [choices[0].get("text") or choices[0].get("delta") or ""]
    if "type" not in reply and isinstance(output, list) and output:
        return output if any(is_message(it) or is_item(it) for it in output) else None
    said = _object(output).get("message") or reply.get("message")
    return [said] if is_message(said) else None


def _request(message: Payload) -> list[Turn]:
    """A pydantic-ai request holds what the system, the user and the tools each said."""
    pieces = [Turn("system", text)] if (text := string(message, "instructions")) else []
    for index, part in enumerate(message["parts"]):
        role = _PART_ROLES.get(string(_object(part), "part_kind") or "", "system")
        piece = read_part(part, role, f"parts[{index}]")
        piece.role = "tool" if piece.answers else role
        piece.at = time_of(_object(part))
        if role != "system" or piece.text or piece.answers or piece.unread:
            pieces.append(piece)
    return [joined(role, list(same)) for role, same in groupby(pieces, lambda it: it.role)]


def _spoken(message: Payload, role: str) -> list[Turn]:
    key = next((name for name in _CONTENT if message.get(name)), "content")
    content, turn = message.get(key), Turn(role)
    if role == "assistant" and isinstance(content, list) and {"type": "step-start"} in content:
        return _steps(content)
    if role != "tool" or isinstance(content, list):
        add_content(turn, content, key)
    if role == "tool" and not turn.answers and not _has_tool_parts(message, content):
        turn = Turn(role)  # The content is the result itself, and may be any data.
        tools.answer(turn, {**message, "content": message.get(key, first(message, ("output",)))})
        return [turn]
    _add_fields(turn, message)
    return [turn]


def _has_tool_parts(message: Payload, content: Any) -> bool:
    """Whether a tool's message holds approvals, or results in some spelling, rather than data."""
    if "tool_call_id" in message or not (content and isinstance(content, list)):
        return False
    kinds = (string(it, "type") or next(iter(it), "") for it in map(_object, content))
    return all(it == "tool-approval-response" or _ABOUT_TOOLS(it) for it in kinds)


def _steps(parts: list[Any]) -> list[Turn]:
    """One of Vercel's UI messages holds every reply of the model up to the next user's message."""
    steps: list[list[Turn]] = [[]]
    for index, part in enumerate(parts):
        if part == {"type": "step-start"}:
            steps.append([])
        else:
            steps[-1].append(read_part(part, "assistant", f"parts[{index}]"))
    return [joined("assistant", step) for step in steps if step]


def _add_fields(turn: Turn, message: Payload) -> None:
    """What a message holds beside its content."""
    extra = _object(message.get("additional_kwargs"))
    listed = listed_calls(message)
    if not (listed.calls or turn.calls):
        listed = joined(turn.role, [listed, listed_calls(extra)])
    again = {call.id for call in listed.calls if call.id}  # LangChain has them in both places.
    turn.calls = [call for call in turn.calls if call.id not in again] + listed.calls
    turn.unread += listed.unread
    if not turn.calls and isinstance(invocations := message.get("toolInvocations"), list):
        for invocation in invocations:
            tools.vercel_invocation(turn, _object(invocation))
    for fields in (message, extra):
        audio = _object(fields.get("audio"))
        turn.media += ["audio"] * bool(audio)
        turn.text = turn.text or string(fields, "refusal") or string(audio, "transcript") or ""
        thought = string(fields, "reasoning_content") or string(fields, "reasoning")
        turn.thinking = turn.thinking or thought or ""
    is_empty = not (turn.text or turn.calls or turn.answers or turn.media)
    for key, value in message.items():
        if value and key not in _KNOWN_KEYS:
            about_tools = isinstance(value, (list, dict)) and _ABOUT_TOOLS(key)
            if about_tools or (is_empty and key in _MAY_HOLD_WORDS):
                turn.unread.append(f"the field {shorten(key, 60)!r}")


def listed_calls(fields: Payload) -> Turn:
    """The calls that stand beside the content, as in OpenAI's `tool_calls`."""
    turn = Turn("assistant")
    for key in (*_CALL_LISTS, "function_call"):
        value = fields.get(key) or []
        for index, call in enumerate(value if isinstance(value, list) else [value]):
            tools.call(turn, _object(call))
            if turn.calls[-1] == Call(turn.calls[-1].id, None, None) and not _is_bare_call(call):
                turn.calls.pop()
                turn.unread.append(f"{key}[{index}]")
    return turn


def _is_bare_call(call: Any) -> bool:
    """With no content captured, a call may have nothing but its id."""
    return isinstance(call, dict) and call.keys() <= {"id", "type", "function"}


def _describe(turns: list[Turn], message: Payload) -> None:
    at = time_of(message)
    for turn in turns:
        turn.at = turn.at or at
    last = turns[-1]
    last.id = string(message, "id") or string(message, "provider_response_id") or last.id
    if last.role == "assistant":
        for fields in (message, _object(first(message, ("response_metadata", "metadata")))):
            model = first(fields, _MODEL)
            last.model = last.model or (model if isinstance(model, str) and model else None)
            last.usage = last.usage or usage_of(first(fields, _USAGE))
