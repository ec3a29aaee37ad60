import ssl
import time
from email.utils import formatdate

import pytest
import trustme

from evaluator.web.client import HttpClient
from evaluator.web.errors import ReplyTooLarge, TransportError, Unreachable, retry_after
from evaluator.web.messages import Response

from .support.processes import free_port
from .support.stubs import Stub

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
        CHUNKED + b"fffffff\r\n",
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


def test_retry_after():
    def read(value):
        return retry_after(Response(429, b"", [("Retry-After", value)]))

    assert (read("120"), read("soon"), read("-1"), read("")) == (120, 0, 0, 0)
    assert 590 < read(formatdate(time.time() + 600, usegmt=True)) <= 600
