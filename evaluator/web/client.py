"""A urllib client with one total deadline, a bounded reply and kept connections.

Its opener has one handler, so it follows no redirect, uses no proxy and opens no `file:` URL.
Any of those could hand the token to a stranger.
"""

import http.client
import io
import os
import socket
import ssl
import time
import urllib.request
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from .auth import authorization
from .errors import ReplyTooLarge, TransportError, Unreachable
from .messages import Response

MAX_REPLY_BYTES = 4 * 1024 * 1024


def check_url(url: str, name: str) -> str:
    """The base URL without its last slash. The message never shows it: it may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.username is not None or parts.query or parts.fragment:
            name += " cannot hold a user, a password or a query, and"
        elif (
            parts.scheme in ("http", "https")
            and (parts.hostname or "").encode("idna")
            and parts.port != 0
            and url.isascii()
            and url.isprintable()
            and " " not in url
        ):
            return url.rstrip("/")
    raise ValueError(f"{name} must be an http or https URL, such as http://127.0.0.1:8080")


class HttpClient:
    """Calls one base URL, from any number of threads. Raises TransportError."""

    def __init__(
        self, url: str, token: str | None = None, *, timeout: float, ca_file: str | None = None
    ) -> None:
        self.url = check_url(url, "the URL")
        self._timeout = timeout
        self._headers = {
            "User-Agent": "evaluator",
            "Content-Type": "application/json",
            **authorization(token),
        }
        parts = urlsplit(self.url)
        tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "https" else None
        self._handler = _KeepAlive(parts.netloc, tls)
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(self._handler)

    def request(self, method: str, path: str, body: bytes = b"") -> Response:
        request = urllib.request.Request(self.url + path, body or None, method=method)
        request.headers = self._headers
        response: Response = self._opener.open(request, timeout=self._timeout)
        return response

    def close(self) -> None:
        self._handler.close()


class _KeepAlive(urllib.request.BaseHandler):
    def __init__(self, host: str, tls: ssl.SSLContext | None) -> None:
        self._host = host
        self._tls = tls
        self._idle: dict[int, list[_Connection]] = {}  # By process: a fork must not share them.

    def http_open(self, request: urllib.request.Request) -> Response:
        timeout: Any = request.timeout
        deadline = time.monotonic() + timeout
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            with suppress(IndexError, _Stale):
                return idle.pop().exchange(request, deadline, idle)
            return _Connection(self._host, self._tls, deadline).exchange(request, deadline, idle)
        except TimeoutError:
            raise TransportError(f"no reply within {timeout:g} s") from None
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise TransportError(f"the connection failed: {_cause(error)}") from None

    https_open = http_open

    def close(self) -> None:
        for connection in self._idle.pop(os.getpid(), []):
            connection.stream.socket.close()


class _Stale(Exception):
    """The server had closed a kept connection."""


class _Connection(http.client.HTTPConnection):
    def __init__(self, host: str, tls: ssl.SSLContext | None, deadline: float) -> None:
        self.default_port = 443 if tls else 80
        super().__init__(host, timeout=_left(deadline))
        self._kept = False
        try:
            self.connect()
            if tls:
                self.sock.settimeout(_left(deadline))
                self.sock = tls.wrap_socket(self.sock, server_hostname=self.host)
        except OSError as error:
            self.close()
            raise Unreachable(f"cannot connect to {host}: {_cause(error)}") from None
        self.sock = self.stream = _Stream(self.sock)

    def exchange(
        self, request: urllib.request.Request, deadline: float, idle: list["_Connection"]
    ) -> Response:
        """Make the call, then join `idle` or close."""
        self.stream.deadline = deadline
        try:
            reply = self._send(request)
            with reply:
                body = reply.read(MAX_REPLY_BYTES + 1)
            if len(body) > MAX_REPLY_BYTES:
                raise ReplyTooLarge(f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
            if reply.length:
                raise http.client.IncompleteRead(body, reply.length)
        except BaseException:
            self.stream.socket.close()
            raise
        self._kept = not reply.will_close and not self.stream.broken
        if self._kept:
            idle.append(self)
        else:
            self.stream.socket.close()
        return Response(reply.status, body, reply.getheaders())

    def _send(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        self.request(request.get_method(), request.selector, request.data, request.headers)
        try:
            reply = self.getresponse()
        except (ConnectionError, ssl.SSLEOFError):
            if self._kept:
                raise _Stale from None
            raise
        if self._kept and reply.status == 408:  # Some servers say so as they close an idle one.
            raise _Stale
        return reply


class _Stream(io.RawIOBase):
    """Stands in for a socket, and counts every read and write against one deadline.

    Closing it, as http.client does with each reply, leaves the socket open.
    """

    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self.deadline = 0.0
        self.broken = False

    def sendall(self, data: bytes) -> None:
        unsent = memoryview(data)
        try:
            while unsent and not self.broken:
                self.socket.settimeout(_left(self.deadline))
                unsent = unsent[self.socket.send(unsent) :]
        except (ConnectionError, ssl.SSLError):
            self.broken = True  # The server may have answered early, so its reply is still read.

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.socket.settimeout(_left(self.deadline))
        return self.socket.recv_into(buffer)

    def close(self) -> None:
        pass

    def __del__(self) -> None:
        self.socket.close()


def _left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    return left


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message})"
    return getattr(error, "strerror", None) or f"{type(error).__name__}: {str(error)[:200]}"
