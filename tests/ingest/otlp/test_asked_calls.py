import pytest

from ...support.spans import agent, answers, asks, chat, says, span, tool, turn, user
from .reading import calls, session


def test_a_call_that_hangs_shows_although_its_span_never_comes():
    root, *done, _ = turn("s")
    found = session(*done, chat(5, 6, root, None, asks("drop", "d")))
    assert [(call.name, call.ok) for call in found.tool_calls] == [("count", True), ("drop", False)]


def test_a_tool_that_the_provider_ran_counts_beside_tool_spans():
    root, parts = agent("clerk", 0, 9), asks("search", "a")["parts"] + answers("a", "4")["parts"]
    reply = chat(1, 2, root, None, {"role": "assistant", "parts": parts})
    found = session(root, reply, tool("count", 3, 4, root))
    assert [call.name for call in found.tool_calls] == ["search", "count"]


def test_without_tool_spans_calls_come_from_the_messages():
    root, ask = span("turn", 0, 9), asks("drop", "c", shelf=4)
    sent = [user("Go"), ask, answers("c", "Error: locked")]
    found = session(root, chat(1, 2, root, sent[:1], ask), chat(3, 4, root, sent, says("No.")))
    assert calls(found) == [("drop", {"shelf": 4}, "Error: locked")]


@pytest.mark.parametrize(("span_name", "names"), [("count", ["count", "drop"]), ("x", ["x"])])
def test_an_answered_call_with_no_span_counts_unless_a_span_could_be_its_own(span_name, names):
    root = agent("clerk", 0, 9)
    sent = [user("Go"), asks("count", "a"), answers("a", "4"), asks("drop", "b"), answers("b", "?")]
    chats = [chat(at, at + 1, root, sent[:n], sent[n]) for at, n in ((1, 1), (5, 3))]
    found = session(root, *chats, tool(span_name, 3, 4, root), chat(7, 8, root, sent, says("No.")))
    assert [call.name for call in found.tool_calls] == names


def test_bare_values_get_their_names_from_the_calls_that_the_model_wrote():
    root = agent("clerk", 0, 9)
    parts = asks("drop", "a", shelf="A")["parts"] + asks("drop", "b", shelf="B")["parts"]
    ran = [
        tool("drop", at, 8, root, attributes={"input.value": v}) for at, v in ((3, "B"), (4, "A"))
    ]
    found = session(root, chat(1, 2, root, None, {"role": "assistant", "parts": parts}), *ran)
    assert [call.input for call in found.tool_calls] == [{"shelf": "B"}, {"shelf": "A"}]


def test_a_resumed_call_is_one_call():
    before, after = agent("clerk", 0, 5), agent("clerk", 6, 9)
    paused = tool("drop", 3, 4, before, attributes={"pydantic_ai.tool.deferral.name": "Approval"})
    asked = chat(1, 2, before, [user("Go")], asks("drop", "c", shelf=4))
    found = session(before, asked, paused, after, tool("drop", 7, 8, after, result="gone"))
    assert [(call.input, call.ok) for call in found.tool_calls] == [({"shelf": 4}, True)]


def exchange(asked, *results):
    """A session in which one reply makes the calls `asked`, and the next request has `results`."""
    root = span("turn", 0, 9)
    ask = {"role": "assistant", "parts": [part for it in asked for part in it["parts"]]}
    sent = [user("Go"), ask, *results]
    return session(root, chat(1, 2, root, sent[:1], ask), chat(3, 4, root, sent, says("No.")))


def test_results_under_other_ids_answer_the_calls_that_are_left_in_order():
    asked = asks("count", "fc_1"), asks("lock", "c"), asks("drop", "fc_2")
    found = exchange(asked, answers("a", "4"), answers("b", "gone"), answers("c", "locked"))
    assert [call.output for call in found.tool_calls] == ["4", "locked", "gone"]


@pytest.mark.parametrize(("other", "is_unread"), [(None, True), ("4", False)])
def test_results_are_unread_if_none_of_them_was_captured(other, is_unread):
    found = exchange(
        [asks("drop", "a"), asks("count", "b")], answers("a", None), answers("b", other)
    )
    assert any("tool results that were not captured" in it for it in found.unread) == is_unread
