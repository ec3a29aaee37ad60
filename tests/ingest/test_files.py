import gzip
import io
import json
import random

import pytest

from evaluator.ingest import gather, read_paths, read_sessions, scanner
from evaluator.ingest.records import read_stream
from evaluator.scoring import Session
from evaluator.wire import EvalRequest

from ..support.data import as_request, ended, line, ndjson, realistic

LINES = realistic("a", 6) + realistic("b-日本\u2028", 6)
CLEAN = ndjson(LINES).decode()
HELLO = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hello"}]


def read(text):
    problems = []
    items = read_stream(io.StringIO(text, newline=None), "f", problems.append)
    sessions = [EvalRequest.from_json(body) for _, body in gather(items, problems.append)]
    return sessions, [str(problem) for problem in problems]


def one(record):
    (request,), problems = read(json.dumps(record))
    assert problems == []
    return Session(request)


def call(call_id, name="t", arguments="{}"):
    calls = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.rstrip().encode(),
        gzip.compress(CLEAN.encode()),
        json.dumps(LINES).encode(),
        json.dumps(LINES, indent=2, ensure_ascii=False).encode(),
        "".join(json.dumps(it, indent=1) for it in LINES).encode(),
        CLEAN.encode() + "\n".join(json.dumps(it, sort_keys=True) for it in LINES).encode(),
        json.dumps([as_request(LINES[:6]), as_request(LINES[6:])], indent=2).encode(),
    ],
    ids=len,
)
def test_every_way_of_saving_gives_the_same_sessions(tmp_path, content):
    (tmp_path / "data").write_bytes(content)
    assert list(read_sessions(tmp_path / "data")) == list(read_sessions(tmp_path)) == read(CLEAN)[0]


def test_a_session_may_be_spread_over_files_in_any_order(tmp_path):
    shuffled = random.Random(5).sample(LINES, len(LINES))
    for index, event in enumerate(shuffled):
        (tmp_path / f"{index}.jsonl").write_bytes(ndjson([event]))
    for ignored in ("LICENSE", "half.tmp", ".hidden.json"):
        (tmp_path / ignored).write_text("[not data]")
    assert sorted(read_sessions(tmp_path), key=lambda it: it.session_id) == read(CLEAN)[0]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("Exported events", "not a JSON object"),
        ('{"a": "cut', "cut short"),
        ('{"a": ', "not valid JSON"),
        ("{'a': 1}", "not valid JSON"),
        ("[1, 2]", "not an event"),
        ('{"a": 1}', "not an event"),
        (json.dumps({**LINES[0], "timestamp": "01/02/2026"}), "timestamp: expected an RFC 3339"),
        (json.dumps({**LINES[0], "session_id": ["x"]}), "session_id: expected"),
        (json.dumps({**LINES[0], "agent_id": "x" * 257}), "agent_id: over the limit"),
        ('{"type": "error", "session_id": "s"}', "agent_id: missing"),
        (json.dumps(LINES[0])[:-1] + ', "x": ' + "[" * 300 + "]" * 300 + "}", "nested deeper"),
        ("[" * 100_000, "nested deeper"),
        ('{"a": 1' + "0" * 5000 + "}", "digits"),
        ('{"schema_version": "1", "events": []}', "session_id: missing"),
        (json.dumps({"a": HELLO, "b": HELLO}), "'a' and 'b' are each a list of messages"),
        (json.dumps({"log": [*HELLO, 7]}), "log[2]: a value that is not a message"),
        (json.dumps([{"role": "Asistant"}]), "messages[0]: the role 'Asistant' is not understood"),
        (json.dumps(HELLO)[:-9], "cut short"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_line_is_named_and_costs_only_itself(bad, cause):
    first, rest = CLEAN.split("\n", 1)
    for text, number in ((f"{bad}\n{CLEAN}", 1), (f"{first}\n{bad}\n{rest}", 2), (CLEAN + bad, 13)):
        sessions, (problem,) = read(text)
        assert problem.startswith(f"f:{number}: ") and (cause in problem or number == 13)
        assert sessions == read(CLEAN)[0]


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


def test_unreadable_bytes(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'{"a": "caf\xe9"}\n' + CLEAN.encode())
    (tmp_path / "b.json.gz").write_bytes(gzip.compress(CLEAN.encode())[:-9])
    problems = []
    assert len(list(read_paths([tmp_path], problems.append))) == len(LINES)
    assert [problem.place[-9:] for problem in problems] == ["a.jsonl:1", "b.json.gz"]
    with pytest.raises(ValueError, match=r"a\.jsonl:1: not UTF-8"):
        list(read_sessions(tmp_path))


def test_known_types_and_roles_ignore_case():
    (request,), _ = read(ndjson([line("s", " Agent_End"), line("s", "MyType", 1)]).decode())
    assert [event.event_type for event in request.events] == ["agent_end", "MyType"]
    assert one([{"role": "Assistant ", "content": "hi"}]).final_answer == "hi"


def test_numbers_that_json_lacks_become_null():
    (request,), _ = read(json.dumps(line("s", "error"))[:-1] + ', "x": [NaN, -Infinity, 1e999]}')
    assert request.events[0].payload["x"] == [None] * 3


def test_an_export_keeps_its_header_ids_and_repeats():
    export = as_request(ended("s"))
    repeat = {"ts": export["started_at"], "event_type": "tool_use", "payload": {}}
    export |= {"agent_id": "named", "events": [{"id": 7, **repeat}, {"id": 9, **repeat}]}
    assert read(json.dumps(export) * 2)[0] == [EvalRequest.from_dict(export)]
    assert one({**export, "events": []}).request.to_dict() == {**export, "events": []}


def test_an_openai_transcript():
    messages = [
        {"role": "system", "content": "rules"},
        {"role": "user", "content": "book it"},
        call("1", "find", '{"q": 1}'),
        {"role": "tool", "tool_call_id": "1", "content": "Error: none"},
        call("1", "book", "{broken"),
        {"role": "tool", "tool_call_id": "1", "content": "Traceback (most recent call last):\n"},
        call("2", "book"),
        {"role": "tool", "tool_call_id": "2", "content": "No Error: fine"},
        {"role": "assistant", "content": "booked"},
    ]
    view = one({"id": 5, "traj": messages, "reward": 1, "metadata": {"a": 1}})
    assert (view.session_id, view.metadata) == ("5", {"reward": 1, "metadata": {"a": 1}})
    assert [(it.name, it.input, it.ok) for it in view.tool_calls] == [
        ("find", {"q": 1}, False),
        ("book", "{broken", False),
        ("book", {}, True),
    ]
    assert [it.text for it in view.conversation] == ["rules", "book it", "booked"]
    assert (view.duration_secs, view.outcome, view.ended) == (None, None, True)


def test_an_anthropic_transcript():
    uses = [{"type": "tool_use", "id": it, "name": "t", "input": {"n": it}} for it in "12"]
    results = [
        {"type": "tool_result", "tool_use_id": "2", "content": "denied", "is_error": True},
        {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "ok"}]},
    ]
    messages = [
        HELLO[0],
        {"role": "assistant", "content": uses, "usage": {"input_tokens": 3, "output_tokens": 4}},
        {"role": "user", "content": [*results, {"type": "text", "text": "and?"}]},
    ]
    view = one({"system": "rules", "messages": messages})
    assert [(it.output, it.error) for it in view.tool_calls] == [("ok", None), (None, "denied")]
    assert [it.text for it in view.conversation] == ["rules", "hi", "and?"]
    assert view.tokens == 7


def test_a_derived_id_follows_the_content():
    assert one(HELLO).session_id == one({"log": HELLO}).session_id
    assert read(ndjson(HELLO).decode())[0][0].session_id == one(HELLO).session_id
    assert len(read(json.dumps([{"m": HELLO, "trial": 0}, {"m": HELLO, "trial": 1}]))[0]) == 2
    assert len(read(json.dumps([HELLO, HELLO[:1]]))[0]) == 2


def test_a_transcript_grows_in_step_with_its_messages():
    assert len(json.dumps(one(HELLO * 400).request.to_dict())) < 400 * 800


def test_a_transcripts_own_times_are_used():
    timed = [{**it, "timestamp": f"2026-01-01T00:00:0{n * 5}Z"} for n, it in enumerate(HELLO)]
    assert one(timed).duration_secs == 5


def test_a_shared_id_continues_a_transcript_but_never_mixes_two():
    records = [{"id": "x", "m": it} for it in (HELLO, HELLO * 2, HELLO[::-1])]
    (request,), (problem,) = read(ndjson(records).decode())
    assert len(Session(request).conversation) == 4 and Session(request).duration_secs is None
    assert problem.startswith("f:3: the id 'x' already belongs to a different session")
