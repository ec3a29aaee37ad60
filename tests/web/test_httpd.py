import json
import resource
import socket
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest

from evaluator.web import httpd, visit
from evaluator.web.client import HttpClient
from evaluator.web.messages import HttpError, Response
from evaluator.web.wsgi import WsgiRequest

from ..support.data import ended, ndjson
from ..support.processes import serving, wait_for

POST = b"POST /v1/events HTTP/1.1\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
KEY = b"Authorization: Bearer key\r\n"
LARGE = bytes(range(256)) * 40_000
released = threading.Event()


def echo(environ, start_response):
    request = WsgiRequest(environ)
    if request.path == "/hang":
        released.wait(30)
    try:
        body = request.read(200_000) if request.method == "POST" else b""
        response = Response(200, LARGE if request.path == "/large" else body, [])
    except HttpError as error:
        response = error.response()
    return request.send(response, start_response)


@contextmanager
def connections(port):
    def send(data):
        link = stack.enter_context(socket.create_connection(("127.0.0.1", port), 10))
        link.sendall(data)
        return link

    with ExitStack() as stack:
        yield send


@pytest.fixture
def send():
    server = httpd.Server("127.0.0.1", 0, echo)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with connections(server.server_port) as send:
        yield send
    server.shutdown()
    server.server_close()


def reply(link):
    with link.makefile("rb") as stream:
        head, _, body = stream.read().partition(b"\r\n\r\n")
    return int(head[9:12]), body


@pytest.mark.parametrize("descriptors", [128, 4096])
@pytest.mark.parametrize(
    "start",
    [
        b"",
        b"GET /health HTTP/1.1\r\nX: ",
        POST + b"Content-Length: 9999\r\n\r\n",
        b"POST /sign-in HTTP/1.1\r\nContent-Length: 9999\r\n\r\n",
        POST + KEY + b"Content-Length: 9999999\r\n\r\n" + b" " * 70_000,
    ],
    ids=["idle", "head", "refused body", "form", "upload"],
)
def test_serve_answers_beside_a_thousand_slow_clients(tmp_path, start, descriptors):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    limited = ("bash", "-c", f'ulimit -Sn {descriptors} && exec "$@"', "limited", sys.executable)
    program, env = (*limited, "-m", "evaluator"), {"EVALUATOR_ADMIN_KEY": "key"}
    with (
        serving(env=env, cwd=tmp_path, program=program) as server,
        connections(server.port) as send,
    ):
        slow = [send(start) for _ in range(1000)]
        request = HttpClient(server.url, "key", timeout=10).request
        for number in range(2):
            assert request("GET", "/health").status == 200
            assert request("POST", "/v1/events", ndjson(ended(f"s{number}"))).status == 200
            for link in slow if start else []:
                with suppress(OSError):
                    link.send(b" ")
        assert len(json.loads(request("GET", "/v1/sessions").body)["sessions"]) == 2
        assert "Traceback" not in server.log and "failed" not in server.log


def test_slow_readers_hold_no_worker_and_still_get_everything(send):
    slow = [send(b"GET /large HTTP/1.1\r\n\r\n") for _ in range(34)]
    assert reply(send(b"GET / HTTP/1.1\r\n\r\n")) == (200, b"")
    assert reply(slow[0]) == (200, LARGE)


def test_health_does_not_queue_behind_busy_workers(send):
    released.clear()
    for _ in range(40):
        send(b"GET /hang HTTP/1.1\r\n\r\n")
    assert reply(send(b"GET /health HTTP/1.1\r\n\r\n"))[0] == 200
    released.set()


@pytest.mark.parametrize("start", [b"GET /", POST + b"Content-Length: 9999\r\n\r\n"])
def test_a_trickle_does_not_put_off_the_deadline(send, monkeypatch, start):
    monkeypatch.setattr(visit, "PATIENCE_SECS", 0.2)
    link = send(start)
    with pytest.raises(ConnectionError):
        for _ in range(300):
            link.send(b"x")
            time.sleep(0.01)


def test_spooled_bodies_are_bounded(send, monkeypatch):
    monkeypatch.setattr(httpd, "MAX_SPOOLED_BYTES", 1000)
    assert send(POST + b"Content-Length: 9999\r\n\r\n" + b"x" * 2000).recv(1) == b""


def test_with_no_room_on_disk_a_reply_is_sent_and_an_upload_put_off(send, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    assert reply(send(b"GET /large HTTP/1.1\r\n\r\n")) == (200, LARGE)
    assert reply(send(POST + b"Content-Length: 99999\r\n\r\n" + b"x" * 99_999))[0] == 503


def test_continue_is_sent_only_for_a_body_that_is_wanted(send):
    link = send(POST + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
    assert link.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
    link.sendall(b"hi")
    assert reply(link) == (200, b"hi")
    assert reply(send(POST + b"Expect: 100-continue\r\nContent-Length: 999999\r\n\r\n"))[0] == 413


def test_chunks_a_byte_at_a_time(send):
    link = send(b"")
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    for byte in CHUNKED + b"2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\n":
        link.send(bytes([byte]))
        time.sleep(0.001)
    assert reply(link) == (200, b"hello")


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (CHUNKED + b"zz\r\n", 400),
        (CHUNKED + b"1\r\nxx\r\n0\r\n\r\n", 400),
        (CHUNKED + b"5\r\nx", 400),
        (CHUNKED + b"ffffff\r\n" + b"x" * 300_000, 413),
        (POST + b"Content-Length: 5\r\n\r\nx", 400),
        (POST + b"Content-Length: -1\r\n\r\n", 400),
        (POST + b"X: " + b"x" * 70_000, 431),
        (b"\x16\x03\x01\x02\x00", 400),
    ],
    ids=range(8),
)
def test_a_broken_request_is_refused(send, sent, status):
    link = send(sent)
    link.shutdown(socket.SHUT_WR)
    assert reply(link)[0] == status


def test_grpc_is_advised_against_once(tmp_path):
    with serving(cwd=tmp_path) as server, connections(server.port) as send:
        for _ in range(2):
            assert reply(send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))[0] == 505
        wait_for(lambda: "gRPC" in server.log)
        assert server.log.count("needs OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf") == 1
