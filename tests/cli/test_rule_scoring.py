"""The built-in rules give the same rows in one process, in several, and through the protocol."""

import os
import signal
from pathlib import Path

import pytest

from evaluator.cli import rule_scoring

from ..support.data import ended, ndjson
from ..support.processes import EVALUATOR, EXAMPLES, Process, wait_for

VARYING = ("id", "evaluation_id", "duration_ms", "created_at", "completed_at")


@pytest.mark.parametrize("processes", [1, 2])
def test_the_rows_and_the_count_are_those_of_the_service(cli, monkeypatch, processes):
    monkeypatch.setattr(rule_scoring, "_BATCH_BYTES", 4000)

    def scored(*options):
        done = cli("score", EXAMPLES, "--json", *options)
        return [row | dict.fromkeys(VARYING) for row in done.json["evaluations"]], done.err

    rows, count = scored("--processes", processes)
    assert len(rows) > 100 and "tool calls" in count
    assert (rows, count) == scored("--app", "evaluator:app")


def test_a_small_input_starts_no_process():
    assert [rule_scoring.useful_processes(count) for count in (0, 1999)] == [1, 1]


@pytest.fixture
def scoring(tmp_path):
    """A `score` command that has just started its two processes, and their ids."""
    (path := tmp_path / "in.jsonl").write_bytes(
        ndjson(line for number in range(5000) for line in ended(f"s-{number}"))
    )
    with Process([*EVALUATOR, "score", path, "--processes", 2]) as parent:
        listing = Path(f"/proc/{parent.pid}/task/{parent.pid}/children")
        pids = wait_for(lambda: len(found := listing.read_text().split()) == 2 and found, 30, 0.002)
        yield parent, [int(pid) for pid in pids]


def is_running(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_processes_end_quietly_with_their_parent(scoring, number):
    parent, children = scoring
    os.kill(parent.pid, number)
    wait_for(lambda: not any(map(is_running, children)), 10)
    parent.wait(10)
    assert "Traceback" not in parent.log


def test_a_process_that_dies_fails_the_command(scoring):
    parent, children = scoring
    os.kill(children[0], signal.SIGKILL)
    assert parent.wait(30) == 1
    assert "died of signal 9" in parent.log
