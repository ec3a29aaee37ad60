"""One call through http.client, on a socket that keeps the call's deadline.

A call holds its client's `turn`, except while it waits for the server. Otherwise each of its system
calls would hand the GIL to another call, and those switches cost a tenth of the dispatcher's rate.
"""

import http.client
import io
import selectors
import socket
import ssl
import threading
import time
import urllib.request
from collections.abc import Callable
from typing import Any

from .errors import ReplyTooLarge, TransportError
from .messages import Response

MAX_REPLY_BYTES = 4 * 1024 * 1024
_MAX_RECEIVED_BYTES = 2 * MAX_REPLY_BYTES  # Headers and chunk framing need room too.
# These take one system call, where the default selector takes four.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Unread(TransportError):
    """The server reset the connection, as it does when it closes with the request unread."""


def is_ready(link: socket.socket, event: int, secs: float) -> bool:
    with _Selector() as selector:
        selector.register(link, event)
        return bool(selector.select(secs))


def exchange(
    link: socket.socket, request: urllib.request.Request, deadline: float, turn: threading.Lock
) -> tuple[Response, bool]:
    """Returns the reply, and whether `link` can be reused. Raises TransportError or OSError."""
    connection = http.client.HTTPConnection("", 80)
    timed = connection.sock = _TimedSocket(link, deadline, turn)
    try:
        connection.request(request.get_method(), request.selector, request.data, request.headers)
        with connection.getresponse() as reply:
            while reply.status < 200:  # http.client passes over 100, but not 102 or 103.
                reply.headers = None  # type: ignore[assignment]
                reply.begin()
            if timed.has_ended:  # http.client takes that for the end of the headers.
                raise TransportError("the reply was cut short")
            response = Response(reply.status, _body(reply), reply.getheaders())
            return response, not (reply.will_close or timed.was_reset)
    except (ConnectionError, ssl.SSLEOFError) as error:
        if timed.received:
            raise TransportError("the reply was cut short") from None
        is_reset = timed.was_reset or not isinstance(error, http.client.RemoteDisconnected)
        kind = Unread if is_reset else TransportError
        raise kind("the connection closed with no reply") from None
    except (http.client.BadStatusLine, http.client.UnknownProtocol):
        raise TransportError("the reply is not HTTP; check the URL's scheme and port") from None
    except http.client.IncompleteRead:
        raise TransportError("the reply was cut short") from None
    except (http.client.HTTPException, ValueError) as error:
        raise TransportError(f"the call is not valid HTTP: {error}") from None


def _body(reply: http.client.HTTPResponse) -> bytes:
    if reply.length is None and not reply.chunked and "content-length" in reply.headers:
        raise TransportError("the reply's Content-Length is not a number")
    if (reply.length or 0) > MAX_REPLY_BYTES:
        raise _too_large()
    body = reply.read(MAX_REPLY_BYTES + 1)
    if len(body) > MAX_REPLY_BYTES:
        raise _too_large()
    if reply.length:
        raise TransportError("the reply was cut short")
    return body


def _too_large() -> ReplyTooLarge:
    return ReplyTooLarge(f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")


class _TimedSocket(io.RawIOBase):
    """What http.client uses of a socket. A plain one times each read, so a drip outlasts it."""

    def __init__(self, link: socket.socket, deadline: float, turn: threading.Lock) -> None:
        self.received = 0
        self.has_ended = self.was_reset = False
        self._link = link
        self._deadline = deadline
        self._turn = turn
        self._unsent: list[bytes] = []

    def sendall(self, data: bytes) -> None:
        self._unsent.append(data)

    def makefile(self, mode: str) -> io.BufferedReader:
        """The request is whole by now, so its head and its body go out in one write."""
        rest = memoryview(b"".join(self._unsent))
        try:
            while rest:
                rest = rest[self._when_ready(self._link.send, rest, selectors.EVENT_WRITE) :]
        except (ConnectionError, ssl.SSLError):  # An early reply may still be there to read.
            self.was_reset = True
        self._unsent.clear()
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self.received:
            self._wait(selectors.EVENT_READ)
        count = self._when_ready(self._link.recv_into, buffer, selectors.EVENT_READ)
        self.received += count
        self.has_ended = not count
        if self.received > _MAX_RECEIVED_BYTES:
            raise _too_large()
        return count

    def close(self) -> None:
        """The real socket outlives the call."""

    def _when_ready(self, move: Callable[[Any], int], data: Any, event: int) -> int:
        while time.monotonic() < self._deadline:
            try:
                return move(data)
            except BlockingIOError:
                self._wait(event)
            except ssl.SSLWantReadError:
                self._wait(selectors.EVENT_READ)
            except ssl.SSLWantWriteError:
                self._wait(selectors.EVENT_WRITE)
        raise TimeoutError("timed out")

    def _wait(self, event: int) -> None:
        self._turn.release()
        try:
            is_ready(self._link, event, self._deadline - time.monotonic())
        finally:
            self._turn.acquire()
