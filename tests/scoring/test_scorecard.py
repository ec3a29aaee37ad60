import pytest

from evaluator.scoring import Scorecard, Unavailable, Unscored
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
