import gzip
import json
import random

import pytest

from evaluator.ingest import read_paths

from ..support.data import as_request, ndjson
from ..support.reading import CLEAN, HELLO, LINES, body, read
from .test_transcripts import CASES


@pytest.mark.parametrize(
    "content",
    [
        b"role,content\nuser,hi\nassistant,hello\n",
        b"[INFO] started\n" * 3000,
        b"One line of prose.",
        random.Random(1).randbytes(50_000),
        (CASES / "atif.json").read_bytes(),
        b'{"timestamp": 1, "type": "click", "sessionId": "s"}\n' * 3,
        b'{"id": "s", "events": [{"author": "user"}]}',
    ],
    ids=len,
)
def test_an_unsupported_file_gets_one_problem(tmp_path, content):
    (tmp_path / "data").write_bytes(content)
    problems = []
    assert list(read_paths([tmp_path / "data"], problems.append)) == []
    (problem,) = problems
    assert problem.cause.startswith("not a supported form") and "Gemini" in problem.cause
    assert "missing" not in problem.cause


def test_a_file_of_one_broken_record_says_what_broke():
    assert read(json.dumps(HELLO)[:-1])[1] == ["f:1: not valid JSON: it is cut short"]


def test_bad_lines_before_the_first_good_one_are_all_accounted_for():
    sessions, problems = read("noise\n" * 1003 + CLEAN)
    assert len(sessions) == 2 and problems[999] == "f:1000: not a JSON object"
    assert problems[1000:] == ["f: 3 more records before the first good one are skipped"]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_body_may_hold_transcripts_and_exports(indent):
    records = [{"id": "t", "messages": HELLO}, as_request(LINES[:6]), LINES[6]]
    for text in ("\n".join(json.dumps(it, indent=indent) for it in records), json.dumps(records)):
        items, problems = body(text.encode())
        assert [it.session_id for it in items] == ["t", "a", LINES[6]["session_id"]]
        assert problems == []


def test_each_line_of_a_body_stands_alone():
    items, problems = body(b'{"a": \n\xff\nnoise\n ' + ndjson(LINES))
    assert len(items) == len(LINES)
    assert [problem[:7] for problem in problems] == ["line 1:", "line 2:", "line 3:"]


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


TIMES = b"".join(tag + (10**18).to_bytes(8, "little") for tag in (b"\x39", b"\x41"))
ATTRIBUTE = field(9, field(1, b"k") + field(2, field(5, field(1, field(1, b"v")))))
SPAN = field(1, b"t" * 16) + field(2, b"s" * 8) + field(5, b"binary") + TIMES + ATTRIBUTE
OTLP_PROTOBUF = field(1, field(2, field(2, SPAN)))
JSON_SPAN = {
    "traceId": "a" * 32,
    "spanId": "b" * 16,
    "name": "text",
    "status": {"code": 2},
    "startTimeUnixNano": 10**18,
    "endTimeUnixNano": str(10**18),
    "events": [{"name": "e"}],
    "attributes": [{"key": "k", "value": {"arrayValue": {"values": [{"intValue": "1"}]}}}],
}
OTLP_DOCUMENT = {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": [JSON_SPAN]}]}]}


def test_otlp_files_in_a_folder(tmp_path):
    (tmp_path / "1.pb").write_bytes(OTLP_PROTOBUF)
    (tmp_path / "2.binpb.gz").write_bytes(gzip.compress(OTLP_PROTOBUF))
    (tmp_path / "3.json").write_text("\n" + json.dumps(OTLP_DOCUMENT))
    (tmp_path / "4.pb").write_bytes(OTLP_PROTOBUF[:-3])
    problems = []
    names = [span.name for span in read_paths([tmp_path], problems.append)]
    assert names == ["binary", "binary", "text"]
    assert [problem.place[-4:] for problem in problems] == ["4.pb"]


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
