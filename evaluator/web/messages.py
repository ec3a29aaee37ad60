"""Requests and responses, apart from any server."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

Header = tuple[str, str]

# A client that is still sending sees an early reply as a reset, unless its body is read.
DRAIN_BYTES = 64 * 1024 * 1024

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class Request(Protocol):
    """What an edge gives the core. Under WSGI the coroutines block instead of suspending."""

    method: str
    path: str
    peer: str

    def header(self, name: str) -> str:
        """The header as Latin-1 text, or "" if it is absent. `name` is in lower case."""

    async def body(self, limit: int) -> bytes:
        """The whole body, or HttpError if it is broken or over `limit`."""

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run a plain or async function without blocking other requests."""


@dataclass(slots=True)
class Response:
    status: int
    body: bytes
    headers: list[Header]

    def header(self, name: str) -> str:
        for key, value in self.headers:
            if key.lower() == name:
                return value
        return ""


class HttpError(Exception):
    def __init__(self, status: int, message: str, *headers: Header) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers

    def response(self) -> Response:
        return json_response({"error": str(self)}, self.status, self.headers)


def json_response(value: Any, status: int = 200, headers: Iterable[Header] = ()) -> Response:
    return Response(
        status, _encode(value).encode(), [("Content-Type", "application/json"), *headers]
    )


def declared_length(request: Request) -> int | None:
    text = request.header("content-length").strip()
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 100):
        raise HttpError(400, "Content-Length is not a number")
    return int(text)


def too_large(limit: int) -> HttpError:
    return HttpError(413, f"the body is over the limit of {limit:,} bytes")
