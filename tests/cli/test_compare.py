import json
import random
from pathlib import Path

import pytest

from evaluator.store import open_store
from evaluator.times import SECOND, format_time

from ..support.data import START, ended, line, put
from ..support.operator import finish
from ..support.runs import run_of, save

AT = format_time(START + 40 * SECOND)
BEFORE_CRASHES = format_time(START + 89 * SECOND)
BAD = {f"s{n}" for n in range(40, 80, 2)}


@pytest.fixture
def store(cli):
    """Two releases of 40 sessions, on 20 tasks. In the second, agent `even` scores 0."""
    db = open_store("evaluator.db")
    for n in range(80):
        about = {"release": 1 + n // 40, "environment": "ab"[n // 40], "task": n % 20}
        put(db, ended(f"s{n}", n, agent=["even", "odd"][n % 2], **about))
    finish(db, lambda name: {"q": float(name not in BAD)}, version="1")
    yield db
    db.close()


def only_key(cli, *arguments, status=1):
    (key,) = cli("compare", "--json", *arguments, status=status).json["keys"]
    return key


@pytest.mark.parametrize(
    "split",
    [
        ("--at", AT),
        ("--between", "release=1.0,2"),
        ("--between", "meta.release=1,2"),
        ("--between", "environment=a,b"),
    ],
)
def test_each_split_finds_the_sides_and_the_cause(cli, store, split):
    key = only_key(cli, *split)
    assert [key[side]["count"] for side in ("baseline", "candidate")] == [40, 40]
    (cause,) = key["causes"]
    assert len(BAD.intersection(cause.pop("sessions"))) == 5
    assert (key["change"], cause) == (-0.5, {"facet": "agent", "value": "even", "share": 1})


def test_filters_narrow_both_sides(cli, store):
    key = only_key(cli, "--at", AT, "--agent-id", "odd", "--score", "q", status=0)
    assert (key["candidate"]["count"], key["causes"]) == (20, [])


def test_the_split_itself_is_no_cause(cli, store):
    key = only_key(cli, "--between", "release=1,2", "--agent-id", "even")
    assert [it["facet"] for it in key["causes"]] == ["environment"]


@pytest.mark.parametrize(
    ("split", "count"),
    [
        (("--at", AT), 4),
        (("--between", "release=1,2"), 3),
        (("--between", "version=1,2"), 4),
        (("--at", AT, "--text", "crashed"), 2),
        (("--at", AT, "--status", "done"), 0),
    ],
)
def test_sessions_with_no_result_yet_are_counted(cli, store, split, count):
    put(store, [line(f"open{n}", "agent_start", 90, release=2, goal="crashed") for n in (1, 2)])
    put(store, ended("waiting", 0, release=1) + ended("other", 0, release=3))
    status = 3 if {"version=1,2", "--text"} & set(split) else 1
    note = f"This leaves out {count} sessions with no result yet.\n" if count else ""
    assert cli("compare", *split, status=status).err == note


def test_runs_that_never_end_keep_the_gate_from_passing(cli, store):
    gate = ("compare", "--at", AT, "--agent-id", "odd")
    put(store, [line(f"crashed{n}", "agent_start", 90, "odd") for n in range(10)])
    blocked = cli(*gate, status=3)
    assert "could fail q" in blocked.out and "inactivity_timeout_secs" in blocked.out
    verdict = cli(*gate, "--json", status=3).json
    assert (verdict["passed"], verdict["unscored"], verdict["at_risk"]) == (False, 10, ["q"])


@pytest.mark.parametrize("advice", [("--status", "done,error,timeout"), ("--to", BEFORE_CRASHES)])
def test_the_gate_can_be_told_to_judge_without_unscored_sessions(cli, store, advice):
    put(store, [line(f"crashed{n}", "agent_start", 90, "odd") for n in range(10)])
    assert "No regression" in cli("compare", "--at", AT, "--agent-id", "odd", *advice).out


def test_an_empty_side_is_too_little_data(cli, store):
    cli("compare", "--at", AT, "--from", AT, status=3)


def test_the_sessions_of_a_task_are_averaged(cli, store):
    put(store, ended("extra", 90, release=2, task=0) + ended("no-task", 91, release=2))
    finish(store, lambda name: {"q": 0.6})
    key = only_key(cli, "--between", "release=1,2", "--pair-by", "task")
    assert (key["paired"], key["change"]) == (20, pytest.approx((10 + 0.6 / 3) / 20 - 1))


def test_versions_are_paired_on_each_sessions_latest_result_under_each(cli, store):
    for version, score in (("2", 0.9), ("2", 0.25), ("3", 1)):
        cli("re-evaluate", "--all")
        finish(store, lambda name, score=score: {"q": score}, version=version)
    key = only_key(cli, "--between", "version=1,2")
    assert (key["paired"], key["change"]) == (80, -0.5)


def test_the_setting_turns_a_key_round(cli, store, monkeypatch):
    monkeypatch.setenv("EVALUATOR_LOWER_IS_BETTER", "q,absent")
    assert only_key(cli, "--at", AT, status=0)["verdict"] == "improved"


def test_files_give_causes_from_what_their_rows_name(cli, store):
    for name in "ab":
        Path(name).write_text(json.dumps(cli("evals", "--all", "--json", "--env", name).json))
    out = cli("compare", "a", "b", status=1).out
    assert "100%  sessions of agent `even`" in out and "associations" in out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((), "give two files"),
        (("a", "b", "--env", "a"), "are for stored results"),
        (("a", "b", "--at", AT), "take no files"),
        (("--at", ""), "--at: "),
        (("--between", "release=1"), "expected NAME=A,B"),
        (("--between", "release=1,1"), "expected NAME=A,B"),
        (("--between", "environment=a,b", "--env", "a"), "leaves out 'b'"),
        (("--at", AT, "--pair-by", "typo"), "no session here has the metadata 'typo'"),
        (("--at", AT, "--score", "typo"), "no result has a 'typo' score"),
    ],
)
def test_a_mistake_is_named(cli, store, arguments, complaint):
    assert complaint in cli("compare", *arguments, status=2).err


def test_the_release_gate(cli):
    rng = random.Random(12)
    base = [rng.random() for _ in range(50)]
    lower = [value - 0.03 + rng.gauss(0, 0.01) for value in base]
    save("base", run_of(base))
    assert "No regression" in cli("compare", "base", "base").out
    assert "regressed" in cli("compare", "base", save("lower", run_of(lower)), status=1).out
    assert "improved" in cli("compare", "base", "lower", "--lower-is-better", "k").out
    cli("compare", "lower", "base", "--lower-is-better", "k", status=1)
    (unpaired,) = cli("compare", "base", save("others", run_of(lower, "t")), "--json").json["keys"]
    assert (unpaired["paired"], unpaired["verdict"]) == (0, "no clear change")
    for thin in (run_of(base[:20] + [None] * 30), run_of(base, key="renamed")):
        save("thin", thin)
        assert "coverage collapsed" in cli("compare", "base", "thin", "--score=k", status=1).out
    for few in (base[:3], []):
        cli("compare", "base", save("few", run_of(few)), status=3)
    cli("compare", "base", "base", "--lower-is-better", "typo", status=2)
    Path("bad").write_text('{"evaluations": [{"session_id": "s", "scores": {"k": "x"}}]}')
    assert "bad: evaluations[0].scores['k']" in cli("compare", "base", "bad", status=2).err
