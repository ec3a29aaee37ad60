"""A urllib client with one total deadline, a bounded reply and kept connections.

Its opener has one handler, so it follows no redirect, uses no proxy and opens no `file:` URL.
Any of those could hand the token to a stranger.
"""

import os
import ssl
import time
import urllib.request
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

from .auth import authorization
from .connection import Connection, Stale
from .errors import TransportError, Unreachable
from .messages import Response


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
        parts = urlsplit(self.url)
        self._headers = {
            "Host": parts.netloc,
            "Accept-Encoding": "identity",
            "User-Agent": "evaluator",
            "Content-Type": "application/json",
            **authorization(token),
        }
        tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "https" else None
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(_KeepAlive(parts, tls))

    def request(self, method: str, path: str, body: bytes = b"") -> Response:
        request = urllib.request.Request(
            self.url + path, body or None, origin_req_host="", method=method
        )
        request.headers = self._headers
        response: Response = self._opener.open(request, timeout=self._timeout)
        return response


class _KeepAlive(urllib.request.BaseHandler):
    def __init__(self, url: SplitResult, tls: ssl.SSLContext | None) -> None:
        self._url = url
        self._tls = tls
        self._idle: dict[int, list[Connection]] = {}  # By process: a fork must not share them.

    def http_open(self, request: urllib.request.Request) -> Response:
        timeout: Any = request.timeout
        deadline = time.monotonic() + timeout
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            with suppress(IndexError, Stale):
                return _exchange(idle.pop(), request, deadline, idle)
            return _exchange(self._connect(deadline), request, deadline, idle)
        except TimeoutError:
            raise TransportError(f"no reply within {timeout:g} s") from None
        except OSError as error:
            raise TransportError(f"the connection failed: {_cause(error)}") from None

    https_open = http_open

    def _connect(self, deadline: float) -> Connection:
        port = self._url.port or (443 if self._tls else 80)
        try:
            return Connection(self._url.hostname or "", port, self._tls, deadline)
        except OSError as error:
            raise Unreachable(f"cannot connect to {self._url.netloc}: {_cause(error)}") from None


def _exchange(
    connection: Connection, request: urllib.request.Request, deadline: float, idle: list[Connection]
) -> Response:
    body: Any = request.data or b""
    headers = "".join([f"{name}: {value}\r\n" for name, value in request.headers.items()])
    if body:
        headers += f"Content-Length: {len(body)}\r\n"
    head = f"{request.get_method()} {request.selector} HTTP/1.1\r\n{headers}\r\n"
    try:
        return connection.exchange(head.encode("latin-1") + body, deadline)
    finally:
        if connection.reusable:
            idle.append(connection)
        else:
            connection.close()


def _cause(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}); a private CA needs its file"
        )
    return error.strerror or str(error)
