import os
import re
from pathlib import Path

from ..support.data import ended, ndjson
from ..support.processes import EXAMPLES


def test_score_prints_a_table_and_coverage_and_leaves_nothing_behind(cli):
    out = cli("score", EXAMPLES).out
    assert "support-1001" in out and "127 of 129" in out and "\x1b" not in out
    assert os.listdir() == []


def test_score_follows_pending_jobs_and_takes_any_kind_of_app(cli):
    Path("mine.py").write_text(
        "from evaluator.scoring import Scorecard\ncard = Scorecard(one=lambda _: print(1) or 1)"
    )
    for app, key in (
        ("examples.pending:app", "answered"),
        ("mine:card", "one"),
        ("./mine.py:card", "one"),
    ):
        rows = cli("score", EXAMPLES, "--app", app, "--json", "--workers", 4).json["evaluations"]
        assert [list(row["scores"]) for row in rows] == [[key]] * 129


def test_a_scorer_that_always_fails_is_in_the_statistics(cli):
    Path("mine.py").write_text(
        "from evaluator.scoring import Scorecard\n"
        "card = Scorecard(one=lambda _: 1, broken=lambda _: 1 / 0)"
    )
    Path("two.jsonl").write_bytes(ndjson(ended("a") + ended("b")))
    out = cli("score", "two.jsonl", "--app", "mine:card").out
    assert re.search(r"^broken( +-){4} +0 of 2 +2$", out, re.MULTILINE)


def test_the_gate(cli):
    Path("two.jsonl").write_bytes(ndjson(ended("a") + ended("raise", outcome="failed")))
    cli("score", "two.jsonl", "--fail-under", "completion=0.5")
    assert (
        "is 0.5, under 0.51"
        in cli("score", "two.jsonl", "--fail-under=completion=0.51", status=1).err
    )
    assert "no session has" in cli("score", "two.jsonl", "--fail-under=typo=0", status=1).err
    errored = cli(
        "score", "two.jsonl", "--app=tests.support.apps:plain", "--fail-under=events=0", status=1
    )
    assert "1 session could not be scored" in errored.err
