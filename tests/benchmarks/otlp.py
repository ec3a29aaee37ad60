"""Spans over HTTP until they can be queried: beside Arize Phoenix, and as one trace grows."""

import itertools
import json
import sqlite3
import sys
from contextlib import closing
from hashlib import shake_128
from urllib.request import Request, urlopen

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ..support.processes import (
    EVALUATOR,
    ROOT,
    SHARED,
    free_port,
    listening,
    run,
    serving,
    wait_for,
)
from .harness import Row, medians, rate, seconds, span

SPANS = 5_000
BATCH = 512  # The most that OpenTelemetry's SDKs send at once by default.
PHOENIX = (
    *(sys.executable, "-m", "uv", "run", "--isolated", "--no-project", "--compile-bytecode"),
    *("--with", "arize-phoenix==20.24.*", "--with", "opentelemetry-sdk<1.44"),
    *("python", ROOT / "tests" / "benchmarks" / "peers" / "on_phoenix.py"),
)


def spans_of(request):
    scopes = [scope for resource in request.resource_spans for scope in resource.scope_spans]
    return [it for scope in scopes for it in scope.spans]


def captured(copy):
    """The captures in protobuf, which is all that Phoenix takes, with ids of this copy's own."""
    for path in sorted(SHARED.glob("otlp/*/*.pb")):
        suffix = f"-{path.parent.name}-{copy}"
        truth = json.loads(path.parent.with_suffix(".truth.json").read_text())
        request = ExportTraceServiceRequest.FromString(path.read_bytes())
        for it in spans_of(request):
            for field in ("trace_id", "span_id", "parent_span_id"):
                old = getattr(it, field)
                setattr(it, field, shake_128(old + suffix.encode()).digest(len(old)))
            for pair, session in itertools.product(it.attributes, truth["sessions"]):
                name, value = session["session_id"], pair.value
                if name and (name == value.string_value or f'"{name}"' in value.string_value):
                    value.string_value = value.string_value.replace(name, name + suffix)
        yield request


def batches(requests):
    """Protobuf bodies that are joined make one request with all of their spans."""
    body, count = b"", 0
    for request in requests:
        if count + len(spans_of(request)) > BATCH:
            yield body
            body, count = b"", 0
        body, count = body + request.SerializeToString(), count + len(spans_of(request))
    yield body


def long_trace(size):
    """An agent's model and tool calls in turn, 100 to a body, and then the root."""

    def describe(number):
        if number == size:
            return {"operation.name": "invoke_agent", "agent.name": "long"}
        call_id, arguments = f"call_{(number + 1) // 2}", {"page": (number + 1) // 2}
        if number % 2:
            call = {"type": "tool_call", "id": call_id, "name": "read", "arguments": arguments}
            return {
                "operation.name": "chat",
                "response.id": f"reply_{number}",
                "output.messages": json.dumps([{"role": "assistant", "parts": [call]}]),
            }
        return {
            "operation.name": "execute_tool",
            "tool.name": "read",
            "tool.call.id": call_id,
            "tool.call.arguments": json.dumps(arguments),
            "tool.call.result": f"Line {number} of the report. " * 20,
        }

    start = 1_780_000_000 * 10**9
    for first in range(1, size, 100):
        request = ExportTraceServiceRequest()
        spans = request.resource_spans.add().scope_spans.add().spans
        for number in range(first, first + 100):
            it = spans.add(trace_id=b"t" * 16, span_id=number.to_bytes(8, "big"), name="step")
            it.parent_span_id = size.to_bytes(8, "big") if number < size else b""
            it.start_time_unix_nano = start + number % size * 10**7
            it.end_time_unix_nano = start + number * 10**7 + 10**6
            for key, text in describe(number).items():
                it.attributes.add(key=f"gen_ai.{key}").value.string_value = text
        yield request.SerializeToString()


def call(server, path, body=None):
    headers = {"Authorization": "Bearer key", "Content-Type": "application/x-protobuf"}
    with urlopen(Request(server.url + path, body, headers), timeout=600) as reply:
        return reply.read()


def until_stored(server, bodies, is_stored):
    def send():
        for body in bodies:
            call(server, "/v1/traces", body)
        wait_for(is_stored, timeout=900, interval=0.05)

    return seconds(send)


def count(path, table):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def mib(path):
    with closing(sqlite3.connect(path)) as db:
        (pages,), (size,) = (db.execute(f"PRAGMA page_{it}").fetchone() for it in ("count", "size"))
    return pages * size / 2**20


def listed_events(server):
    total, cursor = 0, ""
    while cursor is not None:
        page = json.loads(call(server, "/v1/sessions?limit=200" + (cursor and f"&cursor={cursor}")))
        total += sum(session["event_count"] for session in page["sessions"])
        cursor = page["next_cursor"]
    return total


class Load:
    """Bodies, and the number of events that `ingest` finds in them as files."""

    def __init__(self, folder, bodies):
        self.bodies, self.db = list(bodies), folder / "served.db"
        folder.mkdir()
        files = [folder / f"{number:04}.otlp.pb" for number in range(len(self.bodies))]
        for path, body in zip(files, self.bodies, strict=True):
            path.write_bytes(body)
        run(*EVALUATOR, "ingest", *files, "--db", folder / "files.db")
        self.events = count(folder / "files.db", "events")
        assert self.events

    def serve(self):
        """The seconds until a new server lists all of the events."""
        for path in self.db.parent.glob(f"{self.db.name}*"):
            path.unlink()
        with serving("--db", self.db, env={"EVALUATOR_ADMIN_KEY": "key"}) as server:
            return until_stored(server, self.bodies, lambda: listed_events(server) == self.events)


def measure(folder):
    copies = SPANS // sum(len(spans_of(request)) for request in captured(0)) + 1
    requests = [request for copy in range(copies) for request in captured(copy)]
    spans = sum(len(spans_of(request)) for request in requests)
    real = Load(folder / "real", batches(requests))
    (took,) = medians(real.serve)

    # Phoenix has one turn, since that takes about a minute.
    port, its_db = free_port(), folder / "phoenix.db"
    with listening([*PHOENIX, port, folder], port, cwd=folder) as phoenix:
        its = until_stored(phoenix, real.bodies, lambda: count(its_db, "spans") == spans)
    beside = f"Phoenix {rate(spans / its)}"
    yield Row(f"{spans:,} real spans, until queried", rate(spans / took), beside, its / took, 40)
    size, its_size = mib(real.db), mib(its_db)
    yield Row("Their database", f"{size:.1f} MiB", f"Phoenix {its_size:.1f} MiB", size / its_size)

    long, short = medians(*(Load(folder / str(it), long_trace(it)).serve for it in (10_000, 1_000)))
    beside = f"1,000 spans {span(short)}"
    yield Row("One trace of 10,000 spans, in batches", span(long), beside, long / short, at_most=12)
