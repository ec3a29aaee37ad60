"""Sessions, held against the record that the script which drove the agent kept."""

from evaluator.jsontext import canonical
from evaluator.scoring import Session


def assert_matches(requests, truth):
    """Each session of `truth` is among the `EvalRequest`s, with every fact that it states."""
    sessions = {request.session_id: Session(request) for request in requests}
    assert sorted(sessions) == sorted(each["session_id"] for each in truth["sessions"])
    for expected in truth["sessions"]:
        session = sessions[expected["session_id"]]
        facts = _facts(session)
        for name, value in expected.items():
            if name == "tool_calls":
                _assert_calls(session, value)
            else:
                assert facts[name] == value, (session.session_id, name, facts[name], value)
        assert session.ended, session.session_id
        unread = [event.payload["unread"] for event in session.events if "unread" in event.payload]
        assert not unread, (session.session_id, unread)


def _facts(session):
    responses = [event.payload for event in session.events if event.event_type == "model_response"]
    return {
        "session_id": session.session_id,
        "customer_id": session.metadata.get("customer_id", session.metadata.get("user.id")),
        "outcome": session.outcome,
        "user_turns": [message.text for message in session.conversation if message.role == "user"],
        "final_answer": session.final_answer,
        "model_calls": sum("error" not in response for response in responses),
        "input_tokens": session.input_tokens,
        "output_tokens": session.output_tokens,
    }


def _assert_calls(session, expected):
    """The calls of one reply ran in parallel, and may be in any order."""
    replies, reply_of = 0, {}
    for event in session.events:
        replies += event.event_type == "model_response"
        reply_of[event.id] = replies
    groups = {}
    for call in session.tool_calls:
        assert call.result is not None, (session.session_id, call.name, "has no result")
        found = {"name": call.name, "args": call.input, "failed": call.error is not None}
        if expected and "agent" in expected[0]:
            found["agent"] = call.use.payload["agent_id"]
        groups.setdefault(reply_of[call.use.id], []).append(found)
    assert len(session.tool_calls) == len(expected), (session.session_id, groups, expected)
    remaining = iter(expected)
    for group in groups.values():
        wanted = [next(remaining) for _ in group]
        same = sorted(map(canonical, group)) == sorted(map(canonical, wanted))
        assert same, (session.session_id, group, wanted)
