"""Reading text as `score` does."""

import io
import json

from evaluator.ingest import gather
from evaluator.ingest.records import read_body, read_stream
from evaluator.scoring import Session
from evaluator.wire import EvalRequest

from .data import ndjson, realistic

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


def body(data):
    problems = []
    return list(read_body(data, problems.append)), [str(it) for it in problems]
