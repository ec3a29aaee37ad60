"""A urllib client with one total deadline, a bounded reply and kept connections.

Its opener has one handler, so it follows no redirect, uses no proxy and opens no `file:` URL.
Any of those could hand the token to a stranger.
"""

import os
import selectors
import socket
import ssl
import threading
import time
import urllib.request
import weakref
from collections import defaultdict
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

from .auth import authorization
from .errors import TransportError, Unreachable
from .exchange import Unread, exchange, is_ready
from .messages import Response

# OpenSSL's codes for a certificate that no known CA signed, and for one that breaks RFC 5280.
_UNKNOWN_ISSUER = (2, 18, 19, 20, 21)
_NOT_STRICT = range(78, 95)


def check_url(url: str, name: str, keep_query: bool = False) -> str:
    """The base URL without its last slash. The message never shows it: it may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.username is not None or parts.fragment or (parts.query and not keep_query):
            last = "a fragment" if keep_query else "a query"
            name += f" cannot hold a user, a password or {last}, and"
        elif (
            parts.scheme in ("http", "https")
            and (parts.hostname or "").encode("idna")
            and parts.port != 0
            and url.isascii()
            and url.isprintable()
            and " " not in url
        ):
            base = url.removesuffix("#").partition("?")[0].rstrip("/")
            return f"{base}?{parts.query}" if parts.query else base
    raise ValueError(f"{name} must be an http or https URL, such as http://127.0.0.1:8080")


class HttpClient:
    """Calls one base URL, from any number of threads. Raises TransportError.

    With `keep_query` the URL may have a query, which goes with each request. `url` leaves it out.
    """

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        timeout: float,
        ca_file: str | None = None,
        keep_query: bool = False,
    ) -> None:
        self.url, _, self._query = check_url(url, "the URL", keep_query).partition("?")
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
        self._opener.add_handler(_KeepAlive(parts, tls, ca_file))

    def request(self, method: str, path: str, body: bytes = b"") -> Response:
        if self._query:
            path += ("&" if "?" in path else "?") + self._query
        request = urllib.request.Request(
            self.url + path, body or None, origin_req_host="", method=method
        )
        request.headers = self._headers
        response: Response = self._opener.open(request, timeout=self._timeout)
        return response


class _KeepAlive(urllib.request.BaseHandler):
    def __init__(self, url: SplitResult, tls: ssl.SSLContext | None, ca_file: str | None) -> None:
        self._url = url
        self._tls = tls
        self._ca_file = ca_file
        # A fork must not share connections, so they are kept by process id.
        self._connections: dict[int, _Connections] = defaultdict(_Connections)
        weakref.finalize(self, _close_all, self._connections)

    def http_open(self, request: urllib.request.Request) -> Response:
        timeout: Any = request.timeout
        deadline = time.monotonic() + timeout
        connections, kept = self._connections[os.getpid()], None
        try:
            # The server may close one just as the request leaves, and some say 408 as they do.
            with connections.turn, suppress(Unread):
                if kept := connections.take_open():
                    response = connections.call(kept, request, deadline)
                    if response.status != 408:
                        return response
            link = self._connect(deadline, was_sent=bool(kept))
            with connections.turn:
                return connections.call(link, request, deadline)
        except TimeoutError:
            raise TransportError(f"no reply within {timeout:g} s") from None
        except OSError as error:
            raise TransportError(f"the connection failed: {self._cause(error)}") from None

    https_open = http_open

    def _connect(self, deadline: float, was_sent: bool) -> socket.socket:
        host, port = self._url.hostname or "", self._url.port or (443 if self._tls else 80)
        try:
            link = socket.create_connection((host, port), max(deadline - time.monotonic(), 0.001))
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            if self._tls:
                link.settimeout(max(deadline - time.monotonic(), 0.001))
                link = self._tls.wrap_socket(link, server_hostname=host)
            link.setblocking(False)
            return link
        except OSError as error:
            cause = f"cannot connect to {self._url.netloc}: {self._cause(error)}"
            if was_sent:  # The call may be what killed the server, so it has to count.
                raise TransportError(f"the connection closed with no reply; {cause}") from None
            raise Unreachable(cause) from None

    def _cause(self, error: OSError) -> str:
        if not isinstance(error, ssl.SSLCertVerificationError):
            return error.strerror or str(error)
        cause = f"its certificate is not trusted ({error.verify_message})"
        if error.verify_code in _NOT_STRICT:
            return (
                f"{cause}; Python 3.13 and later require the extensions of RFC 5280, so make the"
                " certificate again (a CA with openssl -addext keyUsage=critical,keyCertSign)"
            )
        if error.verify_code not in _UNKNOWN_ISSUER:
            return cause
        if self._ca_file:
            return f"{cause}; no CA in {self._ca_file} signed it"
        return f"{cause}; a private CA needs its file"


class _Connections:
    """One process's idle connections. Its methods are called with `turn` held."""

    def __init__(self) -> None:
        self.idle: list[socket.socket] = []
        self.turn = threading.Lock()

    def take_open(self) -> socket.socket | None:
        """A connection that has anything to read was closed by the server."""
        while self.idle:
            if not is_ready(link := self.idle.pop(), selectors.EVENT_READ, 0):
                return link
            link.close()
        return None

    def call(
        self, link: socket.socket, request: urllib.request.Request, deadline: float
    ) -> Response:
        is_reusable = False
        try:
            response, is_reusable = exchange(link, request, deadline, self.turn)
            return response
        finally:
            if is_reusable:
                self.idle.append(link)
            else:
                link.close()


def _close_all(by_process: dict[int, _Connections]) -> None:
    for connections in by_process.values():
        for link in connections.idle:
            link.close()
