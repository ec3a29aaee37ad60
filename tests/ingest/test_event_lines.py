import pytest

from evaluator.ingest import event_lines

from ..support.data import line, ndjson
from ..support.reading import body, one, read

RETRY = {"timestamp": "2026-05-01T12:00:00Z", "session_id": "s", "agent_id": "a", "type": "error"}


@pytest.mark.parametrize("field", ["session_id", "agent_id", "environment", "type"])
@pytest.mark.parametrize("value", [True, 1.0, [1], {"a": 1}])
def test_a_name_of_the_wrong_type_is_refused_even_after_an_equal_number(field, value):
    items, problems = body(ndjson([{**RETRY, field: 1}, {**RETRY, field: value}]))
    assert (len(items), problems) == (1, [f"line 2: {field}: expected a non-empty string"])


def test_identical_lines_are_numbered_unless_they_have_an_id_or_a_fine_time():
    fine = {**RETRY, "timestamp": "2026-05-01T12:00:00.5Z"}
    lines = [RETRY, {**RETRY, "tool_call_id": "c"}, {**RETRY, "request_id": "r"}, fine] * 3
    assert [it.copy for it in body(ndjson(lines))[0]] == [0, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0]


def test_only_the_latest_lines_are_remembered(monkeypatch):
    monkeypatch.setattr(event_lines, "_LINES_REMEMBERED", 4)
    others = [{**RETRY, "n": n} for n in range(20)]
    lines = [RETRY, *others[:4], RETRY, *others[4:], RETRY]
    assert [it.copy for it in body(ndjson(lines))[0] if "n" not in it.payload] == [0, 1, 0]


def test_known_types_and_roles_ignore_case():
    (request,), _ = read(ndjson([line("s", " Agent_End"), line("s", "MyType", 1)]).decode())
    assert [event.event_type for event in request.events] == ["agent_end", "MyType"]
    assert one([{"role": "Assistant ", "content": "hi"}]).final_answer == "hi"
