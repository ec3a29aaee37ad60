import json

import pytest

from evaluator.ingest import read_sessions
from evaluator.scoring import RULES, Session, grounded_arguments
from evaluator.testing import answer, ask, event, start, tool

from ..support.processes import SHARED
from ..support.sessions import session


def value(*events):
    score = grounded_arguments(session(*events))
    return score and score.value


def test_the_reason_names_what_was_invented():
    view = session(
        ask("Refund order ord-1234."),
        tool("find", {"order": "ORD-1234"}, output={"cards": {"card_77": "visa"}}),
        tool("refund", {"to": [{"card": "card_77"}, {"card": "card_78"}], "amount": 12}),
    )
    score = grounded_arguments(view)
    assert score.value == 2 / 3 and score.reason.endswith("Invented: card_78 in refund (#4).")
    assert grounded_arguments not in RULES.values()


@pytest.mark.parametrize(
    "events",
    [
        [answer("I will use AB12."), tool("t", {"id": "AB12"})],
        [tool("t", {"id": "AB12"}, output="AB12")],
        [tool("t", {"id": "AB12"}), ask("It is AB12.")],
        [ask("It is AB123."), tool("t", {"id": "AB12"})],
        [tool("t", {"id": "AB12"}, error="no such AB12"), tool("t", {"id": "AB12"})],
    ],
)
def test_only_what_the_agent_was_given_before_counts(events):
    assert value(ask("Go."), *events) == 0


@pytest.mark.parametrize(
    "source",
    [
        event("model_request", system="Use AB12."),
        event("model_request", tools=[{"enum": ["AB12"]}]),
        event("human_input", response="#ab12"),
        event("tool_result", tool_name="its_call_was_lost", output="AB12"),
        tool("t", output=json.dumps("ids:\nAB12")),
    ],
)
def test_prompts_people_and_tools_are_sources(source):
    assert value(ask("Go."), source, tool("t", {"id": "AB12"})) == 1


@pytest.mark.parametrize(
    "argument",
    ["economy", "2024-05-20", "2024-05-20T10", "30min", "utf-8", 1234567, "a b1 c", "2024-Q1"],
)
def test_with_no_identifier_it_does_not_apply(argument):
    assert value(ask("Go."), tool("t", {"a": argument})) is None


def test_with_the_earlier_text_unrecorded_it_does_not_apply():
    silent = [event(kind, tool_name="find") for kind in ("tool_use", "tool_result")]
    assert value(start("Refund"), tool("t", {"id": "AB12"})) is None
    assert value(ask("Go."), silent, tool("t", {"id": "AB12"})) is None


@pytest.mark.shared
def test_on_tau_bench_it_flags_two_runs_of_one_task():
    views = map(Session, read_sessions(SHARED / "tau-bench"))
    flagged = [(it.metadata["task_id"], grounded_arguments(it)) for it in views]
    assert [task for task, it in flagged if it and it.value < 1] == [20, 20]
