"""Short ways to build what a scorer sees."""

from evaluator.scoring import RULES, Scorecard, Session
from evaluator.testing import event, request

CHILD = {"agent_id": "child"}


def session(*events, **names):
    return Session(request(*events, **names))


def scores(*events):
    return Scorecard(**RULES)(request(*events)).scores


def use(name, call_id=None, **more):
    return event("tool_use", tool_name=name, tool_call_id=call_id, **more)


def result(output, name=None, call_id=None, **more):
    return event("tool_result", tool_name=name, tool_call_id=call_id, output=output, **more)
