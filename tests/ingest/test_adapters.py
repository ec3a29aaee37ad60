"""Event lines from the telemetry SDK's real framework adapters."""

import pytest

from evaluator.ingest import read_sessions
from evaluator.scoring import Session, tool_efficiency, tool_policy, tool_reliability

from ..support.processes import SHARED

pytestmark = pytest.mark.shared


def read(name):
    (request,) = read_sessions(SHARED / "adapters" / f"{name}.jsonl")
    return Session(request)


def said(view):
    return [(it.role, it.text) for it in view.conversation]


def test_a_refund_that_a_person_refused_is_one_failed_call():
    view = read("lg-denied")
    assert [it.error for it in view.tool_calls] == ["denied"]
    assert tool_policy(required=["refund"])(view).value == 0


@pytest.mark.parametrize("name", ["pyd-hung-tool", "sdk-hung-tool"])
def test_a_hung_tool_was_cancelled(name):
    view = read(name)
    assert [(it.interrupted, it.error) for it in view.tool_calls] == [("cancelled", None)]
    assert tool_reliability(view).value == 0


def test_both_turns_are_in_the_conversation():
    assert said(read("pyd-two-turns")) == [
        ("system", "Never refund over $100."),
        ("user", "Refund order 7"),
        ("assistant", "Let me look."),
        ("assistant", "Refunded 7."),
        ("user", "Will it take long?"),
        ("assistant", "Yes, 5 days."),
    ]


def test_the_providers_name_is_no_system_prompt():
    assert [role for role, _ in said(read("pydantic-ai-dispute"))] == ["user", "assistant"] * 2


def test_a_root_that_only_wraps_an_agent_has_its_conversation():
    assert said(read("lg-wrapped")) == [("user", "Refund 7"), ("assistant", "Done.")]


def test_unrecorded_inputs_are_not_repeats():
    view = read("no-content")
    assert (tool_efficiency(view), tool_reliability(view).value) == (None, 1)


def test_a_crash_has_no_final_answer():
    view = read("langgraph-crash")
    assert (view.final_answer, view.goal) == (None, "Balance of ACC-1?")
