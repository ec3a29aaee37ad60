"""The names of the forms that are read. They are for people: no reader depends on them."""

from typing import Any

from ..trace.messages import is_item

READABLE = (
    "event lines, session exports, OTLP traces, Claude Code and Codex logs, and messages of "
    "OpenAI, Anthropic, Gemini, Bedrock, LangChain, pydantic-ai, Vercel or OpenTelemetry GenAI"
)
# The keys and types of parts that only one form has.
_MARKS = {
    mark: form
    for form, marks in {
        "Anthropic": "tool_use tool_result server_tool_use mcp_tool_use thinking",
        "Bedrock Converse": "toolUse toolResult reasoningContent",
        "OpenAI Responses": "input_text output_text",
        "Vercel AI SDK": "tool-call tool-result step-start toolCallId toolInvocation",
    }.items()
    for mark in marks.split()
}


def form_of(messages: list[Any]) -> str:
    return next(filter(None, (_form(it) for it in messages if isinstance(it, dict))), "OpenAI chat")


def _form(message: Any) -> str | None:
    if is_item(message):
        return "OpenAI Responses"
    if "role" not in message:
        return (
            "pydantic-ai" if "kind" in message else "Gemini" if "parts" in message else "LangChain"
        )
    parts = message.get("parts") or message.get("content")
    for part in parts if isinstance(parts, list) else ():
        if isinstance(part, dict):
            if "parts" in message:
                if "type" not in part:
                    return "Gemini"
                is_vercel = "text" in part or "-" in str(part["type"])
                return "Vercel AI SDK" if is_vercel else "GenAI messages"
            for mark in (str(part.get("type")), *part):
                if mark in _MARKS:
                    return _MARKS[mark]
    return None
