"""The parts that a message is made of, in every provider's spelling."""

from collections.abc import Callable
from typing import Any

from ...text import shorten
from ..fields import Payload, as_text, first, string
from . import tool_parts as tools
from .turns import Turn, joined

Reader = Callable[[Turn, Payload], None]


def _text(turn: Turn, part: Payload) -> None:
    words = first(part, ("text", "content", "refusal", "transcript"))
    if isinstance(words, dict) and "value" in words:  # OpenAI's Assistants API wraps the text.
        words = words["value"]
    turn.text = as_text(words)


def _thinking(turn: Turn, part: Payload) -> None:
    names = ("thinking", "reasoning", "reasoningText", "text", "content", "summary")
    words = next(filter(None, map(part.get, names)), None)
    pieces = words if isinstance(words, list) else [words]
    turn.thinking = "\n".join(as_text(it.get("text") if type(it) is dict else it) for it in pieces)


def _media(kind: str) -> Reader:
    def read(turn: Turn, part: Payload) -> None:
        names = ("modality", "mime_type", "mimeType", "media_type", "mediaType")
        family = str(first(part, names)).partition("/")[0]
        turn.media.append(family if family in ("image", "audio", "video") else kind)

    return read


def _nested(turn: Turn, part: Payload) -> None:
    add_content(turn, first(part, ("content", "value", "text")), "content")


def _retry(turn: Turn, part: Payload) -> None:
    """pydantic-ai asks the model to try again, after a tool's failure or a bad final answer."""
    (tools.failed_answer if part.get("tool_name") else _text)(turn, part)


def _nothing(turn: Turn, part: Payload) -> None:
    """The part is known, and holds no words of the conversation, no call and no result."""


def _table(names: dict[Reader, str]) -> dict[str, Reader]:
    return {name: reader for reader, listed in names.items() for name in listed.split()}


# OpenAI's Responses API lists these beside messages.
ITEMS = _table(
    {
        _thinking: "reasoning",
        tools.call: "function_call custom_tool_call mcp_approval_request",
        tools.built_in_call: "computer_call local_shell_call shell_call apply_patch_call program "
        "tool_search_call clock_call video_metadata_call video_read_call",
        tools.hosted_call: "web_search_call file_search_call code_interpreter_call mcp_call "
        "image_generation_call",
        tools.answer: "function_call_output function_call_result custom_tool_call_output "
        "computer_call_output local_shell_call_output shell_call_output apply_patch_call_output "
        "program_output tool_search_output clock_call_output video_metadata_call_output "
        "video_read_call_output",
        tools.approval: "mcp_approval_response",
        _nothing: "mcp_list_tools compaction compaction_trigger additional_tools "
        "configuration_update reasoning_deadline current_time_reminder",
    }
)
# These parts give their kind in `type`, or in pydantic-ai's `part_kind` or `kind`.
_BY_TYPE = ITEMS | _table(
    {
        _text: "text input_text output_text refusal text-content structured-content speech "
        "system-prompt retry-feedback instruction-delta",
        _nested: "user-prompt non_standard",
        _thinking: "thinking redacted_thinking redacted-reasoning reasoning_text summary_text "
        "reasoning_content",
        _media("image"): "image image_url input_image image_file image-url",
        _media("audio"): "audio input_audio output_audio audio-url",
        _media("video"): "video video_url input_video video-url",
        _media("file"): "file input_file document document-url text-plain container_upload binary "
        "uploaded-file blob uri media search_result reasoning-file",
        tools.call: "function custom tool_use server_tool_use mcp_tool_use tool_call tool-call "
        "tool_call_chunk invalid_tool_call server_tool_call server_tool_call_chunk "
        "builtin-tool-call",
        tools.answer: "tool_result mcp_tool_result web_search_tool_result web_fetch_tool_result "
        "code_execution_tool_result bash_code_execution_tool_result advisor_tool_result "
        "text_editor_code_execution_tool_result tool_search_tool_result tool_call_response "
        "server_tool_call_response server_tool_result tool-return builtin-tool-return "
        "function_result",
        tools.failed_answer: "tool-error",
        _retry: "retry-prompt",
        tools.vercel_answer: "tool-result",
        tools.vercel_invocation: "tool-invocation dynamic-tool",
        _nothing: "step-start source source-url source-document tool-approval-request "
        "tool-approval-response tool_addition tool_removal mcp_tool_listing fallback cache-point "
        "tool-availability-delta capability-load-delta model-settings-delta instruction-baseline "
        "capability",
    }
)
# Gemini's, Bedrock's and Haystack's parts give their kind by the one key that holds them.
_BY_KEY = _table(
    {
        _nested: "guardContent citationsContent",
        _thinking: "reasoningContent",
        _text: "audioTranscription audio_transcription",
        **{_media(kind): kind for kind in ("image", "audio", "video")},
        _media("file"): "document searchResult inlineData inline_data fileData file_data",
        tools.call: "toolUse",
        tools.gemini_call: "functionCall function_call toolCall tool_call",
        tools.gemini_code: "executableCode executable_code",
        tools.answer: "toolResult functionResponse function_response toolResponse tool_response",
        tools.haystack_answer: "tool_call_result",
        tools.gemini_code_result: "codeExecutionResult code_execution_result",
        _nothing: "cachePoint toolAddition toolRemoval",
    }
)
_ANNOTATIONS = frozenset({"thought", "thoughtSignature", "thought_signature"})


def add_content(turn: Turn, content: Any, place: str) -> None:
    """Fill an empty turn from a string, a part, or a list of either."""
    if isinstance(content, list):
        pieces = [
            read_part(part, turn.role, f"{place}[{index}]") for index, part in enumerate(content)
        ]
    elif isinstance(content, dict) and _is_part(content):
        pieces = [read_part(content, turn.role, place)]
    else:  # An object that is no part is a structured answer.
        turn.text = as_text(content)
        return
    whole = pieces[0] if len(pieces) == 1 else joined(turn.role, pieces)
    turn.text, turn.thinking, turn.media = whole.text, whole.thinking, whole.media
    turn.calls, turn.answers, turn.unread = whole.calls, whole.answers, whole.unread


def _is_part(value: Payload) -> bool:
    return "type" in value or "part_kind" in value or any(map(_is_content_key, value))


def _is_content_key(key: str) -> bool:
    return key == "text" or key in _BY_KEY


def read_part(part: Any, role: str, place: str) -> Turn:
    turn = Turn(role)
    if not isinstance(part, dict):
        if isinstance(part, list):
            turn.unread.append(f"{place}, which is a list")
        else:
            turn.text = as_text(part)
    elif kind := string(part, "part_kind") or string(part, "type") or string(part, "kind"):
        if reader := _reader(kind, part):
            reader(turn, part)
        else:
            turn.unread.append(f"{place} of type {shorten(kind, 60)!r}")
    else:
        _read_keyed(turn, part, place)
    return turn


def _reader(kind: str, part: Payload) -> Reader | None:
    # Vercel's UI messages put the name of a tool, or of the app's own data, into the type.
    if kind.startswith("tool-") and "state" in part:
        return tools.vercel_invocation
    return _nothing if kind.startswith("data-") else _BY_TYPE.get(kind)


def _read_keyed(turn: Turn, part: Payload, place: str) -> None:
    held = {key: value for key, value in part.items() if value is not None}
    known = [key for key, value in held.items() if key in _BY_KEY and isinstance(value, dict)]
    for key in known:
        _BY_KEY[key](turn, held[key])
    if "text" in held:
        (_thinking if held.get("thought") else _text)(turn, held)
    elif not known and (others := [key for key in held if key not in _ANNOTATIONS]):
        turn.unread.append(f"{place} with the key {shorten(str(others[0]), 60)!r}")
