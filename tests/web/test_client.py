import socket
import ssl
import threading
import time
from email.utils import formatdate

import pytest
import trustme

from evaluator.web.client import HttpClient
from evaluator.web.errors import ReplyTooLarge, TransportError, Unreachable, retry_after
from evaluator.web.messages import Response

from ..support.processes import free_port, run
from ..support.stubs import Stub

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def post(url, timeout=5, **options):
    return HttpClient(url, "token", timeout=timeout, **options).request("POST", "/x", b"{}")


def drip(data, pause=0.001):
    for index in range(len(data)):
        time.sleep(pause)
        yield data[index : index + 1]


@pytest.mark.parametrize(
    "reply",
    [
        OK + b"content-length: 5\r\n\r\nhello",
        b"HTTP/1.0 200\n\nhello",
        b"HTTP/1.1 100 Continue\r\n\r\n" + OK + b"Content-Length: 5\r\n\r\nhello",
        b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK + b"Content-Length: 5\r\n\r\nhello",
        CHUNKED + b"2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: 1\r\n\r\n",
    ],
)
def test_every_framing_whole_or_a_byte_at_a_time(reply):
    with Stub([reply, lambda _: drip(reply)]) as stub:
        assert [post(stub.url).body for _ in range(2)] == [b"hello"] * 2


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        b"SSH-2.0\r\n\r\n",
        OK,
        OK + b"Content-Length: 99\r\n\r\n{}",
        OK + b"Content-Length: -1\r\n\r\n",
        OK + b"X: " + b"y" * 70_000,
        CHUNKED + b"2\r\n{}\r\n",
        CHUNKED + b"zz\r\n",
    ],
    ids=len,
)
def test_a_broken_reply_is_never_a_success(reply):
    with Stub(reply) as stub, pytest.raises(TransportError):
        post(stub.url)
    assert len(stub.calls) == 1


@pytest.mark.parametrize(
    "reply",
    [
        OK + b"Content-Length: 9999999\r\n\r\n",
        CHUNKED + b"fffffff\r\n" + b"x" * 5_000_000,
        OK + b"\r\n" + b"x" * 5_000_000,
    ],
    ids=len,
)
def test_replies_are_bounded(reply):
    with Stub(reply) as stub, pytest.raises(ReplyTooLarge):
        post(stub.url)


def test_the_deadline_covers_a_slow_drip():
    with (
        Stub(lambda _: drip(OK + b"\r\n" + b"x" * 999, 0.01)) as stub,
        pytest.raises(TransportError, match="within"),
    ):
        post(stub.url, timeout=0.4)


def test_no_redirect_or_proxy_gets_the_token(monkeypatch):
    with Stub() as other, Stub((307, {}, {"Location": other.url})) as stub:
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.setenv("no_proxy", "")
        assert post(stub.url).status == 307
    assert other.calls == []


@pytest.mark.parametrize(
    "url", ["file:///x", "localhost:80", "http://", "http://u:pw@h", "http://h:x", "http://h/\r\n"]
)
def test_only_plain_http_urls_are_taken(url):
    with pytest.raises(ValueError, match="http or https") as raised:
        HttpClient(url, timeout=1)
    assert "pw" not in str(raised.value)


def test_a_connection_is_kept_and_a_stale_one_replaced():
    with Stub() as stub:
        client = HttpClient(stub.url, timeout=5)
        for step in range(3):
            assert client.request("POST", "/x", b"{}").status == 200
            if step == 1:
                stub.hang_up()
    first, second, third = (call.port for call in stub.calls)
    assert first == second != third


def test_a_call_that_was_read_and_then_dropped_is_not_sent_again():
    with Stub([{}, b"", {}]) as stub:
        client = HttpClient(stub.url, timeout=5)
        client.request("POST", "/x", b"{}")
        with pytest.raises(TransportError, match="no reply"):
            client.request("POST", "/x", b"{}")
    assert len(stub.calls) == 2


def test_a_server_that_stopped_while_idle_is_unreachable():
    with Stub() as stub:
        client = HttpClient(stub.url, timeout=5)
        client.request("POST", "/x", b"{}")
    with pytest.raises(Unreachable):
        client.request("POST", "/x", b"{}")


@pytest.mark.parametrize("survives", [True, False])
def test_a_call_that_a_kept_connection_left_unread(survives):
    def answer():
        link = listener.accept()[0]
        link.recv(9999)
        link.sendall(OK + b"Content-Length: 0\r\n\r\n")
        return link

    def serve():
        with answer() as link:
            link.recv(1, socket.MSG_PEEK)
            if not survives:
                listener.close()
        if survives:
            answer().close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        client = HttpClient(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=5)
        client.request("POST", "/x", b"{}")
        if survives:
            assert client.request("POST", "/x", b"{}").status == 200
        else:
            with pytest.raises(TransportError, match="refused") as raised:
                client.request("POST", "/x", b"{}")
            assert not isinstance(raised.value, Unreachable)


def test_an_early_reply_is_read_after_the_send_fails():
    def refuse():
        with listener.accept()[0] as link:
            link.recv(99)
            link.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, daemon=True).start()
        client = HttpClient(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=5)
        assert client.request("POST", "/x", bytes(30_000_000)).status == 413


def test_a_base_urls_query_goes_with_each_request_if_it_is_kept():
    with Stub() as stub:
        with pytest.raises(ValueError, match="query"):
            HttpClient(f"{stub.url}/v1/?api-version=1", timeout=5)
        client = HttpClient(f"{stub.url}/v1/?api-version=1", timeout=5, keep_query=True)
        client.request("GET", "/x")
        client.request("GET", "/x?a=b")
    assert [it.path for it in stub.calls] == ["/v1/x?api-version=1", "/v1/x?a=b&api-version=1"]


def test_a_refused_connection_is_unreachable():
    with pytest.raises(Unreachable, match="refused"):
        post(f"http://127.0.0.1:{free_port()}")


def test_tls_is_verified_and_a_private_ca_can_be_trusted(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name in ("127.0.0.1", "other.example"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name).configure_cert(context)
        with Stub(tls=context) as stub:
            with pytest.raises(Unreachable, match="not trusted"):
                post(stub.url, ca_file=None if name == "127.0.0.1" else tmp_path / "ca.pem")
            if name == "127.0.0.1":
                assert post(stub.url, ca_file=tmp_path / "ca.pem").status == 200


def test_a_ca_without_key_usage_is_named_as_the_cause_and_the_advice_works(tmp_path, monkeypatch):
    def strict(cafile, default=ssl.create_default_context):  # As from Python 3.13.
        context = default(cafile=cafile)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def call(ca_options):
        new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        for command in (
            f"{new} -subj /CN=ca -keyout ca.key -out ca.pem {ca_options}",
            f"{new} -subj /CN=host -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key"
            " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ):
            run(*command.split(), cwd=tmp_path)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "host.pem", tmp_path / "host.key")
        with Stub(tls=context) as stub:
            return post(stub.url, ca_file=tmp_path / "ca.pem")

    if not ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT:
        monkeypatch.setattr(ssl, "create_default_context", strict)
    with pytest.raises(Unreachable, match="key usage") as raised:
        call("")
    assert "needs its file" not in str(raised.value)
    assert call("-addext " + str(raised.value).split("-addext ")[1].rstrip(")")).status == 200


def test_retry_after():
    def read(value):
        return retry_after(Response(429, b"", [("Retry-After", value)]))

    assert (read("120"), read("soon"), read("-1"), read("")) == (120, 0, 0, 0)
    assert 590 < read(formatdate(time.time() + 600, usegmt=True)) <= 600
