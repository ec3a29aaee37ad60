"""The WSGI edge."""

from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import suppress
from functools import cache
from http import HTTPStatus
from typing import Any, TypeVar

from ..threads import contained, resolve
from .messages import DRAIN_BYTES, Header, HttpError, Response, declared_length, too_large

Environ = dict[str, Any]
StartResponse = Callable[[str, list[Header]], object]
Application = Callable[[Environ, StartResponse], Iterable[bytes]]
T = TypeVar("T")

_STATUS_LINES = {status.value: f"{status.value} {status.phrase}" for status in HTTPStatus}


@cache
def environ_key(header: str) -> str:
    key = header.upper().replace("-", "_")
    return key if key in ("CONTENT_LENGTH", "CONTENT_TYPE") else f"HTTP_{key}"


class WsgiRequest:
    def __init__(self, environ: Environ) -> None:
        self.environ = environ
        self.method: str = environ["REQUEST_METHOD"]
        self.path = _utf8(environ.get("PATH_INFO", ""))
        self.peer: str = environ.get("REMOTE_ADDR", "")
        self._unread = self.method not in ("GET", "HEAD")

    @property
    def query(self) -> str:
        return _utf8(self.environ.get("QUERY_STRING", ""))

    def header(self, name: str) -> str:
        return self.environ.get(environ_key(name)) or ""

    def read(self, limit: int) -> bytes:
        length = declared_length(self)
        if length is None and not self.environ.get("wsgi.input_terminated"):
            raise HttpError(411, "send a Content-Length")
        if length is not None and length > limit:
            raise too_large(limit)
        try:
            body: bytes = self.environ["wsgi.input"].read(limit + 1 if length is None else length)
        except Exception:  # Each server has its own exceptions for broken framing.
            self._unread = False
            raise HttpError(400, "the body could not be read") from None
        if len(body) > limit:
            raise too_large(limit)
        self._unread = False
        if length is not None and len(body) < length:
            raise HttpError(400, "the body is shorter than its Content-Length")
        return body

    async def body(self, limit: int) -> bytes:
        return self.read(limit)

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return resolve(function(*arguments))
        except BaseException as error:
            raise contained(error)  # noqa: B904 (the error may be its own cause)

    def send(self, response: Response, start_response: StartResponse) -> Iterable[bytes]:
        length = ("Content-Length", str(len(response.body)))
        start_response(_STATUS_LINES[response.status], [*response.headers, length])
        body = b"" if self.method == "HEAD" else response.body
        return self._send_then_drain(body) if self._unread else [body]

    def _send_then_drain(self, body: bytes) -> Iterator[bytes]:
        yield body
        with suppress(Exception):
            unframed = DRAIN_BYTES if self.environ.get("wsgi.input_terminated") else 0
            left = min(declared_length(self) or unframed, DRAIN_BYTES)
            while left > 0 and (chunk := self.environ["wsgi.input"].read(min(left, 65536))):
                left -= len(chunk)


def complete(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, with no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("the core suspended under WSGI")


def _utf8(latin1: str) -> str:
    return latin1 if latin1.isascii() else latin1.encode("latin-1").decode(errors="replace")
