"""The built-in rules give the same rows in one process, in several, and through the protocol."""

import pytest

from evaluator.cli import rule_scoring

from ..support.processes import EXAMPLES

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
