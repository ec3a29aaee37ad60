"""The parts of a message that are a tool's call, its result, or both."""

from typing import Any

from ..arguments import arguments_of
from ..failure import INTERRUPTIONS, flag_of
from ..fields import Payload, first, string
from .turns import Answer, Call, Turn

_CALL_IDS = (
    *("tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "callId"),
    *("approval_request_id", "id"),
)
_NAMES = ("name", "tool_name", "toolName", "tool_type", "toolType")
_INPUTS = ("arguments", "input", "args", "content")
_OUTPUTS = ("content", "output", "result", "response", "results", "outputs", "tools")
_TEXT_TYPES = ("text", "input_text", "output_text")
# These are pydantic-ai's outcomes, Gemini's, and the types of Vercel's outputs.
_FLAGS = {
    **dict.fromkeys(("success", "OUTCOME_OK"), False),
    **dict.fromkeys(("failed", "denied", "retried"), True),
    **dict.fromkeys(("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED"), True),
    **dict.fromkeys(("error-text", "error-json", "execution-denied"), True),
}
_VERCEL_OUTPUTS = ("text", "json", "content", "error-text", "error-json", "execution-denied")
_UNFINISHED = INTERRUPTIONS | {"skipped", "incomplete"}
# These fields describe a Responses item itself. Its other fields are the call's arguments.
_NOT_ARGUMENTS = frozenset({"type", "status", "error", "caller", *_CALL_IDS, *_OUTPUTS})


def _id(part: Payload) -> str | None:
    value = first(part, _CALL_IDS)
    return str(value) if type(value) in (str, int) else None


def _name(part: Payload) -> str | None:
    name = first(part, _NAMES)
    return name if isinstance(name, str) else None


def call(turn: Turn, part: Payload) -> None:
    function = first(part, ("function", "custom", "server_tool_call"))
    fields = function if isinstance(function, dict) else part
    turn.calls.append(Call(_id(part), _name(fields) or _name(part), _input(fields)))


def _input(part: Payload) -> Any:
    value = first(part, _INPUTS)  # pydantic-ai writes null for a tool that takes none.
    return {} if value is None and "args" in part else arguments_of(value)


def gemini_call(turn: Turn, part: Payload) -> None:
    """Gemini leaves out the arguments of a tool that takes none."""
    call(turn, {**part, "args": part.get("args") or {}})


def gemini_code(turn: Turn, part: Payload) -> None:
    code = {key: value for key, value in part.items() if key != "id"}
    turn.calls.append(Call(_id(part), "code_execution", code))


def gemini_code_result(turn: Turn, part: Payload) -> None:
    answer(turn, {**part, "name": "code_execution"})


def answer(turn: Turn, part: Payload) -> None:
    output = first(part, (*_OUTPUTS, "server_tool_call_response"))
    state = string(part, "outcome") or string(part, "status") or ""
    flag = _FLAGS.get(state, flag_of(part))
    if error := part.get("error"):
        output, flag = output if error is True else error, True
    elif isinstance(output, dict) and str(output.get("type")).endswith("_tool_result_error"):
        flag = True  # Anthropic's own tools report a failure in this way.
    elif part.get("exception") or part.get("tool_call_error"):
        flag = True  # These are Agent Framework's flag and Agno's.
    turn.answers.append(Answer(_id(part), _name(part), _plain(output), flag, state in _UNFINISHED))


def _plain(output: Any) -> Any:
    """Blocks that hold only text as that text, and Bedrock's one block of JSON as its value."""
    if not (isinstance(output, list) and output and all(type(it) is dict for it in output)):
        return output
    if len(output) == 1 and output[0].keys() == {"json"}:
        return output[0]["json"]
    texts = [_text_of(block) for block in output]
    return "\n".join(filter(None, texts)) if all(isinstance(it, str) for it in texts) else output


def _text_of(block: Payload) -> Any:
    if block.get("type") in _TEXT_TYPES:
        return first(block, ("text", "content"))
    return block.get("text") if len(block) == 1 else None


def failed_answer(turn: Turn, part: Payload) -> None:
    answer(turn, {**part, "is_error": True})


def haystack_answer(turn: Turn, part: Payload) -> None:
    origin = part.get("origin")  # This is the call, with its id and name.
    answer(turn, {**origin, **part} if isinstance(origin, dict) else part)


def vercel_answer(turn: Turn, part: Payload) -> None:
    """Since version 5, the output is wrapped in an object that gives its kind."""
    output = part.get("output")
    if isinstance(output, dict) and output.get("type") in _VERCEL_OUTPUTS:
        part = {**part, "output": first(output, ("value", "reason")), "outcome": output["type"]}
    answer(turn, part)


def vercel_invocation(turn: Turn, part: Payload) -> None:
    """A part of a UI message, which holds a call and, in some states, its result."""
    inner = part.get("toolInvocation")
    part = inner if isinstance(inner, dict) else part
    name = _name(part) or (string(part, "type") or "").removeprefix("tool-") or None
    call_id, state = _id(part), part.get("state")
    turn.calls.append(Call(call_id, name, arguments_of(first(part, (*_INPUTS, "rawInput")))))
    if state in ("result", "output-available"):
        output = _plain(first(part, _OUTPUTS))
        turn.answers.append(Answer(call_id, name, output, None, part.get("preliminary") is True))
    elif state in ("output-error", "output-denied"):
        turn.answers.append(Answer(call_id, name, part.get("errorText") or state, True))
    elif state in ("approval-requested", "approval-responded"):
        turn.answers.append(Answer(call_id, name, None, None, interrupted=True))


def built_in_call(turn: Turn, item: Payload) -> None:
    """A Responses item for a tool that its type names, such as `shell_call`."""
    name = _name(item) or item["type"].removesuffix("_call")
    rest = {k: v for k, v in item.items() if k not in _NOT_ARGUMENTS and v is not None}
    turn.calls.append(Call(_id(item), name, _input(item) if "arguments" in item else rest))


def hosted_call(turn: Turn, item: Payload) -> None:
    """A Responses item for a tool that the provider ran, which holds the result too."""
    built_in_call(turn, item)
    if item.get("status") in (None, "completed", "failed", "incomplete"):
        answer(turn, {**item, "name": turn.calls[-1].name})


def approval(turn: Turn, item: Payload) -> None:
    """A call that is approved follows as an item of its own. One that is refused has failed."""
    if item.get("approve") is False:
        failed_answer(turn, {**item, "output": item.get("reason") or "not approved"})
