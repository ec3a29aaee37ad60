"""What a tool's span holds, out of whatever its framework wrapped it in."""

import re
from dataclasses import dataclass
from typing import Any

from ...trace.arguments import arguments_of
from ...trace.messages import Answer, is_message, read_content, read_message
from .attributes import captured, identifier, parsed
from .conventions import NAMES
from .tree import Node

_HANDOFF = "handoff to "
_PYTHON_CALL = frozenset({"args", "kwargs", "sanitize_inputs_outputs"})


@dataclass(slots=True)
class ToolSpan:
    """`input` and `answer.output` are None if they were not recorded."""

    name: str
    id: str | None
    input: Any
    answer: Answer


def read_tool_span(node: Node) -> ToolSpan:
    fields = node.fields
    for twin in node.twins:
        fields = twin.fields | fields
    name, call_id = identifier(fields, NAMES.tool), identifier(fields, NAMES.call_id)
    if name is None and node.span.name.startswith(_HANDOFF):
        # The Agents SDK records the two agents here, and not what the model called.
        agent = re.sub("[^a-z0-9]", "_", node.span.name.removeprefix(_HANDOFF).lower())
        return ToolSpan(f"transfer_to_{agent}", call_id, None, Answer(None, None, agent, None))
    arguments, result = captured(fields, NAMES.arguments), captured(fields, NAMES.result)
    if arguments == result == "{}":  # Google's ADK writes this when it captures no content.
        arguments = result = None
    for _, event, details in node.span.events:
        if event == "gen_ai.tool.message":
            arguments = details.get("content")
        elif event == "gen_ai.choice":
            result = {"role": "tool", "content": parsed(details.get("message"))}
    if is_python_call := arguments is None:
        arguments = captured(fields, NAMES.input)
    arguments = _unwrapped(arguments_of(arguments), is_python_call=is_python_call)
    answer = _answer(captured(fields, NAMES.output) if result is None else result)
    if answer.output is None and (reply := captured(fields, NAMES.reply)):
        answer = next(iter(read_content(parsed(reply), "tool").answers), answer)
    if (status := captured(fields, NAMES.tool_status)) in ("error", "success"):
        answer.flag = status == "error"
    name = name or node.span.name.removeprefix("execute_tool ")
    return ToolSpan(name, call_id or answer.id, arguments, answer)


def _unwrapped(arguments: Any, *, is_python_call: bool) -> Any:
    if not isinstance(arguments, dict):
        return arguments
    if "input_str" in arguments and "kwargs" in arguments:  # OpenLLMetry wraps LangChain's so.
        return arguments.get("inputs") or arguments_of(arguments["input_str"])
    keywords = arguments.get("kwargs")
    if is_python_call and isinstance(keywords, dict) and arguments.keys() <= _PYTHON_CALL:
        return arguments if arguments.get("args") else keywords
    return arguments


def _answer(result: Any) -> Answer:
    value = parsed(result)
    if isinstance(value, dict) and value.keys() == {"output", "kwargs"}:  # OpenLLMetry adds it.
        result = value = value["output"]
    if isinstance(value, dict) and value.keys() >= {"raw_input", "raw_output"}:
        # This is LlamaIndex's ToolOutput.
        return Answer(None, None, value["raw_output"], value.get("is_error") is True or None)
    if is_message(value):
        turns = read_message(value)
        if len(turns) == 1 and turns[0].role == "tool" and len(turns[0].answers) == 1:
            return turns[0].answers[0]
    return Answer(None, None, result, None)
