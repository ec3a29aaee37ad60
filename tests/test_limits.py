"""Input far past each stated limit, under a cap on memory and processor time."""

import gzip
import json
import sys

import pytest

from evaluator.web.client import HttpClient

from .support.data import as_request, ended, line, ndjson
from .support.processes import SERVERS, free_port, listening, run

MIB = 2**20
CAPPED = ("bash", "-c", 'ulimit -d 700000 -t 30 && exec "$@"', "capped", sys.executable)
EVENT = json.dumps(line("odd", "error"))[:-1].encode()


def inflating(start, filler, mebibytes):
    return gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * mebibytes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (inflating(EVENT + b', "x": "', b"x", 1000), "over the limit"),
        (inflating(b"", b"x", 1000), "not a JSON object"),
        (inflating(b"", b"[", 100), "nested deeper"),
        (inflating(b"", b'{"a":', 100), "nested deeper"),
        (inflating(EVENT + b', "x": ', b"9", 30), "digits"),
        (inflating(b"", b"{x\n", 1), "counted but not listed"),
        (inflating(b"", b" \n", 300), ""),
    ],
    ids=["record", "line", "lists", "objects", "number", "bad lines", "blank lines"],
)
def test_files(tmp_path, content, cause):
    (tmp_path / "a.gz").write_bytes(content + gzip.compress(b"\n" + ndjson(ended("kept"))))
    done = run(*CAPPED, "-m", "evaluator", "score", tmp_path / "a.gz", check=False)
    assert done.returncode == bool(cause) and cause in done.stderr and "kept" in done.stdout


def test_the_operators_server(tmp_path):
    port = free_port()
    command = [*CAPPED, "-m", "evaluator", "serve", "--port", port]
    with listening(command, port, {"EVALUATOR_ADMIN_KEY": "key"}, tmp_path) as server:
        request = HttpClient(server.url, "key", timeout=60).request
        assert request("POST", "/v1/events", inflating(b"", b"x", 10_000)).status == 413
        assert request("POST", "/v1/events", b"\n" * 30 * MIB).status == 413
        assert request("POST", "/sign-in", b"x" * MIB).status == 413
        for body, skipped in ((b"{\n" * 500_000, 500_000), (b'{"a":' * 3 * MIB, 1)):
            assert json.loads(request("POST", "/v1/events", body).body)["skipped"] == skipped
        names = ",".join(map(str, range(200)))
        widest = "&".join(f"{it}={names}" for it in ("session_id", "agent_id", "environment"))
        for route in (
            "events?event_type=" + names,
            "sessions?",
            "evaluations?",
            "evaluations/aggregate?",
        ):
            assert request("GET", f"/v1/{route}&{widest}").status == 200
        for query in (
            f"session_id={names},more",
            "score_filters=" + "k:0..1," * 5000,
            "a=1&" * 5000,
        ):
            assert request("GET", f"/v1/sessions?{query}").status == 400


def test_the_evaluator():
    port = free_port()
    with listening([*CAPPED, *SERVERS["wsgiref"]("evaluator:app", port)], port) as server:
        request = HttpClient(server.url, timeout=60).request
        assert request("POST", "/evaluate", b" " * 200 * MIB).status == 413
        assert request("POST", "/evaluate", b"[" * 25 * MIB).status == 422
        calls = [line("s", "tool_use", tool_name=f"t{n}") for n in range(25_000)]
        strays = [line("s", "tool_result", tool_name="other")] * 25_000
        assert request("POST", "/evaluate", ndjson([as_request(calls + strays)])).status == 200
