"""Failproof AI's own SDK feeds `serve --watch`, and its `fp` command reads the results."""

import json
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from evaluator.times import SECOND, format_time

from .support.data import START, line, ndjson
from .support.processes import EXAMPLES, ROOT, run, serving, wait_for

pytestmark = pytest.mark.clients


@contextmanager
def fp_against_serve(home, *arguments):
    env = {"HOME": home, "DO_NOT_TRACK": 1, "EVALUATOR_ADMIN_KEY": "key"}
    with serving(*arguments, env=env, cwd=home) as server:
        program = (
            Path(sys.executable).with_name("fp"),
            "--base-url",
            server.url,
            "--api-key",
            "key",
        )

        def fp(command, table=True):
            if table:  # The table is drawn from other fields than the JSON is.
                run(*program, *command.split(), env=env, cwd=home)
            return json.loads(run(*program, "--json", *command.split(), env=env, cwd=home).stdout)

        yield fp


@pytest.fixture(scope="module")
def fp(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with fp_against_serve(home, "--app", "evaluator:app", "--watch", home / "spool") as fp:
        run(sys.executable, ROOT / "examples" / "agent.py", home / "spool", env={"HOME": home})
        wait_for(lambda: len(fp("evals", table=False)["evaluations"]) == 3)
        yield fp


def test_evals(fp):
    rows = fp("evals --since 1h --score tool_reliability:0..1")["evaluations"]
    assert {row["session_id"]: row["scores"]["tool_reliability"] for row in rows} == {
        "stock-kettle": 1,
        "stock-toaster": 1,
        "stock-teapot": 0,
    }
    assert (
        len(fp("evals --score tool_reliability:..0.5 --env demo --status done")["evaluations"]) == 1
    )
    assert len(fp("evals --all --page-size 1")["evaluations"]) == 3
    totals = fp("evals --since 24h --aggregate")
    assert totals["status_counts"] == {"done": 3, "error": 0, "timeout": 0}
    assert {
        "key": "tool_reliability",
        "count": 3,
        "avg": 2 / 3,
        "min": 0,
        "max": 1,
        "p50": 1,
        "failed": 0,
    } in totals["score_stats"]


def test_sessions(fp):
    rows = fp("sessions")["sessions"]
    assert [(it["session_id"], it["status"], it["event_count"]) for it in rows] == [
        (f"stock-{name}", "done", 6) for name in ("teapot", "toaster", "kettle")
    ]
    shown = json.dumps(fp("sessions show stock-kettle"))
    assert "count_stock" in shown and "We have 4." in shown
    assert len(fp("sessions export stock-kettle")["events"]) == 6


def test_events_and_lists(fp):
    kinds = [it["event_type"] for it in fp("events --session-id stock-kettle")["events"]]
    assert (len(kinds), kinds[0], kinds[-1]) == (6, "agent_end", "agent_start")
    assert fp("events --session-id stock-kettle --full")["events"][2]["payload"]["output"] == 4
    assert {it["session_id"] for it in fp("errors")["errors"]} == {"stock-teapot"}
    assert fp("list agents")["values"] == ["stock-bot"] and fp("list envs")["values"] == ["demo"]
    assert fp("list score_filters")["values"] == [
        "completion",
        "error_recovery",
        "tool_efficiency",
        "tool_reliability",
    ]


def test_history(fp):
    (result,) = fp("sessions history stock-teapot")["evaluations"]
    assert result["scores"]["error_recovery"] == 0


def test_re_evaluate_and_jobs(tmp_path):
    with fp_against_serve(tmp_path, EXAMPLES) as fp:
        assert fp("sessions re-evaluate ops-export", table=False)["status"] == "queued"
        (job,) = fp("evaluators jobs")["jobs"]
    assert (job["session_id"], job["status"], job["attempt_count"]) == ("ops-export", "pending", 0)


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    home = tmp_path_factory.mktemp("failing")
    lines = [
        line("a", "tool_use", 0, tool_name="lookup", input={"city": "Zürich"}),
        line("a", "tool_result", 1, tool_name="lookup", error="slow", error_type="Timeout"),
        line("a", "error", 2, agent="helper", error_type="KeyError", message="no ZÜRICH"),
        line("b", "model_response", 3, model="m-1", content="Geneva"),
        line("b", "error", 4, error_type="Timeout", message="slow"),
    ]
    (home / "events.jsonl").write_bytes(ndjson(lines))
    with fp_against_serve(home, home / "events.jsonl") as fp:
        yield fp


def test_events_search(failing):
    def kinds(flags):
        return [it["event_type"] for it in failing(f"events {flags}", table=False)["events"]]

    assert kinds("--search zürich") == ["error", "tool_use"]
    assert kinds("--search geneva --search lookup --order asc --all --page-size 1 --full") == [
        "tool_use",
        "tool_result",
        "model_response",
    ]


def test_errors_by_type_and_in_total(failing):
    assert [it["session_id"] for it in failing("errors --error-type Timeout")["errors"]] == [
        "b",
        "a",
    ]
    last = format_time(START + 4 * SECOND)
    assert failing("errors --aggregate") == {
        "total": 3,
        "sessions": 2,
        "agents": 2,
        "last_ts": last,
    }
    assert failing("errors --aggregate --search slow --session-id a")["total"] == 1


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("models", ["m-1"]),
        ("tools", ["lookup"]),
        ("event_types", ["error", "model_response", "tool_result", "tool_use"]),
        ("error_types", ["KeyError", "Timeout"]),
    ],
)
def test_lists_of_names(failing, kind, values):
    assert failing(f"list {kind}", table=False)["values"] == values
