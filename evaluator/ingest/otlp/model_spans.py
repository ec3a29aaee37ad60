"""What a model's span holds, as values for the message reader."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ...trace.fields import is_amount
from ...trace.messages import Answer, Turn, is_message, joined, read_content, read_message, usage_of
from ...trace.model_calls import TOKEN_KINDS
from ...trace.spans import Attributes
from .attributes import captured, identifier, parsed
from .checks import DROPPED
from .conventions import NAMES, Names
from .flattened import flat_items, unflattened
from .tree import Node

_PROMPT_EVENTS = {f"gen_ai.{it}.message": it for it in ("system", "user", "assistant", "tool")}
_REPLY_EVENTS = {"gen_ai.choice": "assistant"}
MESSAGE_EVENTS = frozenset(_PROMPT_EVENTS | _REPLY_EVENTS)
_SMOLAGENTS_ROLES = {"tool-call": "assistant", "tool-response": "tool"}
_BLOCK_KEYS = frozenset({"type", "text", "toolUse", "toolResult", "reasoningContent", "image"})
_opens_as_json = re.compile(r'\s*(?:\[\s*)?\{\s*"').match


class Messages(NamedTuple):
    """Messages as a span spells them. Most are history, so each is respelled only to be read."""

    spelled: list[Any]
    respell: Callable[[Any], Any] = lambda message: message

    def read(self, message: Any, role: str = "user") -> list[Turn]:
        return read_message(self.respell(message), role)


def prompt_of(node: Node) -> Messages | None:
    """The messages that were sent. None if they were not captured."""
    value = _held(node.fields, NAMES.prompt) or _in_events(node, _PROMPT_EVENTS)
    if not value or DROPPED in node.fields:  # An SDK keeps only so many flattened attributes.
        value = parsed(captured(node.fields, NAMES.input)) or value
    return _messages_in(value)


def complete_answers(node: Node, answers: list[Answer]) -> None:
    """Flattened messages lose a result's flag and an empty output. The whole request has both."""
    request = captured(node.fields, NAMES.input)
    lacking = {it.id: it for it in answers if it.id and it.flag is None}
    if not (lacking and isinstance(request, str)):
        return
    if 'error"' not in request and all(it.output is not None for it in answers):
        return  # Most requests have no flag, and are not worth parsing.
    sent = _messages_in(parsed(request)) or Messages([])
    for message in reversed(sent.spelled):
        for whole in (it for turn in sent.read(message) for it in turn.answers):
            if answer := lacking.pop(whole.id or "", None):
                answer.flag = whole.flag
                answer.output = whole.output if answer.output is None else answer.output
        if not lacking:
            return


def _messages_in(value: Any) -> Messages | None:
    if isinstance(value, dict):  # This is the whole request.
        value = captured(value, ("messages", "contents", "input", "prompt")) or value
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]  # LangChain sends a batch of one.
    if isinstance(value, str) and _opens_as_json(value):
        value = {"type": "JSON that is cut short or nested too deeply"}
    return _listed(value) if value else None


def system_of(node: Node) -> Turn | None:
    value = captured(node.fields, NAMES.system)
    return None if value is None else read_content(_blocks(value), "system")


def reply_of(node: Node) -> Turn | None:
    """All that the model said, as one turn. None if it was not captured."""
    fields = node.fields
    value = _held(fields, NAMES.reply) or _in_events(node, _REPLY_EVENTS) or _in_pieces(fields)
    if not (value := value or parsed(captured(fields, NAMES.output))):
        return None
    if isinstance(value, str) and _opens_as_json(value):
        return Turn("assistant", unread=["a reply whose JSON is cut short or nested too deeply"])
    reply = _listed(value)
    turns = [turn for message in reply.spelled for turn in reply.read(message, "assistant")]
    return joined("assistant", turns)


def tokens_of(node: Node) -> dict[str, int]:
    counts = {name: _count(captured(node.fields, getattr(NAMES, name))) for name in TOKEN_KINDS}
    tokens = {name: count for name, count in counts.items() if count is not None}
    cached = tokens.get("cache_read_tokens", 0) + tokens.get("cache_write_tokens", 0)
    if cached > tokens.get("input_tokens", cached):  # Some pass on a count without the cache.
        tokens["input_tokens"] += cached
    return tokens or usage_of(parsed(captured(node.fields, NAMES.usage)))


def stop_reason_of(node: Node) -> str | None:
    reason = parsed(captured(node.fields, NAMES.stop_reason))
    reason = reason[0] if isinstance(reason, list) and reason else reason
    return reason if isinstance(reason, str) else None


def is_overwritten(node: Node) -> bool:
    """By default LiteLLM writes each call over the span around it, and adds only a raw copy."""
    return sum(child.span.name == "raw_gen_ai_request" for child in node.children) > 1


def _count(value: Any) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 13:
        return int(value)
    return int(value) if is_amount(value) else None


def _listed(value: Any) -> Messages:
    if isinstance(value, Messages):
        return value
    return Messages(value if isinstance(value, list) else [value])


def _held(fields: Attributes, names: Names) -> Any:
    """The value under one of these names, or else the messages that are flattened under one."""
    if (value := captured(fields, names)) is not None:
        return parsed(value)
    every_name = " ".join(fields)  # One search of this spares most spans a walk for each name.
    for name in names:
        if name in every_name and (items := flat_items(fields, name)):
            return Messages(items, _flat_message)
    return None


def _in_events(node: Node, roles: dict[str, str]) -> Messages | None:
    found = [(roles[name], fields) for _, name, fields in node.span.events if name in roles]
    return Messages(found, lambda it: _event_message(*it)) if found else None


def _in_pieces(fields: Attributes) -> Attributes | None:
    """Vercel's SDK has an attribute for each part of a reply."""
    text, calls = captured(fields, NAMES.reply_text), captured(fields, NAMES.reply_calls)
    if not (text or calls):
        return None
    thinking = captured(fields, NAMES.reply_thinking)
    return {"content": text, "tool_calls": parsed(calls), "reasoning": thinking}


def _flat_message(item: Attributes) -> Any:
    """OpenInference wraps each message, part and call in an object that names its kind."""
    value = unflattened(item)
    message = _inner(value, "message")
    if not isinstance(message, dict):
        return message
    message = dict(message)
    if isinstance(contents := message.pop("contents", None), list):
        asked = list(filter(_is_call, contents))
        message.setdefault("tool_calls", asked)  # Anthropic's calls are listed in both places.
        message["content"] = [_inner(it, "message_content") for it in contents if not _is_call(it)]
    elif "message" not in value:
        message["content"] = _blocks(message.get("content"))
    if isinstance(calls := message.get("tool_calls"), list):
        message["tool_calls"] = [_flat_call(call) for call in calls]
    if name := message.pop("function_call_name", None):
        arguments = message.pop("function_call_arguments_json", None)
        message["function_call"] = {"name": name, "arguments": arguments}
    if (role := identifier(message, ("role",))) in _SMOLAGENTS_ROLES:
        message["role"] = _SMOLAGENTS_ROLES[role]
    return message


def _is_call(part: Any) -> bool:
    return isinstance(part, dict) and "tool_call" in part


def _flat_call(value: Any) -> Any:
    """OpenInference leaves out arguments that are empty, and marks those that it withholds."""
    call = _inner(value, "tool_call")
    if call is not value and isinstance(call, dict) and isinstance(call.get("function"), dict):
        return {**call, "function": {"arguments": {}, **call["function"]}}
    return call


def _inner(value: Any, wrapper: str) -> Any:
    return value.get(wrapper, value) if isinstance(value, dict) else value


def _event_message(role: str, fields: Attributes) -> Any:
    content = captured(fields, ("content", "message"))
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
