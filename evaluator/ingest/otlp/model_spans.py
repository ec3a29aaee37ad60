"""What a model's span holds, as values for the message reader."""

import re
from typing import Any

from ...trace.messages import Turn, is_message, read_content, read_message
from ...trace.model_calls import TOKEN_KINDS
from ...trace.payloads import is_amount
from ...trace.spans import Attributes
from ...trace.turns import joined
from .attributes import first, label, parsed, unflattened
from .checks import DROPPED
from .conventions import NAMES, Names
from .tree import Node

_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
MESSAGE_EVENTS = frozenset({*_EVENT_ROLES, "gen_ai.choice"})
_SMOLAGENTS_ROLES = {"tool-call": "assistant", "tool-response": "tool"}
_BLOCK_KEYS = frozenset({"type", "text", "toolUse", "toolResult", "reasoningContent", "image"})
_opens_as_json = re.compile(r'\s*(?:\[\s*)?\{\s*"').match


def prompt_of(node: Node) -> list[Any] | None:
    """The messages that were sent, still unread. None if they were not captured."""
    value = _held(node.fields, NAMES.prompt) or [
        _event_message(fields, _EVENT_ROLES[name])
        for _, name, fields in node.span.events
        if name in _EVENT_ROLES
    ]
    if not value or DROPPED in node.fields:  # An SDK keeps only so many flattened attributes.
        value = parsed(first(node.fields, NAMES.input)) or value
    if isinstance(value, dict):  # The whole request.
        value = first(value, ("messages", "contents", "input", "prompt")) or value
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]  # LangChain's batch of one.
    if not value:
        return None
    if isinstance(value, str) and _opens_as_json(value):
        return [{"type": "JSON that is cut short or nested too deeply"}]
    return value if isinstance(value, list) else [value]


def system_of(node: Node) -> Turn | None:
    value = first(node.fields, NAMES.system)
    return None if value is None else read_content(_blocks(value), "system")


def reply_of(node: Node) -> Turn | None:
    """All that the model said, as one turn. None if it was not captured."""
    fields = node.fields
    value = _held(fields, NAMES.reply) or [
        _event_message(choice, "assistant")
        for _, name, choice in node.span.events
        if name == "gen_ai.choice"
    ]
    text, calls = first(fields, NAMES.reply_text), first(fields, NAMES.reply_calls)
    if not value and (text or calls):
        thinking = first(fields, NAMES.reply_thinking)
        value = {"content": text, "tool_calls": parsed(calls), "reasoning": thinking}
    if not (value := value or parsed(first(fields, NAMES.output))):
        return None
    if isinstance(value, str) and _opens_as_json(value):
        return Turn("assistant", unread=["a reply whose JSON is cut short or nested too deeply"])
    messages = value if isinstance(value, list) else [value]
    return joined("assistant", [turn for it in messages for turn in read_message(it, "assistant")])


def tokens_of(node: Node) -> dict[str, int]:
    counts = {name: _count(first(node.fields, getattr(NAMES, name))) for name in TOKEN_KINDS}
    tokens = {name: count for name, count in counts.items() if count is not None}
    cached = tokens.get("cache_read_tokens", 0) + tokens.get("cache_write_tokens", 0)
    if cached > tokens.get("input_tokens", cached):  # Some pass on a count without the cache.
        tokens["input_tokens"] += cached
    return tokens


def stop_reason_of(node: Node) -> str | None:
    reason = first(node.fields, NAMES.stop_reason)
    reason = reason[0] if isinstance(reason, list) and reason else reason
    return reason if isinstance(reason, str) else None


def _count(value: Any) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 13:
        return int(value)
    return int(value) if is_amount(value) else None


def _held(fields: Attributes, names: Names) -> Any:
    if (value := first(fields, names)) is not None:
        return parsed(value)
    every_name = " ".join(fields)  # One search of this spares most spans a walk for each name.
    for name in names:
        if name in every_name and (messages := unflattened(fields, name)):
            return [_flat_message(message) for message in messages]
    return None


def _flat_message(value: Any) -> Any:
    """OpenInference wraps each message, part and call in an object that names its kind."""
    message = _inner(value, "message")
    if not isinstance(message, dict):
        return message
    message = dict(message)
    if isinstance(contents := message.pop("contents", None), list):
        message["content"] = [_inner(part, "message_content") for part in contents]
    elif "message" not in value:
        message["content"] = _blocks(message.get("content"))
    if isinstance(calls := message.get("tool_calls"), list):
        message["tool_calls"] = [_flat_call(call) for call in calls]
    if name := message.pop("function_call_name", None):
        arguments = message.pop("function_call_arguments_json", None)
        message["function_call"] = {"name": name, "arguments": arguments}
    if (role := label(message, ("role",))) in _SMOLAGENTS_ROLES:
        message["role"] = _SMOLAGENTS_ROLES[role]
    return message


def _flat_call(value: Any) -> Any:
    """OpenInference leaves out arguments that are empty, and marks those that it withholds."""
    call = _inner(value, "tool_call")
    if call is not value and isinstance(call, dict) and isinstance(call.get("function"), dict):
        return {**call, "function": {"arguments": {}, **call["function"]}}
    return call


def _inner(value: Any, wrapper: str) -> Any:
    return value.get(wrapper, value) if isinstance(value, dict) else value


def _event_message(fields: Attributes, role: str) -> Any:
    content = first(fields, ("content", "message"))
    if isinstance(whole := parsed(content), dict) and (is_message(whole) or "tool_calls" in whole):
        return whole
    return {
        "role": role,
        "content": _blocks(content),
        "tool_calls": parsed(fields.get("tool_calls")),
        "tool_call_id": fields.get("id"),
    }


def _blocks(content: Any) -> Any:
    """A list of parts may be written as JSON. Any other JSON is what was said."""
    blocks = parsed(content)
    if isinstance(blocks, list) and all(isinstance(block, dict) for block in blocks):
        return blocks if any(block.keys() & _BLOCK_KEYS for block in blocks) else content
    return content
