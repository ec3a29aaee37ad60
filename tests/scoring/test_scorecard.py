import logging

import pytest

from evaluator import EvalError
from evaluator.scoring import (
    Score,
    Scorecard,
    Unavailable,
    Unscored,
    budget,
    sampled,
    tool_policy,
    when,
)
from evaluator.testing import request


def raising(error):
    def scorer(_):
        raise error

    return scorer


@pytest.mark.parametrize(
    ("error", "cause", "retry"),
    [
        (Unavailable("the index is down"), "the index is down", True),
        (ConnectionRefusedError("private"), "ConnectionRefusedError", True),
        (TimeoutError(), "TimeoutError", True),
        (Unscored("no reference"), "no reference", False),
        (Unscored(), "Unscored", False),
        (KeyError("private"), "KeyError", False),
    ],
)
def test_a_failure_differs_from_not_applying(error, cause, retry):
    reply = Scorecard(bad=raising(error), absent=lambda _: None, good=lambda _: 1)(request())
    assert (reply.scores, reply.errors, reply.retry) == ({"good": 1}, {"bad": cause}, retry)


def test_when_every_scorer_fails_one_passing_fault_asks_for_another_try():
    reply = Scorecard(a=raising(Unavailable("down")), b=raising(KeyError()))(request())
    assert (reply.scores, reply.errors, reply.retry) == ({}, {"a": "down", "b": "KeyError"}, True)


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
