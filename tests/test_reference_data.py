"""Real spool files and real agent runs, from the folder beside the checkout."""

import sys
from pathlib import Path

import pytest

from .support.processes import SHARED, hosted, run

pytestmark = pytest.mark.shared

RUNS, SPOOL = SHARED / "tau-bench", SHARED / "spool"


def scores(listing):
    return {row["session_id"]: row["scores"] for row in listing.json["evaluations"]}


def test_tau_bench(cli):
    reliability = [
        it.get("tool_reliability") for it in scores(cli("score", RUNS, "--json")).values()
    ]
    assert (len(reliability), reliability.count(None)) == (100, 15)
    assert sum(value is not None and value < 1 for value in reliability) == 29


def test_the_spool(cli):
    found = {name[:3]: it for name, it in scores(cli("score", SPOOL, "--json")).items()}
    assert len(found) == 12
    assert (found["s02"]["tool_reliability"], found["s03"]["tool_efficiency"]) == (1 / 3, 1 / 8)
    assert [found[name]["completion"] for name in ("s04", "s06", "s11", "s12")] == [1, 1, 1, 0]


@pytest.mark.parametrize(("path", "with_tools"), [(SPOOL, 11), (RUNS, 85)], ids=["spool", "runs"])
def test_the_pipeline_agrees_with_score(cli, location, monkeypatch, path, with_tools):
    monkeypatch.setenv("EVALUATOR_DB", location)
    cli("ingest", path)
    with hosted("waitress", "evaluator:app") as server:
        monkeypatch.setenv("EVALUATOR_ENDPOINT", server.url)
        cli("dispatch", "--drain")
    direct = scores(cli("score", path, "--json"))
    assert scores(cli("evals", "--all", "--json")) == direct
    assert (
        len(
            scores(
                cli(
                    "evals", "--scored-since=1h", "--score=tool_reliability:0..1", "--all", "--json"
                )
            )
        )
        == with_tools
    )
    assert f"{with_tools} of {len(direct)}" in cli("evals", "--scored-since=24h", "--aggregate").out


def test_the_example_scorecard_agrees_with_the_benchmarks_reward(cli):
    Path("results.json").write_text(
        cli("score", RUNS, "--app=examples.tau_bench:app", "--json").out
    )
    Path("labels.csv").write_text(run(sys.executable, "-m", "examples.tau_bench", RUNS).stdout)
    found = cli(
        "agreement", "results.json", "labels.csv", "--score=task_success", "--threshold=1", "--json"
    ).json
    assert found["coverage"] == 1 and found["kappa"] >= 0.9
