import json
from pathlib import Path

import pytest

from evaluator.ingest import read_paths, read_sessions
from evaluator.scoring import Session

from ..support.data import ndjson
from ..support.processes import SHARED
from ..support.reading import HELLO, call, one, read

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


def test_an_openai_transcript():
    messages = [
        {"role": "system", "content": "rules"},
        {"role": "user", "content": "book it"},
        call("1", "find", '{"q": 1}'),
        {"role": "tool", "tool_call_id": "1", "content": "Error: none"},
        call("1", "book", "{broken"),
        {"role": "tool", "tool_call_id": "1", "content": "Traceback (most recent call last):\n"},
        call("2", "book"),
        {"role": "tool", "tool_call_id": "2", "content": "No Error: fine"},
        {"role": "assistant", "content": "booked"},
    ]
    view = one({"id": 5, "traj": messages, "reward": 1, "metadata": {"a": 1}})
    assert (view.session_id, view.metadata) == ("5", {"reward": 1, "metadata": {"a": 1}})
    assert [(it.name, it.input, it.ok) for it in view.tool_calls] == [
        ("find", {"q": 1}, False),
        ("book", "{broken", False),
        ("book", {}, True),
    ]
    assert [it.text for it in view.conversation] == ["rules", "book it", "booked"]
    assert (view.duration_secs, view.outcome, view.ended) == (None, None, True)


def test_an_anthropic_transcript():
    uses = [{"type": "tool_use", "id": it, "name": "t", "input": {"n": it}} for it in "12"]
    results = [
        {"type": "tool_result", "tool_use_id": "2", "content": "denied", "is_error": True},
        {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "ok"}]},
    ]
    messages = [
        HELLO[0],
        {"role": "assistant", "content": uses, "usage": {"input_tokens": 3, "output_tokens": 4}},
        {"role": "user", "content": [*results, {"type": "text", "text": "and?"}]},
    ]
    view = one({"system": "rules", "messages": messages})
    assert [(it.output, it.error) for it in view.tool_calls] == [("ok", None), (None, "denied")]
    assert [it.text for it in view.conversation] == ["rules", "hi", "and?"]
    assert view.tokens == 7


def test_a_derived_id_follows_the_content():
    assert one(HELLO).session_id == one({"log": HELLO}).session_id
    assert read(ndjson(HELLO).decode())[0][0].session_id == one(HELLO).session_id
    assert len(read(json.dumps([{"m": HELLO, "trial": 0}, {"m": HELLO, "trial": 1}]))[0]) == 2
    assert len(read(json.dumps([HELLO, HELLO[:1]]))[0]) == 2


def test_a_transcript_grows_in_step_with_its_messages():
    assert len(json.dumps(one(HELLO * 400).request.to_dict())) < 400 * 800


def test_a_transcripts_own_times_are_used():
    timed = [{**it, "timestamp": f"2026-01-01T00:00:0{n * 5}Z"} for n, it in enumerate(HELLO)]
    assert one(timed).duration_secs == 5


def test_a_shared_id_continues_a_transcript_but_never_mixes_two():
    records = [{"id": "x", "m": it} for it in (HELLO, HELLO * 2, HELLO[::-1])]
    (request,), (problem,) = read(ndjson(records).decode())
    assert len(Session(request).conversation) == 4 and Session(request).duration_secs is None
    assert problem.startswith("f:3: the id 'x' already belongs to a different session")
