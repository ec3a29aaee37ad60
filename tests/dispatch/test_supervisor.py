"""A handler under --app may do anything, and only its own session pays."""

import json
import os
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from evaluator.dispatch.supervisor import Supervisor
from evaluator.settings import Settings
from evaluator.testing import request, start
from evaluator.web.errors import Interrupted, TransportError

from ..support.data import ended, ndjson
from ..support.processes import EVALUATOR, EXAMPLES, Process, run, wait_for

UNRULY, IN_MEMORY = "tests.support.apps:unruly", "tests.support.apps:in_memory"
TIMEOUT = "no reply within 1 s (EVALUATOR_REQUEST_TIMEOUT_MS)"


@pytest.fixture
def score(cli, monkeypatch):
    monkeypatch.setenv("EVALUATOR_REQUEST_TIMEOUT_MS", "1000")

    def rows(app, names, workers=1, processes=1):
        Path("in.jsonl").write_bytes(ndjson(line for name in names for line in ended(name)))
        options = ("--workers", workers, "--processes", processes)
        found = cli("score", "in.jsonl", "--app", app, "--json", *options).json
        return {row["session_id"]: row for row in found["evaluations"]}

    return rows


def errors(rows):
    return {name: row["error"] for name, row in rows.items() if row["status"] != "done"}


def body(name):
    return json.dumps({**request(start()).to_dict(), "session_id": name}).encode()


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("spin", TIMEOUT),
        ("gil", TIMEOUT),
        ("exit", "exited with status 9"),
        ("sysexit", "HTTP 500"),
        ("segfault", "signal 11"),
    ],
)
def test_only_the_guilty_session_fails(score, fault, cause, workers):
    rows = score(UNRULY, ["slow-1", "slow-2", fault, "slow-3", "a", "b"], workers)
    assert len(rows) == 6 and list(errors(rows)) == [fault] and cause in errors(rows)[fault]


def test_eight_hung_sessions_are_eight_errors(score):
    hung = [f"sleep-{n}" for n in range(8)]
    rows = score(UNRULY, hung + [f"ok-{n}" for n in range(20)], 8)
    assert len(rows) == 28 and errors(rows) == dict.fromkeys(hung, TIMEOUT)


def test_the_clock_of_a_waiting_call_does_not_run(score):
    rows = score(UNRULY, [f"slow-{n}" for n in range(10)])
    assert not errors(rows) and max(row["duration_ms"] for row in rows.values()) < 1000


@pytest.mark.parametrize("fault", ["sleep", "gil", "exit", "later-exit"])
def test_jobs_in_memory_outlast_another_sessions_fault(score, fault):
    rows = score(IN_MEMORY, ["a", "b", fault, "c"])
    assert list(errors(rows)) == [fault]
    assert [rows[name]["summary"] for name in "abc"] == ["a", "b", "c"]


def test_config_is_answered_while_a_handler_holds_the_interpreter():
    settings = Settings(request_timeout_ms=2000)
    with closing(Supervisor(UNRULY, 2, settings)) as client, ThreadPoolExecutor() as pool:
        client.wait_until_loaded()
        client.request("GET", "/config")
        stuck = pool.submit(client.request, "POST", "/evaluate", body("gil"))
        time.sleep(0.2)
        assert [client.request("GET", path).status for path in ("/config", "/health")] == [200, 200]
        assert not stuck.done()
        assert type(stuck.exception()) is TransportError


def test_a_slow_import_does_not_hide_a_hang(tmp_path):
    (tmp_path / "heavy.py").write_text(
        "import time\ntime.sleep(1)\ndef app(request): time.sleep(600)"
    )
    settings, raised = Settings(request_timeout_ms=300), []
    with closing(Supervisor(f"{tmp_path}/heavy.py:app", 2, settings)) as client:
        client.wait_until_loaded()
        while raised.count(TransportError) < 2 and len(raised) < 20:
            with pytest.raises(TransportError) as error:
                client.request("POST", "/evaluate", body("s"))
            raised.append(error.type)
    assert raised.count(TransportError) == 2 and Interrupted in raised


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stuck_child_ends_with_its_parent(tmp_path, number):
    (tmp_path / "in.jsonl").write_bytes(ndjson(ended("gil")))
    with Process([*EVALUATOR, "score", tmp_path / "in.jsonl", "--app", UNRULY]) as parent:
        child = wait_for(lambda: re.search(r"handling gil in (\d+)\n", parent.log))[1]
        os.kill(parent.pid, number)
        parent.wait(10)
        state = ("ps", "-o", "stat=", "-p", child)
        wait_for(lambda: run(*state, check=False).stdout.strip()[:1] in ("", "Z"), 5)
        assert "Traceback" not in parent.log


def test_the_gate_fails_if_the_scorer_failed_on_any_session(cli):
    Path("flaky.py").write_text(
        "from evaluator import EvalResponse\n"
        "replies = [EvalResponse({'j': 1, 'k': 1})]\n"
        "def app(request):\n"
        "    return replies.pop() if replies else EvalResponse({'k': 1}, errors={'j': 'down'})"
    )
    failed = cli("score", EXAMPLES, "--app=flaky:app", "--fail-under=j=0.9", status=1)
    assert "the j scorer failed on 128 sessions" in failed.err
    cli("score", EXAMPLES, "--app=flaky:app", "--fail-under=k=0.9")


def test_running_out_of_memory_points_to_ingest(tmp_path):
    with open(tmp_path / "big.jsonl", "wb") as file:
        for n in range(1500):
            file.write(ndjson(ended(f"s{n}", note="x" * 100_000)))
    code = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_AS, (120 << 20, 120 << 20))
runpy.run_module("evaluator", run_name="__main__")
"""
    done = run(sys.executable, "-c", code, "score", tmp_path / "big.jsonl", check=False)
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1 and "`evaluator ingest`" in done.stderr


def test_dispatch_scores_the_rest_after_hangs_and_crashes(cli, monkeypatch):
    for name, value in {"REQUEST_TIMEOUT_MS": 1000, "MAX_ATTEMPTS": 1, "SETTLE_SECS": 0}.items():
        monkeypatch.setenv(f"EVALUATOR_{name}", str(value))
    guilty = [f"sleep-{n}" for n in range(8)] + ["exit"]
    names = guilty + [f"slow-{n}" for n in range(12)]
    Path("in.jsonl").write_bytes(ndjson(line for name in names for line in ended(name)))
    cli("ingest", "in.jsonl")
    cli("dispatch", "--drain", "--app", UNRULY)
    rows = {row["session_id"]: row for row in cli("evals", "--json").json["evaluations"]}
    assert len(rows) == len(names) and sorted(errors(rows)) == sorted(guilty)


def test_score_tries_a_passing_fault_again_but_not_for_long(score):
    Path("judge.py").write_text(
        "from evaluator import EvalResponse\n"
        "seen = []\n"
        "def app(request):\n"
        "    seen.append(request.session_id)\n"
        "    if request.session_id == 'mends' and seen.count('mends') > 1:\n"
        "        return EvalResponse({'j': 1})\n"
        "    return EvalResponse({'k': 1}, errors={'j': 'HTTP 429'}, retry=True)"
    )
    rows = score("judge:app", ["mends", "down"])
    assert (rows["mends"]["scores"], rows["mends"]["attempt_count"]) == ({"j": 1}, 2)
    assert (rows["down"]["errors"], rows["down"]["attempt_count"]) == ({"j": "HTTP 429"}, 3)


def test_each_poll_reaches_the_process_that_has_its_job(score):
    names = [f"slow-{n}" for n in range(6)]
    rows = score(IN_MEMORY, names, processes=3)
    assert [rows[name]["summary"] for name in names] == names
    assert len({row["scores"]["pid"] for row in rows.values()}) == 3


@pytest.mark.parametrize("fault", ["exit", "spin"])
def test_only_the_guilty_session_fails_among_several_processes(score, fault):
    rows = score(UNRULY, ["slow-1", fault, "slow-2", "slow-3", "a", "b"], 2, processes=2)
    assert len(rows) == 6 and list(errors(rows)) == [fault]


def test_dispatch_spreads_sessions_over_its_processes(cli, monkeypatch):
    monkeypatch.setenv("EVALUATOR_SETTLE_SECS", "0")
    names = [f"slow-{n}" for n in range(6)]
    Path("in.jsonl").write_bytes(ndjson(line for name in names for line in ended(name)))
    cli("ingest", "in.jsonl")
    cli("dispatch", "--drain", "--app", IN_MEMORY, "--processes", 2)
    rows = cli("evals", "--json").json["evaluations"]
    assert {row["session_id"]: row["summary"] for row in rows} == {name: name for name in names}
    assert len({row["scores"]["pid"] for row in rows}) == 2
