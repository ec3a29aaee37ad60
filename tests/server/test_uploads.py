import gzip
import http.client
import json
from contextlib import closing

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from evaluator.ingest import read_sessions
from evaluator.wire import EvalRequest

from ..support import spans
from ..support.data import as_request, ended, line, ndjson
from ..support.processes import SHARED, hosted, serving
from ..support.truth import assert_matches

PROTOBUF, JSON = "application/x-protobuf", "application/json"
CAPTURES = """double-nested google-adk-default langgraph-openinference langgraph-openllmetry
openai-agents openai-sdk pydantic-ai strands vercel-ai vercel-ai-6"""


def call(server, path, body=None, kind=JSON, **headers):
    headers = {"Authorization": "Bearer key", "Content-Type": kind, **headers}
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.getheader("Content-Type"), reply.read()


def exported(server):
    rows = json.loads(call(server, "/v1/sessions")[2])["sessions"]
    paths = (f"/v1/sessions/{row['session_id']}/export" for row in rows)
    return [EvalRequest.from_json(call(server, path)[2]) for path in paths]


def kinds(server, session_id):
    request = EvalRequest.from_json(call(server, f"/v1/sessions/{session_id}/export")[2])
    return [event.event_type for event in request.events]


@pytest.fixture(scope="module", params=["serve", "waitress", "gunicorn"])
def server(request, tmp_path_factory):
    env = {"EVALUATOR_ADMIN_KEY": "key", "EVALUATOR_DB": tmp_path_factory.mktemp("db") / "a.db"}
    is_ours = request.param == "serve"
    with (
        serving(env=env)
        if is_ours
        else hosted(request.param, "evaluator.server:app", env=env) as it
    ):
        yield it


def test_protobuf_in_gzipped_chunks(server):
    body = gzip.compress(spans.protobuf(spans.turn("chunks")))
    pieces = (body[at : at + 100] for at in range(0, len(body), 100))
    reply = call(server, "/v1/traces", pieces, PROTOBUF, **{"Content-Encoding": "gzip"})
    assert reply == (200, PROTOBUF, b"") and kinds(server, "chunks").count("tool_use") == 1


def test_a_bad_span_costs_only_itself(server):
    sent = spans.turn("partial")
    sent[2].span_id = ""
    status, _, body = call(server, "/v1/traces", spans.protobuf(sent), PROTOBUF)
    assert status == 200
    assert ExportTraceServiceResponse.FromString(body).partial_success.rejected_spans == 1
    assert kinds(server, "partial").count("model_response") == 2


def test_a_bad_body_is_refused_in_its_own_encoding(server):
    status, kind, body = call(server, "/v1/traces", b"\x0a\xff", PROTOBUF)
    assert (status, kind) == (400, PROTOBUF) and Status.FromString(body).message
    for bad in (b"{", b"[]", b'{"resourceSpans": 7}'):
        status, kind, body = call(server, "/v1/traces", bad, f"{JSON}; charset=utf-8")
        assert (status, kind) == (400, JSON) and json.loads(body)["message"]
    assert call(server, "/v1/traces", b"{}", "text/plain")[0] == 415
    assert call(server, "/v1/traces", b"{}", Authorization="")[0] == 401


@pytest.mark.parametrize("path", ["/v1/logs", "/v1/metrics", "/opentelemetry.proto.Trace/Export"])
def test_other_signals_name_the_setting_that_bridges(server, path):
    status, _, body = call(server, path, b"{}")
    assert status == 404 and b"OTEL_" in body


def test_transcripts_and_exports_can_be_posted(server):
    chat = {"id": "chat", "messages": [{"role": "user", "content": "hi"}]}
    for record in (chat, as_request(ended("export"))):
        assert (
            json.loads(call(server, "/v1/events", json.dumps(record, indent=1))[2])["skipped"] == 0
        )
    assert "model_request" in kinds(server, "chat") and len(kinds(server, "export")) == 2


def test_retries_within_one_second_all_count_but_a_resent_body_adds_none(server):
    for _ in range(2):
        call(server, "/v1/events", ndjson([line("retries", "error", message="timeout")] * 9))
    assert kinds(server, "retries") == ["error"] * 9


@pytest.mark.shared
@pytest.mark.parametrize("name", CAPTURES.split())
def test_real_captures_equal_their_truth_as_files_and_over_http(name, location, cli):
    folder = SHARED / "otlp" / name
    truth = json.loads(folder.with_suffix(".truth.json").read_bytes())
    assert_matches(list(read_sessions(folder)), truth)
    with serving(env={"EVALUATOR_ADMIN_KEY": "key", "EVALUATOR_DB": location}) as server:
        for path in sorted(folder.iterdir()):
            kind = JSON if path.suffix == ".json" else PROTOBUF
            assert call(server, "/v1/traces", path.read_bytes(), kind)[0] == 200
            exported(server)  # A reader between batches must not change the end result.
        assert_matches(exported(server), truth)

    calls = [one for session in truth["sessions"] for one in session["tool_calls"]]
    said = cli("ingest", folder, "--db", location, "--org", "files").err
    assert said == cli("score", folder).err and f" {len(calls)} tool calls" in said
    ids = [session["session_id"] for session in truth["sessions"]]
    lines = cli("export", *ids, "--db", location, "--org", "files").out.splitlines()
    assert_matches(map(EvalRequest.from_json, lines), truth)
