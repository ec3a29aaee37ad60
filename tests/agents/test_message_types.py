"""The reader against the providers' own types."""

import json
import typing

import pytest

from evaluator.trace.messages import read_content, usage_of

from ..support.reading import one

pytestmark = pytest.mark.agents
ARGS = {"shelf": 4}
CACHED = {"input_tokens": 10, "output_tokens": 3, "cache_read_tokens": 6}


def members(union):
    union = getattr(union, "__value__", union)
    if typing.get_origin(union) is None:
        return [union]
    arguments = typing.get_args(union)
    is_annotated = typing.get_origin(union) is typing.Annotated
    return [it for one in arguments[: 1 if is_annotated else None] for it in members(one)]


def unread_kinds(*unions):
    """The values of `type` that a library declares and the reader does not know."""
    kinds = set()
    for member in (it for union in unions for it in members(union)):
        if hasattr(member, "model_fields"):
            kinds.update(members(member.model_fields["type"].annotation))
        else:
            kinds.update(members(typing.get_type_hints(member)["type"]))
    assert len(kinds) > 3
    return unread({"type": kind} for kind in kinds if isinstance(kind, str) and kind != "message")


def unread(parts):
    return [part for part in parts if read_content([part], "assistant").unread]


def assert_one_failed_drop(messages):
    (drop,) = one(messages).tool_calls
    assert (drop.name, drop.input, "locked" in drop.error) == ("drop", ARGS, True)


def test_openai():
    from openai.types import CompletionUsage, chat, responses

    items = responses.ResponseInputItemParam, responses.ResponseOutputItem
    parts = chat.ChatCompletionContentPartParam, responses.ResponseInputContentParam
    # A reference stands for an item that only OpenAI has, and that could be anything.
    assert unread_kinds(*items, *parts) == [{"type": "item_reference"}]
    fields = {"id": "c", "name": "drop", "arguments": json.dumps(ARGS), "server_label": "s"}
    failed = responses.response_output_item.McpCall.construct(
        type="mcp_call", error="locked", **fields
    )
    assert_one_failed_drop([failed.model_dump(warnings=False)])
    counts = {"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13}
    usage = CompletionUsage(**counts, prompt_tokens_details={"cached_tokens": 6})
    assert usage_of(usage.model_dump()) == CACHED


def test_anthropic():
    from anthropic.types import ContentBlockParam, Usage, beta

    assert unread_kinds(ContentBlockParam, beta.BetaContentBlockParam, beta.BetaContentBlock) == []
    use = beta.BetaMCPToolUseBlock(
        type="mcp_tool_use", id="c", name="drop", server_name="s", input=ARGS
    )
    result = beta.BetaMCPToolResultBlock(
        type="mcp_tool_result", tool_use_id="c", is_error=True, content="locked"
    )
    assert_one_failed_drop(
        [{"role": "assistant", "content": [use.model_dump(), result.model_dump()]}]
    )
    usage = Usage(input_tokens=4, output_tokens=3, cache_read_input_tokens=6)
    assert usage_of(usage.model_dump()) == CACHED


@pytest.mark.parametrize("by_alias", [False, True])
def test_gemini(by_alias):
    from google.genai import types

    fields = {
        field.alias if by_alias else name
        for name, field in types.Part.model_fields.items()
        if not name.endswith("_metadata") and not name.startswith("media_")  # About another field.
    }
    assert unread({name: {}} for name in fields) == []
    contents = [
        types.ModelContent(types.Part.from_function_call(name="drop", args=ARGS)),
        types.UserContent(
            types.Part.from_function_response(name="drop", response={"error": "locked"})
        ),
    ]
    assert_one_failed_drop([it.model_dump(mode="json", by_alias=by_alias) for it in contents])
    usage = types.GenerateContentResponseUsageMetadata(
        prompt_token_count=10, candidates_token_count=3, cached_content_token_count=6
    )
    assert usage_of(usage.model_dump(by_alias=by_alias)) == CACHED


def test_bedrock():
    from botocore.session import get_session
    from botocore.validate import validate_parameters

    shape = get_session().get_service_model("bedrock-runtime").shape_for
    assert unread({name: {}} for name in shape("ContentBlock").members) == []
    use = {"toolUseId": "c", "name": "drop", "input": ARGS}
    result = {"toolUseId": "c", "status": "error", "content": [{"text": "locked"}]}
    messages = [
        {"role": "assistant", "content": [{"toolUse": use}]},
        {"role": "user", "content": [{"toolResult": result}]},
    ]
    validate_parameters({"modelId": "m", "messages": messages}, shape("ConverseRequest"))
    assert_one_failed_drop(messages)


def test_langchain():
    from langchain_core import messages
    from langchain_core.load import dumpd

    assert unread({"type": kind} for kind in messages.content.KNOWN_BLOCK_TYPES) == []
    call = messages.AIMessage("", tool_calls=[{"id": "c", "name": "drop", "args": ARGS}])
    result = messages.ToolMessage("locked", tool_call_id="c", status="error")
    for history in (
        [call, result],
        [messages.AIMessage(content_blocks=call.content_blocks), result],
    ):
        assert_one_failed_drop(dumpd(history))
        assert_one_failed_drop(messages.messages_to_dict(history))
        assert_one_failed_drop([it.model_dump() for it in history])


def test_pydantic_ai():
    from pydantic_ai import messages

    parts = members(messages.ModelRequestPart) + members(messages.ModelResponsePart)
    assert unread({"part_kind": part.part_kind} for part in parts) == []
    assert unread({"kind": it.kind} for it in members(messages.UserContent) if it is not str) == []
    picture = messages.ImageUrl("https://example.com/a.png")
    history = [
        messages.ModelRequest([messages.UserPromptPart(["Drop it.", picture])]),
        messages.ModelResponse([messages.ToolCallPart("drop", ARGS, "c")]),
        messages.ModelRequest([messages.ToolReturnPart("drop", "locked", "c", outcome="failed")]),
    ]
    assert_one_failed_drop(json.loads(messages.ModelMessagesTypeAdapter.dump_json(history)))
