import csv
import gzip
import io
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from evaluator.cli import COMMANDS
from evaluator.store import open_store

from ..support.data import START, ended, line, ndjson, put
from ..support.operator import finish
from ..support.processes import (
    EVALUATOR,
    EXAMPLES,
    Process,
    environment,
    free_port,
    hosted,
    run,
    wait_for,
)
from ..support.stubs import DONE, Stub

HOSTILE = "=cmd()\x1b[2J\n\u202e"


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


def test_gzip_on_standard_input_and_a_closed_pipe():
    many = gzip.compress(ndjson(event for n in range(3000) for event in ended(f"s{n}")))
    reader, writer = os.pipe()
    os.close(reader)
    command = [*EVALUATOR, "score", "-", "--fail-under", "completion=2"]
    done = subprocess.run(
        command, input=many, stdout=writer, stderr=subprocess.PIPE, env=environment()
    )
    os.close(writer)
    assert done.returncode == 1
    assert done.stderr.decode().splitlines() == [
        "Read event lines: 3,000 sessions, 0 model calls, 0 tool calls, 0 failed calls.",
        "failed: the mean of completion is 1, under 2",
    ]


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_progress_and_colour_unless_refused(no_colour):
    screen, program = pty.openpty()
    env = environment(NO_COLOR=no_colour, TERM="xterm")
    subprocess.run(
        [*EVALUATOR, "score", EXAMPLES / "export.json"], stdout=program, stderr=program, env=env
    )
    shown = os.read(screen, 65536)
    os.close(screen)
    os.close(program)
    assert b"\rreading" in shown and (b"\x1b[" in shown) == (not no_colour)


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


def test_users_text_is_inert_in_terminals_and_spreadsheets(cli, db, location):
    put(db, [*ended(HOSTILE, agent=HOSTILE), line(HOSTILE, "error", 2, message="\0\ud800\x1b")])
    finish(db, lambda _: {HOSTILE: -1.5}, START)
    for arguments in (
        ["evals"],
        ["evals", "--aggregate"],
        ["sessions"],
        ["sessions", HOSTILE],
        ["evals", "--csv"],
    ):
        out = cli(*arguments, "--db", location).out
        assert "cmd()" in out and not set(out) & set("\x1b\0\u202e")
    head, row = csv.reader(io.StringIO(out))
    assert head[-2].startswith("'=") and row[0].startswith("'=") and row[-2] == "-1.5"


def test_dispatch_can_be_held_to_one_organization_and_an_id_may_look_like_an_option(
    cli, monkeypatch
):
    monkeypatch.setenv("EVALUATOR_SETTLE_SECS", "0")
    for org in "ab":
        put(open_store("evaluator.db"), ended("-x"), org)
    cli("dispatch", "--drain", "--app=evaluator:app", "--org=a")
    found = [cli("sessions", "--json", "--org", org, "--", "-x").json for org in "ab"]
    assert [len(session["evaluations"]) for session in found] == [1, 0]
    assert cli("export", "--org=a", "--", "-x").json["session_id"] == "-x"


def test_backup_while_in_use(cli):
    live = open_store("evaluator.db")
    put(live, ended("saved"))
    with live.write() as tx:
        tx.run("DELETE FROM sessions")
        cli("backup", "copy.db")
    assert (
        "saved" in cli("sessions", "--db", "copy.db").out and os.stat("copy.db").st_mode & 0o77 == 0
    )
    assert "exists already" in cli("backup", "evaluator.db", status=1).err
    assert "pg_dump" in cli("backup", "x", "--db", "postgresql://127.0.0.1/db", status=1).err


def test_watch_reads_each_file_once_even_across_restarts(tmp_path, location):
    spool = tmp_path / "spool"

    def watch(name):
        with Process([*EVALUATOR, "ingest", "--watch", spool, "--db", location]) as watcher:
            wait_for(lambda: "watching" in watcher.log)
            spool.mkdir(exist_ok=True)
            (spool / f"{name}.tmp").write_bytes(ndjson(ended(name)) + b"oops\n")
            (spool / f"{name}.tmp").rename(spool / f"{name}.jsonl")
            wait_for(lambda: name in run(*EVALUATOR, "sessions", "--db", location).stdout)
            watcher.send_signal(signal.SIGTERM)
            assert watcher.wait(10) == 0
            return watcher.log

    assert watch("first").count("first.jsonl:3") == 1
    assert "first.jsonl" not in watch("second")
    assert sorted(os.listdir(spool)) == ["first.jsonl", "second.jsonl"]


def test_check_passes_a_good_evaluator_and_names_a_wrong_token(cli, monkeypatch):
    with hosted("uvicorn", "examples.pending:app", env={"EVALUATOR_TOKEN": "right"}) as server:
        assert "set EVALUATOR_TOKEN" in cli("check", server.url, status=1).out
        monkeypatch.setenv("EVALUATOR_TOKEN", "right")
        assert "base URL" in cli("check", f"{server.url}/v1", status=1).out
        out = cli("check", server.url).out
    assert "empty session, by polling" in out and "inactivity_timeout_secs" in out
    assert "is running" in cli("check", server.url, status=1).out


def test_check_finds_a_fragile_evaluator(cli):
    def needs_an_end(call):
        return DONE if json.loads(call.body or "{}").get("ended_at") else (500, {})

    with Stub(needs_an_end) as stub:
        checks = cli("check", stub.url, "--json", status=1).json["checks"]
    assert [it["check"] for it in checks if it["status"] == "failed"] == [
        "unended session",
        "empty session",
    ]


def test_keys(cli):
    key = cli("keys", "create", "ci", "--permission", "events:add").out.removesuffix("\n")
    assert key.isprintable() and " " not in key
    assert "exists already" in cli("keys", "create", "ci", status=1).err
    listed = cli("keys", "list").out
    assert "events:add" in listed and "events:read" not in listed
    cli("keys", "revoke", "ci")
    cli("keys", "revoke", "ci", status=1)
    assert not any(key.encode() in path.read_bytes() for path in Path().iterdir())
