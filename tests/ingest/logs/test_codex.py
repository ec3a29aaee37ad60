import json

import pytest

from ...support.reading import HELLO
from ..test_transcripts import payloads
from .reading import log


def codex(kind, **payload):
    return {"timestamp": "2026-05-01T12:00:00Z", "type": kind, "payload": payload}


def test_codex_counts_each_reply_once():
    def count(total):
        usage = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 20}
        info = {"last_token_usage": usage, "total_token_usage": {"total_tokens": total}}
        return codex("event_msg", type="token_count", info=info)

    (session,), problems = log(
        codex("session_meta", id="s"),
        codex("response_item", role="user", content="<environment_context>"),
        codex("turn_context", model="m"),
        codex("response_item", **HELLO[0]),
        codex("event_msg", type="user_message", message="hi"),
        codex("response_item", type="reasoning", summary=[{"type": "summary_text", "text": "hm"}]),
        codex("response_item", type="function_call", call_id="c", name="shell", arguments="{}"),
        count(120),
        codex("response_item", type="function_call_output", call_id="c", output="ok"),
        codex("response_item", **HELLO[1]),
        count(120),
        count(240),
    )
    assert (problems, session.tokens, payloads(session, "agent_start")[0]["goal"]) == (
        [],
        240,
        "hi",
    )
    replies = [(it["model"], it.get("thinking")) for it in payloads(session, "model_response")]
    assert replies == [("m", "hm"), ("m", None)]


def test_an_unknown_line_that_could_be_a_call_refuses_its_conversation():
    cause = "f: line 2: an item of type 'action' is not understood"
    assert log(codex("session_meta", id="s"), codex("action", name="drop")) == ([], [cause])


def test_a_new_kind_of_line_with_no_words_or_call_is_passed_over():
    (session,), problems = log(
        codex("session_meta", id="s"),
        codex("world_state", full=True, state={"environments": {"timezone": "UTC"}}),
        codex("response_item", **HELLO[0]),
    )
    assert (problems, session.goal) == ([], "hi")


def succeeded(output, *between):
    (session,), _ = log(
        codex("session_meta", id="s"),
        codex("response_item", type="function_call", call_id="c", name="shell", arguments="{}"),
        *between,
        codex("response_item", type="function_call_output", call_id="c", output=output),
    )
    return session.tool_calls[0].ok


@pytest.mark.parametrize("code", [0, 1, 127, -1])
def test_a_command_fails_by_its_own_exit_status(code):
    printed = 'Exit code: 3\nProcess exited with code 3\n"metadata":{"exit_code":3}'
    outputs = (
        f"Chunk ID: 9e\nWall time: 1 s\nProcess exited with code {code}\nOutput:\n{printed}",
        f"Exit code: {code}\nWall time: 0.1 seconds\nOutput:\n{printed}",
        json.dumps({"output": printed, "metadata": {"exit_code": code}}, separators=(",", ":")),
    )
    assert [succeeded(output) for output in outputs] == [code == 0] * 3


@pytest.mark.parametrize("status", ["completed", "failed", "declined"])
def test_any_call_fails_by_the_status_that_codex_reports(status):
    report = codex("event_msg", type="item_completed", item={"id": "c", "status": status})
    assert succeeded("Nothing was changed.", report) == (status == "completed")


@pytest.mark.parametrize(
    "output",
    [
        "failed to parse function arguments: missing field `cmd`",
        "unable to locate image at `a.png`",
        "unsupported call: drop",
        "write_stdin failed: Unknown process id 5",
        "apply_patch verification failed: Failed to read file to update a.txt",
    ],
)
def test_a_call_that_codex_could_not_make_has_failed(output):
    assert not succeeded(output)


@pytest.mark.parametrize(
    ("header", "texts"),
    [({}, ["inherited", "own"]), ({"subagent_history_start_ordinal": 3}, ["own"])],
)
def test_a_fork_is_not_its_parent(header, texts):
    lines = (
        codex("session_meta", id="child", forked_from_id="parent", **header),
        codex("session_meta", id="parent"),
        codex("response_item", role="user", content="inherited"),
        codex("response_item", role="user", content="own"),
    )
    (session,), _ = log(*({**line, "ordinal": number} for number, line in enumerate(lines)))
    assert (session.session_id, [it.text for it in session.conversation]) == ("child", texts)
