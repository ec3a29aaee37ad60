"""One HTTP/1.1 connection, whose every read and write counts against the call's deadline.

http.client times each read on its own, so a slow drip outlasts it, and it parses headers as
e-mail, which costs more than all the rest of a call.
"""

import re
import socket
import ssl
import time
from contextlib import suppress

from .errors import ReplyTooLarge, TransportError
from .messages import Response

MAX_REPLY_BYTES = 4 * 1024 * 1024
_MAX_HEAD_BYTES = 64 * 1024
_TIMEOUT_SLACK_SECS = 0.01
_STATUS = re.compile(r"HTTP/1\.([01]) ([1-9]\d\d)\b", re.ASCII).match
_HEAD_END = re.compile(rb"\n\r?\n")
_LINE_END = re.compile(rb"\n")
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,15})\s*(?:;|$)").match


class Stale(Exception):
    """The server had closed a kept connection, so the call never reached it."""


class Connection:
    def __init__(self, host: str, port: int, tls: ssl.SSLContext | None, deadline: float) -> None:
        self.reusable = False
        self._deadline = deadline
        self._received = bytearray()
        self._socket = socket.create_connection(
            (host, port), max(deadline - time.monotonic(), 0.001)
        )
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if tls:
            self._limit_wait()
            self._socket = tls.wrap_socket(self._socket, server_hostname=host)

    def close(self) -> None:
        if hasattr(self, "_socket"):
            self._socket.close()

    __del__ = close

    def exchange(self, request: bytes, deadline: float) -> Response:
        """Raises Stale, TransportError or OSError."""
        self._deadline, was_kept, self.reusable = deadline, self.reusable, False
        unsent = memoryview(request)
        with suppress(ConnectionError, ssl.SSLError):  # An early reply may still be there to read.
            while unsent:
                self._limit_wait()
                unsent = unsent[self._socket.send(unsent) :]
        with suppress(ConnectionError, ssl.SSLEOFError):
            self._receive()
        if not self._received:
            raise Stale if was_kept else TransportError("the connection closed with no reply")
        response, stays_open = self._head()
        while response.status < 200:
            response, stays_open = self._head()
        if was_kept and response.status == 408:  # Some servers say so as they close an idle one.
            raise Stale
        response.body, framed = self._body(response)
        self.reusable = stays_open and framed and not unsent and not self._received
        return response

    def _head(self) -> tuple[Response, bool]:
        first, *lines = self._until(_HEAD_END).decode("latin-1").split("\n")
        status = _STATUS(first)
        if status is None:
            raise TransportError("the reply is not HTTP; check the URL's scheme and port")
        fields = [line.partition(":") for line in lines]
        response = Response(int(status[2]), b"", [(name, it.strip()) for name, _, it in fields])
        return response, status[1] == "1" and "close" not in response.header("connection").lower()

    def _body(self, response: Response) -> tuple[bytes, bool]:
        """Also returns whether the body ended by its own framing, and not with the connection."""
        if response.status in (204, 304):
            return b"", True
        if "chunked" in response.header("transfer-encoding").lower():
            return self._chunks(), True
        if length := response.header("content-length"):
            if not (length.isascii() and length.isdigit() and len(length) < 19):
                raise TransportError("the reply's Content-Length is not a number")
            return self._take(_bounded(int(length))), True
        while self._receive():
            _bounded(len(self._received))
        return self._take(_bounded(len(self._received))), False

    def _chunks(self) -> bytes:
        body = bytearray()
        while header := _CHUNK_SIZE(self._until(_LINE_END)):
            size = int(header[1], 16)
            _bounded(len(body) + size)
            body += self._take(size)
            if size == 0:
                while self._until(_LINE_END).strip():  # Trailers.
                    pass
                return bytes(body)
            if self._until(_LINE_END).strip():
                break
        raise TransportError("the reply's chunks are malformed")

    def _until(self, end: re.Pattern[bytes]) -> bytes:
        while not (found := end.search(self._received, 0, _MAX_HEAD_BYTES)):
            if len(self._received) >= _MAX_HEAD_BYTES:
                raise TransportError("the reply's headers are too long")
            self._need_more()
        start, stop = found.span()
        return self._take(stop)[:start]

    def _take(self, count: int) -> bytes:
        while len(self._received) < count:
            self._need_more()
        taken = bytes(self._received[:count])
        del self._received[:count]
        return taken

    def _need_more(self) -> None:
        if not self._receive():
            raise TransportError("the reply was cut short")

    def _receive(self) -> bool:
        self._limit_wait()
        data = self._socket.recv(65536)
        self._received += data
        return bool(data)

    def _limit_wait(self) -> None:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError("timed out")
        # Setting it is a system call, which hands the GIL to another thread.
        if abs((self._socket.gettimeout() or 0) - left) > _TIMEOUT_SLACK_SECS:
            self._socket.settimeout(left)


def _bounded(size: int) -> int:
    if size > MAX_REPLY_BYTES:
        raise ReplyTooLarge(f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
    return size
