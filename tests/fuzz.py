"""Fuzz one parser with atheris: python -m tests.fuzz TARGET [SECONDS]

Each target may refuse its input in the one documented way. Anything else is a finding.
"""

import io
import json
import sys
import tempfile
import urllib.request
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["evaluator"]):
    from evaluator.analysis.label_files import read_labels
    from evaluator.dispatch.policy import classify
    from evaluator.ingest import gather
    from evaluator.ingest.otlp import read_document, read_protobuf
    from evaluator.ingest.records import read_body, read_stream
    from evaluator.scoring import RULES, Session, Unscored
    from evaluator.scoring.transcript import transcript_entries
    from evaluator.scoring.verdict import read_verdict
    from evaluator.server.application import Operator
    from evaluator.server.pages.steps import steps_of
    from evaluator.server.pages.timeline import Timeline
    from evaluator.settings import Settings
    from evaluator.store import open_store
    from evaluator.times import format_time, parse_time, to_micros
    from evaluator.trace.messages import read_content, read_message, usage_of
    from evaluator.web.errors import TransportError
    from evaluator.web.exchange import exchange
    from evaluator.web.local import LocalClient
    from evaluator.web.messages import Response
    from evaluator.wire import EvalRequest, WireError

from .ingest.test_records import OTLP_DOCUMENT, OTLP_PROTOBUF
from .ingest.test_transcripts import CASES
from .support.data import as_request, ndjson, put, realistic
from .support.operator import finish
from .support.processes import EXAMPLES
from .support.spans import READER_LOG, reraise
from .trace.test_messages import CALLS, FAILURES

READER_LOG.addFilter(reraise)
LINES = realistic("s", 6, words=["a"])
FOLDER = tempfile.TemporaryDirectory()
DB = open_store(Path(FOLDER.name, "fuzz.db"))
SERVER = LocalClient(Operator(DB, Settings(admin_key="key")), "key")
PATHS = (
    "/",
    "/evaluations",
    "/usage",
    "/session",
    "/v1/events",
    "/v1/sessions",
    "/v1/evaluations",
    "/v1/evaluations/aggregate",
)
JSON_VALUES = (
    None,
    True,
    0,
    -1.5,
    10**30,
    "",
    "\0\ud800",
    "assistant",
    "tool",
    [],
    [None],
    [{}],
    {},
    {"type": "tool_use"},
)


def text(data):
    return data.decode(errors="surrogateescape")


def request(data):
    with suppress(WireError):
        parsed = EvalRequest.from_json(data)
        json.dumps(parsed.to_dict())
        for rule in RULES.values():
            rule(Session(parsed))


def reply(data):
    outcome = classify(Response(200, data, []))
    json.dumps(getattr(outcome, "scores", None), allow_nan=False)
    (getattr(outcome, "error", None) or getattr(outcome, "summary", None) or "").encode()
    classify(Response(503, data, [("Retry-After", data.decode("latin-1"))]))


class Recording(io.BytesIO):
    recv_into = io.BytesIO.readinto
    sendall, gettimeout, settimeout = map(staticmethod, (len, float, float))


def http(data):
    call = urllib.request.Request("http://host/", headers={"Host": "host"})
    with suppress(TransportError):
        assert len(exchange(Recording(data), call, float("inf"))[0].body) <= len(data)


def timestamp(data):
    try:
        moment = parse_time(text(data))
    except ValueError:
        return
    assert parse_time(format_time(to_micros(moment))) == moment


def readers(data):
    list(read_body(data, str))
    for _, body in gather(read_stream(io.StringIO(text(data)), "f", str), str):
        session = Session(EvalRequest.from_json(body))
        json.dumps(session.request.to_dict(), allow_nan=False)
        for use in (*RULES.values(), transcript_entries, lambda it: (it.metadata, it.tokens)):
            use(session)
        if steps := steps_of(session):
            Timeline(session, steps, str, "a").markup()


def messages(data):
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return
    usage_of(value)
    for turn in (*read_message(value), *read_message(value, "tool"), read_content(value, "user")):
        assert turn.role in ("system", "user", "assistant", "tool")
        assert isinstance(turn.text, str) and isinstance(turn.thinking, str)
    readers(b"[%s]" % data)


def otlp(data):
    spans = []
    with suppress(ValueError):
        spans += read_protobuf(data, "f", str)
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(data), dict):
            spans += read_document(document, "f", str)
    json.dumps([astuple(span) for span in spans], allow_nan=False)


def labels(data):
    with suppress(ValueError):
        read_labels(text(data), "f")


def filters(data):
    for path in PATHS:
        assert SERVER.request("GET", f"{path}?{data.decode('latin-1')}").status < 500


def verdict(data):
    with suppress(Unscored):
        assert 0 <= read_verdict(text(data), '{"score": 1}').value <= 1


def mutate(data, size, seed):
    """Half the time, swap one value of a JSON document, which flipped bytes rarely manage."""
    with suppress(ValueError, RecursionError, IndexError):
        document = json.loads(data)
        places, containers = [], [document]
        for container in (it for it in containers if isinstance(it, (dict, list))):
            keys = list(container) if isinstance(container, dict) else range(len(container))
            places += [(container, key) for key in keys]
            containers += [container[key] for key in keys]
        if seed % 2 and places:
            container, key = places[seed // 2 % len(places)]
            container[key] = JSON_VALUES[seed // 997 % len(JSON_VALUES)]
            return json.dumps(document).encode()[:size]
    return atheris.Mutate(data, size)


TARGETS = {
    "request": (request, [json.dumps(as_request(LINES)).encode()]),
    "reply": (
        reply,
        [
            b'{"status":"done","scores":{"k":1},"reasoning":{"k":"r"},"summary":"s"}',
            b'{"status":"pending","job_id":"j","next_poll_secs":1}',
            b'{"status":"error","error":"e"}',
            b"Sun, 06 Nov 1994 08:49:37 GMT",
        ],
    ),
    "http": (
        http,
        [
            b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}",
            b"HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
        ],
    ),
    "timestamp": (timestamp, [b"2026-05-01T12:00:00.123456Z", b"0001-01-01 12:00:60,1+02:30"]),
    "events": (readers, [ndjson(LINES), json.dumps(LINES, indent=1).encode()]),
    "exports": (readers, [json.dumps(as_request(LINES)).encode()]),
    "chats": (readers, (EXAMPLES / "chats.jsonl").read_bytes().splitlines()),
    "cases": (readers, [path.read_bytes() for path in sorted(CASES.iterdir())]),
    "messages": (messages, [json.dumps(it).encode() for it in CALLS + FAILURES]),
    "otlp": (otlp, [OTLP_PROTOBUF, json.dumps(OTLP_DOCUMENT).encode()]),
    "labels": (labels, [b'T\nsession_id;label\n"a";1\n', b'{"id": "a", "label": true}']),
    "filters": (
        filters,
        [
            b"score_filters=quality:0..1&limit=5&cursor=1_1&status=done",
            b"ts_from=2026-01-01&ts_to=2030-01-01T00:00:00Z",
            b"since=7d&agent=a&key=quality&min=0&max=1",
            b"id=s&page=1&event=2",
            b"from=2026-01-01&to=2030-01-01&split=env&page=1",
        ],
    ),
    "verdict": (verdict, [b'<think>{"score": 1}</think>```json\n{"reason": "r", "score": 0.5}```']),
}

if __name__ == "__main__":
    put(DB, LINES)
    finish(DB)
    target, seeds = TARGETS[sys.argv[1]]
    corpus = Path(FOLDER.name, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    flags = [f"-max_total_time={(sys.argv[2:] or [120])[0]}", "-timeout=10", "-max_len=4096"]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], target, custom_mutator=mutate)
    atheris.Fuzz()
