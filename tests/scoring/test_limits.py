import pytest

from evaluator.scoring import (
    budget,
    tool_policy,
)
from evaluator.testing import answer, tool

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
