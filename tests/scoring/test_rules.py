import pytest

from evaluator.scoring import RULES, Scorecard, Session, completion
from evaluator.testing import ask, end, request, start, tool

from ..support.sessions import CHILD, result, scores, use


def test_the_tool_rules():
    events = [
        tool("a", {"x": 1, "y": 2}, error="no"),
        tool("a", {"y": 2, "x": 1}),
        tool("b", 1),
        tool("b", True, error="no"),
        use("c"),
    ]
    reply = Scorecard(**RULES)(request(start(), *events, end()))
    assert reply.scores == {
        "tool_reliability": 0.4,
        "tool_efficiency": 0.8,
        "error_recovery": 0.5,
        "completion": 1,
    }
    assert "Failed: a (#2), b (#8). Never answered: c (#10)." in reply.reasoning["tool_reliability"]
    assert "a (#4)" in reply.reasoning["tool_efficiency"]
    assert "Not made good: b (#8)" in reply.reasoning["error_recovery"]


def test_with_no_calls_the_tool_scores_are_absent():
    assert scores(start(), ask("hi"), end()) == {"completion": 1}


@pytest.mark.parametrize(
    ("events", "value"),
    [
        ([start(), end("success")], 1),
        *(
            ([start(), end(it)], 0)
            for it in ("failed", "cancelled", "timeout", "rejected", "ERROR")
        ),
        ([start()], 0),
        ([start(), end(None)], None),
        ([start(), end("escalated")], None),
        ([start(), start(parent_id="agent", **CHILD), end(**CHILD)], 0),
        ([start(), start(parent_id="agent", **CHILD), end("failed", **CHILD), end()], 1),
        ([start(), start(parent_id="agent"), end()], 0),
        ([start(), end(), start()], 0),
        ([start(), start(), end()], 1),
        ([end()], 1),
        ([end(), start()], 1),
        ([end(), *[ask("hi")] * 9, start()], 0),
        ([start(parent_id="agent", **CHILD), end(**CHILD)], 0),
        ([start(parent_id="unseen", **CHILD), end()], 0),
    ],
)
def test_completion(events, value):
    assert scores(*events).get("completion") == value


def test_an_end_that_only_the_operator_reports_has_no_outcome():
    built = request(start())
    built.ended_at = built.started_at
    assert completion(Session(built)) is None


def test_a_call_that_ran_beside_a_failed_one_does_not_make_it_good():
    beside = (
        use("get", "1"),
        use("get", "2"),
        result("Error: no", "get", "1"),
        result(7, "get", "2"),
    )
    assert scores(beside)["error_recovery"] == 0
    assert scores(beside, tool("get"))["error_recovery"] == 1


def test_calls_with_no_name_are_not_taken_for_calls_of_one_tool():
    assert scores(tool(None, error="no"), tool(None), end()).keys() == {
        "tool_reliability",
        "completion",
    }


def test_a_failure_counts_even_if_its_call_was_not_recorded():
    assert scores(result("Error: no", "a", "9"), tool("b"))["tool_reliability"] == 0.5
