from ...support.reading import HELLO
from ..test_transcripts import payloads
from .reading import log


def claude(number, role, content, usage=None, **fields):
    message = {"role": role, "content": content, **({"id": "m", "usage": usage} if usage else {})}
    return {"type": role, "sessionId": "s", "uuid": str(number), "message": message, **fields}


def test_a_claude_code_reply_is_one_however_its_lines_fall():
    usage = {"input_tokens": 100, "output_tokens": 1}
    uses = [[{"type": "tool_use", "id": it, "name": "Bash", "input": {}}] for it in "ab"]
    results = [[{"type": "tool_result", "tool_use_id": it, "content": "ok"}] for it in "ab"]
    (session,), problems = log(
        {"type": "summary", "summary": "Tidying", "leafUuid": "9"},
        {"type": "file-history-snapshot", "snapshot": {}},
        claude(0, "user", "Caveat", isMeta=True),
        claude(1, "user", "hi"),
        claude(1, "user", "hi"),
        {"type": "system", "sessionId": "s", "uuid": "x", "content": "A hook ran"},
        {"type": "new-setting", "sessionId": "s", "color": "red"},
        claude(2, "assistant", uses[0], usage),
        claude(3, "user", results[0]),
        claude(4, "assistant", uses[1], {**usage, "output_tokens": 20}),
        claude(5, "user", results[1], toolUseResult={"interrupted": True}),
    )
    assert (problems, session.tokens, len(payloads(session, "model_response"))) == ([], 120, 1)
    assert [call.ok for call in session.tool_calls] == [True, False]
    assert [it.event_type for it in session.events[3:7]] == ["tool_use", "tool_result"] * 2
    assert [it.text for it in session.conversation if it.role == "user"] == ["hi"]


def test_a_claude_code_sub_agent_is_a_session_of_its_own():
    lines = claude(1, "user", "hi"), claude(2, "user", "look", isSidechain=True, agentId="a1")
    assert [it.session_id for it in log(*lines)[0]] == ["s", "s:a1"]


def test_an_unknown_line_that_could_be_a_call_refuses_its_conversation():
    unknown = {"type": "action", "sessionId": "s", "uuid": "2", "run": {"name": "drop"}}
    cause = "f: line 2: an item of type 'action' is not understood"
    assert log(claude(1, "user", "hi"), unknown) == ([], [cause])


def test_a_new_kind_of_line_outside_the_conversation_is_passed_over():
    copy = {"type": "request-copy", "sessionId": "s", "message": {"role": "user", "content": "hi"}}
    shape = {"type": "request-shape", "sessionId": "s", "shape": {"tools": [{"name": "Bash"}]}}
    (session,), problems = log(claude(1, "user", "hi", isSidechain=True), copy, shape)
    assert (problems, [it.text for it in session.conversation]) == ([], ["hi"])


def test_the_file_that_describes_a_sub_agent_is_no_bad_record():
    assert log({"agentType": "general-purpose", "description": "look"}) == ([], [])


def streamed(number, usage=None, **fields):
    message = {"role": "assistant", "id": f"m{number}", "content": "hm", "usage": usage}
    line = {"type": "assistant", "session_id": "s", "uuid": str(number), "message": message}
    return {**line, "timestamp": "2026-05-01T12:00:00Z", "parent_tool_use_id": None, **fields}


def test_a_streamed_sub_agent_is_a_session_of_its_own():
    lines = streamed(1), streamed(2, parent_tool_use_id="call", agent_id="a1")
    assert [it.session_id for it in log(*lines)[0]] == ["s", "s:a1"]


def test_a_stream_has_its_output_tokens_only_once_the_turn_has_ended():
    replies = [streamed(number, {"input_tokens": 100, "output_tokens": 1}) for number in (1, 2)]
    end = {"type": "result", "session_id": "s", "uuid": "3", "usage": {"output_tokens": 40}}
    sessions = [log(*lines)[0][0] for lines in (replies, [*replies, end])]
    assert [(it.input_tokens, it.output_tokens) for it in sessions] == [(200, None), (200, 40)]


def test_a_record_with_that_files_key_is_still_read():
    request = {"messages": [{"role": "user", "content": "hi"}]}
    (session,), _ = log({"agentType": "general-purpose", "request": request})
    assert session.goal == "hi"


def test_a_log_with_no_uuids_at_all_loses_no_message():
    lines = [{"type": "message", "sessionId": "s", "message": message} for message in HELLO]
    (session,), _ = log(*lines)
    assert [it.text for it in session.conversation] == ["hi", "hello"]
