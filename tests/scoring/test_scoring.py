import logging

import pytest

from evaluator import EvalError
from evaluator.scoring import (
    RULES,
    Score,
    Scorecard,
    Session,
    Unscored,
    budget,
    completion,
    sampled,
    tool_policy,
    when,
)
from evaluator.testing import answer, ask, end, request, start, tool

from ..support.sessions import CHILD, result, scores, session, use


def test_figures_and_metadata():
    view = session(
        start("g", ticket=7, metadata={"a": 1}),
        answer("x", input_tokens=3, output_tokens=4),
        answer("y", input_tokens="many"),
        end("Success"),
    )
    assert (view.tokens, view.duration_secs, view.outcome) == (7, 3, "success")
    assert view.metadata == {"ticket": 7, "a": 1}
    bare = session()
    assert (bare.tokens, bare.duration_secs, bare.final_answer, bare.outcome) == (None,) * 4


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


def test_one_failing_scorer_leaves_the_rest(caplog):
    async def later(_):
        return 2

    def explained(_):
        raise Unscored("no reference")

    card = Scorecard(
        plain=lambda _: True,
        later=later,
        absent=lambda _: None,
        broken=lambda _: {}["private"],
        explained=explained,
        nan=lambda _: Score(float("nan"), "x"),
    )
    with caplog.at_level(logging.ERROR):
        reply = card(request())
    assert reply.scores == {"plain": 1, "later": 2}
    assert "broken (KeyError); explained (no reference); nan (" in reply.summary
    assert "private" not in reply.summary and "KeyError: 'private'" in caplog.text


def test_when_every_scorer_fails_the_reply_is_an_error():
    assert Scorecard(a=lambda _: 1 / 0)(request()) == EvalError(
        "every scorer failed: a (ZeroDivisionError)"
    )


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


def test_when():
    scorer = when(lambda _: 1, agents="agent", environments=["prod"])
    assert scorer(session(environment="prod")) == 1
    assert scorer(session(environment="dev")) is None
    assert scorer(session(environment="prod", agent_id="age")) is None


def test_a_sample_is_stable_and_grows_by_adding():
    def chosen(share):
        scorer = sampled(lambda _: 1, share)
        return {n for n in range(2000) if scorer(session(session_id=f"s{n}"))}

    assert 160 < len(chosen(0.1)) < 240
    assert set() == chosen(0) < chosen(0.1) < chosen(0.5) < chosen(1) == set(range(2000))


@pytest.mark.parametrize(
    "build",
    [
        Scorecard,
        tool_policy,
        budget,
        lambda: when(len),
        lambda: sampled(len, 10),
        lambda: tool_policy(before=("ab", "cd")),
    ],
)
def test_a_scorer_that_could_mean_nothing_is_refused(build):
    with pytest.raises(ValueError):
        build()
