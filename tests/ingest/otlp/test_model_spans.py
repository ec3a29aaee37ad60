import json

import pytest

from ...support.spans import agent, answers, asks, chat, span, tool, user
from .reading import calls, payloads, session, talk


def test_what_was_not_captured_is_left_out():
    root = agent("clerk", 0, 9)
    found = session(root, chat(1, 2, root), tool("count", 3, 4, root))
    assert "messages" not in payloads(found, "model_request")[0]
    assert "input" not in payloads(found, "tool_use")[0]


@pytest.mark.parametrize(
    "reason",
    [
        {"gen_ai.response.finish_reasons": ["tool_calls"]},
        {"gen_ai.response.finish_reasons": '["tool_calls"]'},
        {"anthropic.message.stop_reason": "tool_use"},
    ],
)
def test_calls_that_nothing_recorded_are_unread(reason):
    found = session(chat(0, 1, attributes=reason))
    assert payloads(found, "model_response")[0]["unread"] == ["tool calls that were not captured"]


def test_calls_are_unread_where_only_the_next_request_shows_them():
    root, sent = agent("clerk", 0, 9), [user("Go"), asks("drop", "c"), answers("c", "gone")]
    found = session(root, chat(1, 2, root, sent[:1]), chat(3, 4, root, sent))
    assert found.unread == ["tool calls that were not captured (#3)"]


def test_an_unknown_part_is_named_and_kept():
    reply = {"role": "assistant", "parts": [{"type": "teleport", "to": "Mars"}]}
    (response,) = payloads(session(chat(0, 1, None, [user("Go")], reply)), "model_response")
    assert "teleport" in response["unread"][0]
    assert "Mars" in json.dumps(response["raw"])


@pytest.mark.parametrize(
    ("name", "kind"),
    [("gen_ai.input.messages", "model_request"), ("gen_ai.output.messages", "model_response")],
)
def test_messages_that_were_cut_short_are_unread(name, kind):
    found = session(chat(0, 1, attributes={name: json.dumps([asks("drop", "c")], indent=1)[:60]}))
    assert "cut short" in payloads(found, kind)[0]["unread"][0]
    assert talk(found) == []


def test_a_reply_that_the_sdk_dropped_is_unread():
    found = session(chat(0, 1, None, [user("Hi")], None, {"otel.dropped_attributes_count": 9}))
    assert "COUNT_LIMIT" in payloads(found, "model_response")[0]["unread"][0]


def test_a_reply_that_is_json_is_text():
    attributes = {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": "[{}]"}
    assert session(chat(0, 1, attributes=attributes)).final_answer == "[{}]"


@pytest.mark.parametrize(("cached", "total"), [(60, 100), (900, 1000)])
def test_input_tokens_include_the_cache(cached, total):
    found = session(chat(0, 1, attributes={"gen_ai.usage.cache_read.input_tokens": cached}))
    (response,) = payloads(found, "model_response")
    assert (response["input_tokens"], response["cache_read_tokens"]) == (total, cached)


def flattened_call(prefix):
    call = {"id": "c", "function.name": "drop", "function.arguments": '{"shelf": 4}'}
    return {
        f"llm.output_messages.0.message.{prefix}.0.tool_call.{key}": value
        for key, value in call.items()
    }


@pytest.mark.parametrize("listed", [{}, flattened_call("tool_calls")])
def test_a_flattened_call_among_the_contents_is_one_call(listed):
    kind = {"llm.output_messages.0.message.contents.0.message_content.type": "tool_use"}
    found = session(chat(0, 1, attributes=kind | flattened_call("contents") | listed))
    assert calls(found) == [("drop", {"shelf": 4}, None)]


def answered(flattened, whole):
    """The call that a flattened result answers, where the request as it was sent has `whole`."""
    result = {"role": "tool", "tool_call_id": "c", **flattened}
    attributes = {f"llm.input_messages.0.message.{key}": value for key, value in result.items()}
    attributes["input.value"] = json.dumps({"messages": [{"role": "user", "content": [whole]}]})
    root = agent("clerk", 0, 9)
    asking = chat(1, 2, root, None, asks("drop", "c"))
    outer = chat(3, 6, root, attributes=attributes)
    own = chat(4, 5, outer)  # Anthropic's client makes a span of its own, with no content.
    return session(root, asking, outer, own).tool_calls[0]


@pytest.mark.parametrize(
    "whole",
    [
        {"type": "tool_result", "tool_use_id": "c", "content": "locked", "is_error": True},
        {"toolResult": {"toolUseId": "c", "content": [{"text": "locked"}], "status": "error"}},
    ],
)
def test_a_flag_that_flattening_lost_comes_from_the_whole_request(whole):
    assert answered({"content": "locked"}, whole).error == "locked"


def test_an_empty_output_that_flattening_lost_comes_from_the_whole_request():
    assert answered({}, {"type": "tool_result", "tool_use_id": "c", "content": ""}).output == ""


@pytest.mark.parametrize("count", [1, 2])
def test_several_calls_that_litellm_wrote_over_one_span_are_unread(count):
    root = chat(0, 9, None, [user("Go")], asks("drop", "c"))
    copies = [span("raw_gen_ai_request", at, at + 1, root) for at in range(count)]
    assert len(session(root, *copies).unread) == count - 1
