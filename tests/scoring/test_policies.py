import pytest

from evaluator.scoring import Unscored, budget, tool_policy
from evaluator.testing import answer, start, tool

from ..support.sessions import result, session, use


@pytest.mark.parametrize(
    ("events", "value"),
    [
        ([tool("verify"), tool("refund")], 1),
        ([tool("verify")], 1),
        ([tool("refund"), tool("verify")], 2 / 3),
        ([use("verify", "1"), use("refund"), result("ok", "verify", "1")], 2 / 3),
        ([tool("verify", error="no"), tool("refund"), tool("shell", error="denied")], 0),
    ],
)
def test_tool_policy(events, value):
    policy = tool_policy(required="verify", forbidden=["shell"], before=[("verify", "refund")])
    assert policy(session(*events)).value == pytest.approx(value)


def test_a_budget_counts_only_what_was_recorded():
    limits = budget(tokens=5, duration_secs=10, calls=0)
    assert limits(session(answer("x", output_tokens=5), tool("t"))).value == 2 / 3
    unmetered = limits(session(tool("t")))
    assert unmetered.value == 0.5 and "tokens not recorded" in unmetered.reason
    assert budget(tokens=5)(session()) is None


@pytest.mark.parametrize(
    "rule", [{"forbidden": "shell"}, {"required": "verify"}, {"before": [("verify", "refund")]}]
)
@pytest.mark.parametrize("unnamed", [use(None), result("x", None, "9")])
def test_a_call_with_no_name_could_be_of_any_tool(rule, unnamed):
    with pytest.raises(Unscored, match=r"name was not recorded for unnamed \(#3\)"):
        tool_policy(**rule)(session(tool("look"), unnamed))


@pytest.mark.parametrize(
    "sign", [result("x", "shell", "9"), answer([{"type": "tool_use", "id": "9", "name": "shell"}])]
)
def test_a_forbidden_tool_was_tried_even_if_no_event_logged_its_use(sign):
    assert tool_policy(forbidden="shell")(session(tool("look"), sign)).value == 0


def test_tokens_may_be_in_what_was_not_understood():
    with pytest.raises(Unscored, match="not understood"):
        budget(tokens=5)(session(answer("x", output_tokens=5), start(unread=["a trace"])))


def test_a_budget_counts_a_call_of_which_only_the_result_was_recorded():
    assert budget(calls=1)(session(tool("a"), result("x", "b", "9"))).value == 0
