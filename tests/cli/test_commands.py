from pathlib import Path

import pytest

from evaluator.cli import COMMANDS

from ..support.data import ended, ndjson
from ..support.processes import (
    EXAMPLES,
    free_port,
    hosted,
)


def scores_by_session(listing):
    return {row["session_id"]: row["scores"] for row in listing["evaluations"]}


@pytest.fixture
def stored(cli, location, monkeypatch):
    monkeypatch.setenv("EVALUATOR_DB", location)
    monkeypatch.setenv("EVALUATOR_SETTLE_SECS", "0")
    cli("ingest", EXAMPLES)
    cli("dispatch", "--drain", "--app", "evaluator:app")
    return cli


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(cli, command):
    assert f"\n  evaluator {command}" in cli(command, "--help").out


def test_a_bad_line_fails_the_run_but_the_rest_is_kept(cli):
    Path("a.jsonl").write_bytes(ndjson(ended("a")) + b"oops\n")
    scored, stored = (
        cli("score", "a.jsonl", "--json", status=1),
        cli("ingest", "a.jsonl", "--json", status=1),
    )
    assert "a.jsonl:3: not a JSON object" in scored.err and "a.jsonl:3" in stored.err
    assert (len(scored.json["evaluations"]), stored.json["new"]) == (1, 2)
    Path("empty.jsonl").touch()
    assert "no sessions" in cli("score", "empty.jsonl", status=1).err


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "scroe",
        "score missing.jsonl",
        "score . --app nocolon",
        "score . --app no_such_module:app",
        "score . --app os:sep",
        "score . --fail-under k",
        "evals --since yesterday",
        "evals --status fine",
        "evals --score k",
        "evals --limit 0",
        "evals --cursor x",
        "evals --org a/b",
        "re-evaluate",
        "re-evaluate --agent-id=",
        "prune --older-than 5",
        "check localhost:80",
        "keys create",
    ],
)
def test_usage_errors(cli, arguments):
    assert "Traceback" not in cli(*arguments.split(), status=2).err


def test_the_pipeline_gives_the_scores_that_score_gives(cli, location, monkeypatch):
    monkeypatch.setenv("EVALUATOR_SETTLE_SECS", "0.2")
    cli("ingest", EXAMPLES, "--db", location)
    drain = ("--db", location, "dispatch", "--drain")
    assert "EVALUATOR_ENDPOINT" in cli(*drain, status=1).err
    monkeypatch.setenv("EVALUATOR_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    assert "unreachable" in cli(*drain, status=1).err
    with hosted("waitress", "evaluator:app", env={"EVALUATOR_TOKEN": "right"}) as server:
        monkeypatch.setenv("EVALUATOR_ENDPOINT", server.url)
        assert "refuses the token" in cli(*drain, status=1).err
        assert "refuses the token" in cli("--db", location, "sessions", "ops-export").out
        monkeypatch.setenv("EVALUATOR_TOKEN", "right")
        assert "129 done" in cli(*drain).out
    stored = cli("evals", "--db", location, "--scored-since", "1h", "--all", "--json").json
    assert scores_by_session(stored) == scores_by_session(cli("score", EXAMPLES, "--json").json)


def test_listings_backfill_and_upkeep(stored):
    first = stored("evals", "--json").json
    rest = stored("evals", "--json", "--all", "--cursor", first["next_cursor"]).json
    assert (len(first["evaluations"]), len(rest["evaluations"]), rest["next_cursor"]) == (
        50,
        79,
        None,
    )
    assert "there are: completion" in stored("evals", "--score", "typo:0..").err
    assert "No results match" in stored("evals", "--to", "2020-01-01").out
    assert stored("evals", "--org", "other", "--json").json["evaluations"] == []

    assert "Queued 29 sessions" in stored("re-evaluate", "--agent-id", "ops-bot").out
    assert "1 had a job already" in stored("re-evaluate", "ops-export").out
    assert (
        len(stored("jobs", "--json").json["jobs"]) == 29 and "No dispatcher" in stored("jobs").out
    )
    assert "queued for evaluation" in stored("sessions", "ops-export").out
    stored("dispatch", "--drain", "--app", "examples.minimal:app")
    assert stored("evals", "--aggregate", "--json").json["total"] == 129
    assert stored("evals", "--aggregate", "--history", "--json").json["total"] == 158
    assert "29 of 129" in stored("evals", "--aggregate").out
    detail = stored("sessions", "ops-export", "--json").json
    assert [len(detail[part]) for part in ("events", "evaluations", "attempts")] == [4, 2, 2]

    Path("copy.json").write_text(stored("export", "ops-export", "chat-openai").out)
    assert stored("ingest", "copy.json", "--json").json["new"] == 0
    assert "no session has the id 'typo'" in stored("delete", "ops-export", "typo", status=1).err
    stored("delete", "ops-export")
    assert "Deleted 128 sessions" in stored("prune", "--older-than", "1s").out
    assert "No sessions yet" in stored("sessions").out


def test_a_session_shows_the_metadata_that_finds_it(stored):
    shown = stored("sessions", "support-1001")
    assert shown.out.splitlines()[1:4] == ["  build=411", "  region=us", ""]
    detail = stored("sessions", "support-1001", "--json").json
    assert detail["metadata"] == {"build": "411", "region": "us"}
