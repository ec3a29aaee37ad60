"""One black-box suite, under every server, with plain and with async handlers."""

import http.client
import json
import socket
import threading
import time
from contextlib import closing
from urllib.parse import quote

import pytest

from .support.apps import TOKEN
from .support.data import as_request, ended
from .support.processes import SERVERS, hosted

LIMIT = 26_214_400
AUTH = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(
    scope="module",
    params=[(name, app) for name in SERVERS for app in ("plain", "asynchronous")],
    ids="-".join,
)
def server(request):
    name, app = request.param
    with hosted(name, f"tests.support.apps:{app}") as process:
        process.name = name
        yield process


def call(server, method, path, body=None, headers=AUTH):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        content = reply.read()
    return reply.status, content and json.loads(content), reply.headers


def session(session_id="s"):
    return json.dumps(as_request(ended(session_id))).encode()


def raw(server, head, body=b"", hang_up=False):
    with socket.create_connection(("127.0.0.1", server.port), 20) as connection:
        start = f"POST /evaluate HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n"
        connection.sendall(f"{start}{head}\r\n".encode("latin-1") + body)
        if hang_up:
            connection.shutdown(socket.SHUT_WR)
        return int(connection.recv(12)[9:] or 0)


def test_health_is_open(server):
    assert call(server, "GET", "/health", headers={})[:2] == (200, {"status": "ok"})


def test_head_has_no_body(server):
    with socket.create_connection(("127.0.0.1", server.port), 20) as connection:
        connection.sendall(b"HEAD /health HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
        reply = b"".join(iter(lambda: connection.recv(4096), b""))
    assert b" 200 " in reply and reply.endswith(b"\r\n\r\n")


def test_config(server):
    assert call(server, "GET", "/config")[:2] == (200, {"inactivity_timeout_secs": 60})


@pytest.mark.parametrize(
    ("session_id", "reply"),
    [
        ("s", {"status": "done", "scores": {"events": 2.0}}),
        ("dict", {"status": "done", "scores": {"k": 1.0}}),
        ("pending", {"status": "pending", "job_id": "a/b%2F ?é", "next_poll_secs": 30}),
        ("error", {"status": "error", "error": "cannot"}),
    ],
)
def test_replies(server, session_id, reply):
    status, document, headers = call(server, "POST", "/evaluate", session(session_id))
    assert (status, document, headers["X-Evaluator-Version"]) == (200, reply, "3")


def test_a_job_id_is_decoded_exactly_once(server):
    path = "/evaluate/" + quote("a/b%2F ?é", safe="")
    assert call(server, "GET", path)[1] == {"status": "done", "summary": "a/b%2F ?é"}
    assert call(server, "GET", "/evaluate/missing")[0] == 404


@pytest.mark.parametrize("value", [None, "Bearer wrong", f"Basic {TOKEN}", "Bearer caf\xe9"])
def test_auth_comes_before_parsing(server, value):
    headers = {"Authorization": value} if value else {}
    for method, path in (("POST", "/evaluate"), ("GET", "/config"), ("GET", "/evaluate/j")):
        status, document, sent = call(server, method, path, b"{" * (method == "POST"), headers)
        assert (status, list(document), sent["WWW-Authenticate"]) == (401, ["error"], "Bearer")


def test_the_scheme_ignores_case(server):
    assert call(server, "GET", "/config", headers={"Authorization": f"bEARER {TOKEN}"})[0] == 200


def test_the_size_limit_is_exact_and_reaches_a_client_that_is_still_sending(server):
    body = session().ljust(LIMIT)
    assert call(server, "POST", "/evaluate", body)[0] == 200
    assert call(server, "POST", "/evaluate", body + b" ")[0] == 413
    assert call(server, "POST", "/evaluate", body, {"Connection": "close"})[0] == 401


def test_chunked_bodies(server):
    body = session()
    status = raw(
        server, "Transfer-Encoding: chunked\r\n", b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    )
    assert status == (411 if server.name == "wsgiref" else 200)
    if server.name != "wsgiref":
        assert call(server, "POST", "/evaluate", iter([b" " * 2**20] * 26))[0] == 413
        assert raw(server, "Transfer-Encoding: chunked\r\n", b"zz\r\n\r\n") == 400


@pytest.mark.parametrize("length", ["-1", "1_0", "\xb2"])
def test_a_bad_length(server, length):
    assert raw(server, f"Content-Length: {length}\r\n") == 400


def test_no_length(server):
    assert raw(server, "") == 411


def test_a_short_body_is_never_scored(server):
    # Some servers drop the connection without asking the application.
    assert raw(server, "Content-Length: 9999\r\n", session(), hang_up=True) in (400, 0)


def test_a_bad_document(server):
    document = as_request(ended("s"))
    document["events"][1]["ts"] = "private"
    status, reply, _ = call(server, "POST", "/evaluate", json.dumps(document))
    assert status == 422 and "events[1].ts" in reply["error"] and "private" not in reply["error"]
    assert call(server, "POST", "/evaluate", b"[" * 10**5)[0] == 422


@pytest.mark.parametrize("session_id", ["raise", "nonsense"])
def test_a_handler_fault_goes_only_to_the_log(server, session_id):
    status, reply, _ = call(server, "POST", "/evaluate", session(session_id))
    assert status == 500 and "private" not in reply["error"]
    assert "Traceback" in server.log and TOKEN not in server.log


def test_unknown_routes(server):
    assert call(server, "GET", "/nowhere")[0] == 404
    status, _, headers = call(server, "GET", "/evaluate")
    assert (status, headers["Allow"]) == (405, "POST")


def test_under_asgi_a_plain_handler_leaves_the_loop_free():
    with hosted("uvicorn", "tests.support.apps:plain", "--root-path", "/behind") as server:
        slow = threading.Thread(target=call, args=(server, "POST", "/evaluate", session("slow")))
        slow.start()
        time.sleep(0.1)
        assert call(server, "POST", "/evaluate", session())[0] == 200
        assert slow.is_alive()
        slow.join()


def test_async_handlers_work_after_a_preloading_fork():
    with hosted("gunicorn", "tests.support.apps:asynchronous", "--preload", "-w2") as server:
        assert {call(server, "POST", "/evaluate", session())[0] for _ in range(6)} == {200}
