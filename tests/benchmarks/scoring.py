"""`score` beside agentevals, and how each scorer grows with the session. Needs ../shared."""

import sys

from evaluator import EvalRequest
from evaluator.scoring import RULES, Judge, Session, budget, expected_calls, tool_policy
from examples.tau_bench import CHANGES_STATE

from ..support.data import as_request, realistic
from ..support.processes import EVALUATOR, SHARED, run
from ..support.stubs import Stub, completion
from .harness import Row, span, timed


def reversed_calls(session):
    return [(call.name, {"query": call.input["query"]}) for call in reversed(session.tool_calls)]


def measure(folder):
    (runs,) = (SHARED / "tau-bench").glob("*.json")
    peer = (sys.executable, "-m", "tests.benchmarks.peers.on_agentevals", runs, *CHANGES_STATE)
    ours, theirs = timed(
        lambda: run(*EVALUATOR, "score", runs, "--app=examples.tau_bench:app", "--json"),
        lambda: run(*peer, env={"LANGSMITH_TRACING": "false"}),
        rounds=5,
    )
    yield Row(
        "`score`, 100 tau-bench runs", span(ours), f"agentevals {span(theirs)}", theirs / ours, 3
    )

    short, long = (EvalRequest.from_dict(as_request(realistic("s", n))) for n in (5000, 50_000))
    with Stub(completion('{"reason": "fine", "score": 1}')) as model:
        scorers = {
            **RULES,
            "expected_calls": expected_calls(reversed_calls, ordered=True),
            "tool_policy": tool_policy(forbidden="tool_1", before=[("tool_3", "tool_2")]),
            "budget": budget(tokens=1, duration_secs=1, calls=1),
            "Judge": Judge("Helpful?", url=model.url, model="stub"),
        }
        for name, scorer in scorers.items():
            less, more = timed(
                *(lambda it=it, f=scorer: f(Session(it)) for it in (short, long)), rounds=5
            )
            beside = f"5,000: {span(less)}"
            yield Row(f"`{name}`, 50,000 events", span(more), beside, more / less, at_most=20)
