import json
import random

from evaluator.ingest import scanner

from ..support.data import line
from ..support.reading import CLEAN, LINES, read


def test_damage_to_any_lines_loses_only_those_whatever_the_buffer(monkeypatch):
    rng = random.Random(6)
    for _ in range(200):
        monkeypatch.setattr(scanner, "_CHUNK", rng.choice([1, 7, 300, 4000]))
        texts = [json.dumps(line(f"s{n}", "error", nested={"a": [1.5, "é"]})) for n in range(12)]
        damaged = sorted(rng.sample(range(12), 3))
        for index in damaged:
            texts[index] = texts[index][: rng.randrange(1, len(texts[index]))]
        sessions, problems = read("\n".join(texts) + "\n")
        assert [it.session_id for it in sessions] == [
            f"s{n}" for n in range(12) if n not in damaged
        ]
        assert [int(problem.split(":")[1]) - 1 for problem in problems] == damaged


def test_a_fault_in_a_pretty_list_costs_one_record():
    text = json.dumps([line(name, "error") for name in "abc"], indent=2)
    sessions, (problem,) = read(text.replace('"b"', "b"))
    assert [it.session_id for it in sessions] == ["a", "c"]
    assert problem.startswith("f:10: ") and "lines 8 to 13 are skipped" in problem
    assert "cut short" in read(text[:-1])[1][0]


def test_a_record_in_a_one_line_list_is_named_by_number():
    sessions, (problem,) = read(json.dumps([*LINES[:2], {"a": 1}, *LINES[2:]]))
    assert len(sessions) == 2 and problem.startswith("f:1: record 3: not an event")


def test_a_record_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(scanner, "MAX_RECORD_CHARS", 100_000)
    sessions, (problem,) = read(json.dumps(line("big", "error", text="x" * 500_000)) + "\n" + CLEAN)
    assert len(sessions) == 2 and problem.startswith("f:1: a record is over the limit")


def test_numbers_that_json_lacks_become_null():
    (request,), _ = read(json.dumps(line("s", "error"))[:-1] + ', "x": [NaN, -Infinity, 1e999]}')
    assert request.events[0].payload["x"] == [None] * 3
