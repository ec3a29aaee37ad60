import gzip
import json
import random

import pytest

from evaluator.ingest import event_lines, read_paths
from evaluator.ingest.records import read_body

from ..support.data import as_request, ndjson
from .test_files import CLEAN, HELLO, LINES, read
from .test_transcripts import CASES

RETRY = {"timestamp": "2026-05-01T12:00:00Z", "session_id": "s", "agent_id": "a", "type": "error"}


def body(data):
    problems = []
    return list(read_body(data, problems.append)), [str(it) for it in problems]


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
