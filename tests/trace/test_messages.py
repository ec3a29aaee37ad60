import json
import random

import pytest

from evaluator.trace.messages import Answer, Call, Turn, read_content, read_message, usage_of

ARGS = {"shelf": 4}
TEXT = json.dumps(ARGS)
NAMED = {"id": "c", "name": "drop"}
VERCEL = {"toolCallId": "c", "toolName": "drop"}
PYDANTIC = {"tool_call_id": "c", "tool_name": "drop"}


def said(*parts, role="assistant"):
    return {"role": role, "content": list(parts)}


CALLS = [
    {"role": "assistant", "tool_calls": [{"id": "c", "function": {**NAMED, "arguments": TEXT}}]},
    {"type": "function_call", "id": "fc", "call_id": "c", "name": "drop", "arguments": TEXT},
    said({"type": "mcp_tool_use", **NAMED, "input": ARGS}),
    {"role": "model", "parts": [{"text": None, "function_call": {**NAMED, "args": ARGS}}]},
    said({"toolUse": {"toolUseId": "c", "name": "drop", "input": ARGS}}),
    {
        "type": "ai",
        "content": [{"type": "tool_use", **NAMED, "input": {}}],
        "tool_calls": [{**NAMED, "args": ARGS}],
    },
    {"kind": "response", "parts": [{"part_kind": "tool-call", **PYDANTIC, "args": TEXT}]},
    said({"type": "tool-call", **VERCEL, "args": ARGS}),
    said({"type": "tool-drop", "toolCallId": "c", "state": "input-available", "input": ARGS}),
    {"role": "assistant", "parts": [{"type": "tool_call", **NAMED, "arguments": json.dumps(TEXT)}]},
    {"choices": [{"message": said({"type": "tool_use", **NAMED, "input": ARGS})}]},
]
FAILURES = [
    {"role": "tool", "tool_call_id": "c", "content": "locked", "isError": True},
    {"type": "tool", "data": {"tool_call_id": "c", "content": "locked", "status": "error"}},
    {"type": "mcp_call", **NAMED, "arguments": TEXT, "error": "locked"},
    {"role": "tool", "tool_call_id": "c", "content": "locked", "tool_call_error": True},
    said({"type": "function_result", "call_id": "c", "result": "locked", "exception": "OSError"}),
    said({"tool_call_result": {"result": "locked", "origin": {"id": "c"}, "error": True}}),
    said({"toolResult": {"toolUseId": "c", "status": "error", "content": [{"text": "locked"}]}}),
    {"kind": "request", "parts": [{"part_kind": "retry-prompt", **PYDANTIC, "content": "locked"}]},
    said({"type": "tool-result", **VERCEL, "output": {"type": "error-text", "value": "locked"}}),
    said({"type": "dynamic-tool", **VERCEL, "state": "output-error", "errorText": "locked"}),
]


@pytest.mark.parametrize("message", CALLS)
def test_every_spelling_of_a_call(message):
    (turn,) = read_message(message)
    assert (turn.role, turn.calls, turn.unread) == ("assistant", [Call("c", "drop", ARGS)], [])
    assert read_content([message], "assistant").calls == turn.calls


@pytest.mark.parametrize("message", FAILURES)
def test_every_spelling_of_a_failure(message):
    ((answer,),) = [turn.answers for turn in read_message(message)]
    assert (answer.id, answer.output, answer.flag) == ("c", "locked", True)


@pytest.mark.parametrize(
    ("message", "unread"),
    [
        (said("a", {"type": "foo"}), "content[1] of type 'foo'"),
        ({"role": "model", "parts": [{"newCall": {}}]}, "parts[0] with the key 'newCall'"),
        ({"type": "item_reference", "id": "a"}, "an item of type 'item_reference'"),
        ({"role": "critic", "content": "a"}, "the role 'critic'"),
        ({"role": "assistant", "content": "a", "tool_uses": [NAMED]}, "the field 'tool_uses'"),
        ({"role": "assistant", "tool_calls": ["drop(4)"]}, "tool_calls[0]"),
        (
            {"role": "tool", "content": [{"type": "tool_output"}]},
            "content[0] of type 'tool_output'",
        ),
        ({"role": "tool", "content": [{"toolOutput": {}}]}, "content[0] with the key 'toolOutput'"),
        ({"role": "user", "body": "a"}, "the field 'body'"),
    ],
)
def test_what_is_not_understood_is_named(message, unread):
    assert [turn.unread for turn in read_message(message)] == [[unread]]


def test_thinking_and_media_are_not_text():
    parts = [{"text": "hm", "thought": True}, {"inlineData": {"mimeType": "image/png"}}, "a", "b"]
    assert read_content(parts, "assistant") == Turn("assistant", "a\nb", "hm", ["image"])


def test_a_structured_answer_is_text():
    assert read_content(ARGS, "assistant") == Turn("assistant", TEXT)


def test_parts_with_no_content_recorded_are_known():
    parts = [{"part_kind": "user-prompt"}, {"part_kind": "tool-return", **PYDANTIC}]
    assert read_message({"kind": "request", "parts": parts}) == [
        Turn("user"),
        Turn("tool", answers=[Answer("c", "drop", None, None)]),
    ]
    assert read_content([{"part_kind": "tool-call"}], "assistant").calls == [Call(None, None, None)]


def test_a_ui_message_has_a_turn_for_each_step():
    paused = {"type": "tool-drop", "toolCallId": "c", "state": "approval-requested"}
    step = {"type": "step-start"}
    one, two = read_message(said(step, {"type": "text", "text": "a"}, step, paused))
    assert (one.text, two.answers) == ("a", [Answer("c", "drop", None, None, True)])


@pytest.mark.parametrize(
    "usage",
    [
        {"input": 4, "input_cache_read": 6, "output": 1, "output_reasoning": 2, "total": 13},
        {
            "prompt_tokens": 10,
            "completion_tokens": 3,
            "prompt_tokens_details": {"cached_tokens": 6},
        },
        {"prompt_tokens": 10, "completion_tokens": 3, "cache_read_input_tokens": 6},
        {"input_tokens": 4, "output_tokens": 3, "cache_read_input_tokens": 6},
        {"inputTokens": 4, "outputTokens": 3, "cacheReadInputTokens": 6},
        {"inputTokens": 10, "outputTokens": 3, "cachedInputTokens": 6},
        {"input_tokens": 10, "output_tokens": 3, "input_token_details": {"cache_read": 6}},
        {"promptTokenCount": 10, "thoughtsTokenCount": 3, "cachedContentTokenCount": 6},
    ],
)
def test_input_tokens_include_the_cache_once(usage):
    assert usage_of(usage) == {"input_tokens": 10, "output_tokens": 3, "cache_read_tokens": 6}


def test_a_message_with_any_value_anywhere_is_read_without_raising():
    rng = random.Random(9)
    odd = [None, True, -1, 1e300, 10**400, "", "tool", [], [[]], [None], {}, {"type": []}]
    for _ in range(4000):
        message = json.loads(json.dumps(rng.choice(CALLS + FAILURES)))
        holders = [message]
        for holder in holders:
            values = holder.values() if isinstance(holder, dict) else holder
            holders += [it for it in values if it and isinstance(it, (dict, list))]
        holder = rng.choice(holders)
        keys = [*holder, "timestamp", "usage", "type"] if isinstance(holder, dict) else [0]
        holder[rng.choice(keys)] = rng.choice(odd + CALLS)
        for turn in [*read_message(message), read_content(message, "user")]:
            assert turn.role in ("system", "user", "assistant", "tool")
            assert isinstance(turn.text, str) and isinstance(turn.thinking, str)
            assert all(isinstance(it.id or it.name or "", str) for it in turn.calls + turn.answers)


def test_a_result_in_genai_text_parts_is_its_text():
    parts = [{"type": "text", "content": "Error: locked"}]
    (turn,) = read_message({"role": "tool", "tool_call_id": "c", "parts": parts})
    assert turn.answers == [Answer("c", None, "Error: locked", None)]


def test_a_message_with_a_calls_id_may_hold_data_about_tools():
    (turn,) = read_message({"role": "tool", "tool_call_id": "c", "content": [{"tool_calls": 5}]})
    assert (turn.answers, turn.unread) == ([Answer("c", None, [{"tool_calls": 5}], None)], [])
