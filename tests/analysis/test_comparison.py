import json
import random
from pathlib import Path

import pytest

from evaluator.analysis.comparison import ALARMS, Outcome, compare
from evaluator.scoring import RULES, Scorecard
from evaluator.testing import end, request, start, tool

from ..simulation import alarm_rate
from ..support.runs import run_of

GOOD = {"status": "done", "scores": {"j": 1, "k": 1}}
BROKEN = {"status": "done", "scores": {"k": 1}, "errors": {"j": "down"}}


def save(name, rows):
    Path(name).write_text(json.dumps([{"session_id": f"s{n}", **it} for n, it in enumerate(rows)]))
    return name


def test_mending_tool_errors_passes_unless_that_coverage_is_gated(cli):
    for name, failures in (("before", tool("t", error="no")), ("after", [])):
        reply = Scorecard(**RULES)(request(start(), failures, tool("t", {"a": 1}), end()))
        save(name, [reply.to_dict()] * 40)
    assert "No regression" in cli("compare", "before", "after").out
    assert "collapsed" in cli("compare", "before", "after", "--score=error_recovery", status=1).out


def test_a_rise_in_failures_fails_and_is_shown_beside_the_mean(cli):
    save("a", [GOOD] * 50), save("b", [GOOD] * 38 + [BROKEN] * 12)
    shown = cli("compare", "a", "b", status=1).out
    assert "(n=38, 76%, 12 failed)" in shown and "Failed: j." in shown
    cli("compare", "b", "a")
    cli("compare", "a", "b", "--score=k")
    cli("compare", "a", save("chance", [GOOD] * 49 + [BROKEN]))


@pytest.mark.parametrize("status", ["error", "timeout"])
def test_a_lost_session_is_a_failure_of_every_key(cli, status):
    save("b", [GOOD] * 30 + [BROKEN] * 2 + [{"status": status}] * 18)
    keys = cli("compare", save("a", [GOOD] * 50), "b", "--json", status=1).json["keys"]
    assert [
        (it["baseline"]["failed"], it["candidate"]["failed"], it["verdict"]) for it in keys
    ] == [
        (0, 20, "fails more often"),
        (0, 18, "fails more often"),
    ]


def test_a_new_scorer_that_always_fails_fails_the_gate(cli):
    save("a", [{"scores": {"k": 1}}] * 20), save("b", [BROKEN] * 20)
    cli("compare", "a", "b", status=1)
    cli("compare", "b", "b", "--score=j", status=3)


@pytest.mark.parametrize("only", [(), ("k",)])
def test_steady_failures_keep_false_alarms_under_five_percent(only):
    rng = random.Random(3)

    def run():
        outcomes = (Outcome(errors=["k"]), Outcome())
        return {
            n: Outcome({"k": rng.random()}) if rng.random() < 0.8 else rng.choice(outcomes)
            for n in range(60)
        }

    assert sum(compare(run(), run(), only=only)[0].verdict in ALARMS for _ in range(1000)) <= 50


def test_agreement_counts_the_labelled_sessions_whose_scorer_failed(cli):
    save("r", [GOOD, BROKEN, {"status": "error"}, {"scores": {}}, BROKEN])
    Path("l.csv").write_text("s0,1\ns1,1\ns2,0\ns3,1\n")
    assert cli("agreement", "r", "l.csv", "--score=j", "--json").json["failed"] == 2
    assert "failed    2 of 4 labelled" in cli("agreement", "r", "l.csv", "--score=j").out
    save("r", [BROKEN] * 3)
    assert "failed on 3" in cli("agreement", "r", "l.csv", "--score=j", status=1).err


def test_huge_scores_compare():
    (change,) = compare(run_of([1.7e308] * 20), run_of([-1.7e308, -1.6e308] * 10))
    assert change.verdict == "regressed"


@pytest.mark.parametrize(
    ("before", "after", "paired"),
    [(50, 50, True), (50, 50, False), (10, 200, False), (200, 10, False)],
)
def test_false_alarms_stay_under_five_percent(before, after, paired):
    assert alarm_rate(before, after, paired, drop=0, trials=400) <= 0.05


def test_a_real_regression_is_caught():
    assert alarm_rate(200, 200, True, drop=0.2, trials=100) > 0.9


@pytest.mark.oracle
def test_intervals_match_scipy():
    from scipy import stats

    rng = random.Random(14)
    for _ in range(60):
        old, new = ([rng.gauss(5, spread) for _ in range(rng.randint(10, 90))] for spread in (1, 3))
        size = min(len(old), len(new))
        (paired,) = compare(run_of(old[:size]), run_of(new[:size]))
        assert paired.interval == pytest.approx(
            tuple(stats.ttest_rel(new[:size], old[:size]).confidence_interval())
        )
        (apart,) = compare(run_of(old), run_of(new, "t"))
        both = [
            stats.ttest_ind(new, old, equal_var=it).confidence_interval() for it in (True, False)
        ]
        assert apart.interval == pytest.approx(tuple(min(both)))
