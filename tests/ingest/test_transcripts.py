import json
from pathlib import Path

import pytest

from evaluator.ingest import read_paths, read_sessions
from evaluator.scoring import Session

from ..support.processes import SHARED
from .test_files import HELLO, call, one, read

CASES = Path(__file__).parents[1] / "data" / "cases"
HISTORIES = """langgraph.convert_to_openai_messages langgraph.dumpd langgraph.messages_to_dict
langgraph.model_dump openai-agents.to_input_list plain-loop.chat pydantic-ai.all_messages
pydantic-ai.genai_messages"""
ASK = HELLO[:1]


def case(name):
    return [Session(request) for request in read_sessions(CASES / name)]


def payloads(session, kind):
    return [event.payload for event in session.events if event.event_type == kind]


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("control-openai.json", "OpenAI chat"),
        ("gemini-parts.json", "Gemini"),
        ("bedrock-converse.json", "Bedrock Converse"),
        ("vercel-model-messages.json", "Vercel AI SDK"),
        ("responses-items.json", "OpenAI Responses"),
        ("claude-code-log.jsonl", "Claude Code log"),
        ("codex-rollout.jsonl", "Codex log"),
    ],
)
def test_one_failed_call_in_every_form(name, form):
    (session,) = case(name)
    (drop,) = session.tool_calls
    assert (drop.name, drop.input, "locked" in drop.error) == ("drop", {"shelf": 4}, True)
    assert [it.text for it in session.conversation] == ["Drop shelf 4.", "I could not."]
    assert [item.form for item in read_paths([CASES / name], print)] == [form]


@pytest.mark.parametrize(
    ("name", "succeeded"),
    [
        ("mcp-iserror.jsonl", [[False]] * 3),
        ("anthropic-server-tools.json", [[False, False]]),
        ("explicit-success.json", [[True]]),
        ("message-rows.jsonl", [[], []]),
    ],
)
def test_which_calls_succeeded(name, succeeded):
    assert [[call.ok for call in it.tool_calls] for it in case(name)] == succeeded


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("anthropic-cache.json", [10_000, 20, 9000, 995]),
        ("openai-cache.json", [1_000_000, 0, 900_000, None]),
        ("split-message-usage.jsonl", [100, 20, None, None]),
        ("request-response-log.jsonl", [100, 20, None, None]),
    ],
)
def test_tokens_are_counted_once(name, counts):
    for session in case(name):
        (response,) = payloads(session, "model_response")
        kinds = ("input", "output", "cache_read", "cache_write")
        assert [response.get(f"{kind}_tokens") for kind in kinds] == counts


def test_times_in_milliseconds():
    (session,) = case("epoch-ms.json")
    assert session.request.started_at.isoformat() == "2026-05-01T12:00:00+00:00"
    assert session.duration_secs == 9


@pytest.mark.shared
@pytest.mark.parametrize("name", HISTORIES.split())
def test_real_histories(name):
    (session,) = map(Session, read_sessions(SHARED / "histories" / f"{name}.json"))
    failed = [] if "genai" in name else ["open_dispute", "freeze_card"]
    assert [it.name for it in session.tool_calls if not it.ok] == failed
    assert len(session.tool_calls) == 6 and len(payloads(session, "model_response")) == 7
    assert session.final_answer == "Sorry, I could not freeze your card."


def test_a_part_that_is_not_understood_refuses_the_record():
    odd = {"role": "assistant", "content": [{"type": "text", "text": "a"}, {"type": "foo"}]}
    assert read(json.dumps({"log": [*ASK, odd]})) == (
        [],
        ["f:1: log[1]: content[1] of type 'foo' is not understood"],
    )


OUTPUT = [{"type": "reasoning", "summary": []}, {"type": "message", **HELLO[1]}]


@pytest.mark.parametrize(
    "record",
    [
        {"request": {"messages": ASK}, "response": {"choices": [{"message": HELLO[1]}]}},
        {"body": {"messages": ASK}, "response": {"body": HELLO[1]}},
        {"messages": ASK, "choices": [{"message": HELLO[1]}]},
        {"messages": HELLO, "response": HELLO[1]},
        {"messages": ASK, "response": "hello"},
        {"messages": HELLO, "response": {"rating": 5}, "role": "admin"},
        {"input": ASK, "output": OUTPUT},
        {"input": "hi", "output": OUTPUT},
        {"request": {"input": "hi"}, "response": {"object": "response", "output": OUTPUT}},
        {
            "contents": ASK,
            "response": {"candidates": [{"content": {"parts": [{"text": "hello"}]}}]},
        },
        {"messages": ASK, "response": {"output": {"message": HELLO[1]}}},
    ],
)
def test_a_logged_reply_is_read_once(record):
    session = one(record)
    assert [it.text for it in session.conversation] == ["hi", "hello"]
    assert len(payloads(session, "model_response")) == 1


def test_a_logged_reply_that_is_an_error_or_unknown():
    session = one({"messages": ASK, "response": {"error": "overloaded"}})
    assert [it["message"] for it in payloads(session, "error")] == ["overloaded"]
    _, problems = read(json.dumps({"messages": ASK, "response": {"generations": [1]}}))
    assert problems == ["f:1: response: not the reply of a known API"]


def test_thinking_and_media_stay_visible():
    parts = [{"text": "hm", "thought": True}, {"inlineData": {"mimeType": "image/png"}}]
    (response,) = payloads(one([*ASK, {"role": "model", "parts": parts}]), "model_response")
    assert (response["thinking"], response["content"]) == ("hm", [{"type": "image"}])


def test_a_cancelled_call_has_neither_succeeded_nor_failed():
    part = {"part_kind": "tool-return", "tool_call_id": "1", "outcome": "interrupted"}
    (result,) = payloads(one([call("1"), {"kind": "request", "parts": [part]}]), "tool_result")
    assert result["outcome"] == "cancelled" and "error" not in result


def test_replies_that_only_share_an_id_stay_apart():
    result = {"role": "tool", "tool_call_id": "1", "content": "ok"}
    session = one([{**call("1"), "id": "stub"}, result, {**HELLO[1], "id": "stub"}])
    assert len(payloads(session, "model_response")) == 2


def test_an_approved_mcp_call_is_one_call():
    asked = {"type": "mcp_approval_request", "id": "a", "name": "drop", "arguments": "{}"}
    approved = {"type": "mcp_approval_response", "approval_request_id": "a", "approve": True}
    made = {**asked, "type": "mcp_call", "id": "b", "approval_request_id": "a", "output": "ok"}
    assert [it.ok for it in one([asked, approved, made]).tool_calls] == [True]
    assert [it.error for it in one([asked, {**approved, "approve": False}]).tool_calls] == [
        "not approved"
    ]


def test_a_messages_own_id_is_not_taken_for_a_calls():
    assert one([call("1"), {"role": "tool", "id": "m2", "content": "ok"}]).tool_calls[0].ok


def test_deep_nesting_is_refused_at_any_depth():
    for depth in range(700, 1100, 3):
        deep = "[" * depth + "]" * depth
        _, (problem,) = read(f'[{{"role": "tool", "is_error": true, "content": {deep}}}]')
        assert "nested deeper" in problem
