"""`score` beside 0.1.0 and agentevals, and how each scorer grows. Needs ../shared."""

import gc
import shutil
import sys
from functools import partial

from evaluator import EvalRequest, EvalResponse
from evaluator.scoring import RULES, Judge, Session, budget, expected_calls, tool_policy
from examples.tau_bench import CHANGES_STATE

from ..support.data import as_request, realistic
from ..support.processes import EVALUATOR, ROOT, SHARED, last_release, run
from ..support.stubs import Stub, completion
from .harness import Row, medians, seconds, span, timed, write_sessions


def reversed_calls(session):
    return [(call.name, {"query": call.input["query"]}) for call in reversed(session.tool_calls)]


def computing(request):
    return EvalResponse({"sum": sum(range(500_000))})


def scoring(scorer, request):
    gc.collect()  # Otherwise a turn may pay for a full collection that earlier ones made due.
    return seconds(lambda: scorer(Session(request)))


def beside_the_last_release(folder):
    """Whole commands, on many small sessions."""
    sessions = write_sessions(folder / "small.jsonl", 20_000, 6)
    versions = (ROOT, last_release(folder))

    def command(root, *words):
        env = {"PYTHONPATH": root, "EVALUATOR_SETTLE_SECS": 0}
        return seconds(lambda: run(*EVALUATOR, *words, env=env, cwd=root))

    def dispatch(root):
        copy = shutil.copy(folder / f"{root.name}.db", folder / "copy.db")
        return command(root, "dispatch", "--drain", "--app=evaluator:app", "--db", copy)

    for root in versions:
        command(root, "ingest", sessions, "--db", folder / f"{root.name}.db")
    for name, action in {
        "score": lambda root: command(root, "score", sessions),
        "score --app": lambda root: command(root, "score", sessions, "--app=evaluator:app"),
        "dispatch --app": dispatch,
    }.items():
        ours, old = medians(*(partial(action, root) for root in versions))
        beside = f"0.1.0 {span(old)}"
        yield Row(f"`{name}`, 20,000 small sessions", span(ours), beside, old / ours, 1.5)

    few = write_sessions(folder / "few.jsonl", 600, 6)
    heavy = partial(command, ROOT, "score", few, f"--app={__name__}:computing", "--processes")
    one, two = medians(partial(heavy, 1), partial(heavy, 2))
    yield Row("A scorer that computes, 2 processes", span(two), f"1: {span(one)}", one / two, 1.7)


def measure(folder):
    yield from beside_the_last_release(folder)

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
            less, more = medians(*(partial(scoring, scorer, it) for it in (short, long)), rounds=5)
            beside = f"5,000: {span(less)}"
            yield Row(f"`{name}`, 50,000 events", span(more), beside, more / less, at_most=20)
