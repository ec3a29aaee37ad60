import pytest

from ...support.spans import agent, chat, says, span, tool, user
from .reading import calls, session, talk


def test_two_spans_of_one_tool_call_are_one_call():
    outer = tool("drop", 0, 9)
    found = session(outer, tool("drop", 1, 8, outer, {"shelf": 4}))
    assert calls(found) == [("drop", {"shelf": 4}, None)]


def test_nested_model_spans_count_once_and_lend_their_content():
    outer = chat(0, 9, None, [user("Hi")], says("Hello"))
    found = session(outer, chat(1, 8, outer))
    assert (found.tokens, talk(found)) == (110, ["Hi", "Hello"])


def test_a_model_span_around_several_only_adds_them_up():
    outer = chat(0, 9)
    assert session(outer, chat(1, 2, outer), chat(3, 4, outer)).tokens == 220


@pytest.mark.parametrize(
    ("times", "ids", "scope", "tokens"),
    [
        ((2, 4), "aa", "test", 110),
        ((2, 4), "ab", "other", 220),
        ((6, 8), "aa", "test", 220),  # A server that gives every reply the same id.
        ((2, 4), ("", ""), "other", 110),
        ((2, 4), ("", ""), "test", 220),
    ],
)
def test_sibling_spans_are_one_call_only_if_they_report_the_same(times, ids, scope, tokens):
    root = agent("clerk", 0, 9)
    one = chat(1, 5, root, attributes={"gen_ai.response.id": ids[0]})
    other = chat(*times, root, attributes={"gen_ai.response.id": ids[1]}, scope=scope)
    assert session(root, one, other).tokens == tokens


@pytest.mark.parametrize(
    ("name", "fields", "error", "expected"),
    [
        ("execution", {"gen_ai.tool.call.id": "c"}, "locked", "locked"),
        ("request", {}, "a fault that the tool got over", None),
        (
            "claude_code.tool.blocked_on_user",
            {"gen_ai.tool.call.id": "c", "decision": "reject"},
            None,
            "permission was refused",
        ),
    ],
)
def test_a_call_fails_with_a_stage_that_has_its_id(name, fields, error, expected):
    call = tool("drop", 0, 9, attributes={"gen_ai.tool.call.id": "c"})
    assert calls(session(call, span(name, 1, 2, call, fields, error=error))) == [
        ("drop", None, expected)
    ]
