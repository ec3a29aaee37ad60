"""One connection to the server, from its request's first byte to its reply's last.

A body is received only if the application asks for it. Its first read ends the call, and the call
is made again once the body is whole, so an application must read before it changes anything.
"""

import logging
import re
import socket
import time
from collections.abc import Generator, Iterator
from enum import Enum, auto
from functools import cache
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from .head import BodyWanted, Head
from .messages import DRAIN_BYTES, HttpError
from .wsgi import Application

log = logging.getLogger(__name__)

# A client has this long, and gains a second for each KiB that it moves, but never has longer.
PATIENCE_SECS = 60.0
_LEAST_BYTES_A_SECOND = 1024
_PIECE = _MAX_HEAD_BYTES = 64 * 1024
_HEAD_END = re.compile(rb"\A[^A-Z]|\n\r?\n")  # What starts with no method, as TLS does, ends there.
_LINE_END = re.compile(rb"\n")
_CHUNK_HEADER = re.compile(rb"([0-9a-fA-F]{1,8})(?:;.*)?\r?\n").fullmatch
_IS_PROBE = re.compile(rb"(?:GET|HEAD) (?:/v1)?/health ").match


class Need(Enum):
    READ = auto()
    WRITE = auto()
    WORKER = auto()
    PROBE_WORKER = auto()
    NOTHING = auto()


class Visit:
    def __init__(self, link: socket.socket, address: Any, application: Application) -> None:
        link.setblocking(False)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.link = link
        self.deadline = time.monotonic() + PATIENCE_SECS
        self.is_wanted = False  # This is set if the application waits for its body, or has replied.
        self.spooled = 0
        self.steps = self._run(address, application)
        self._received = bytearray()

    def close(self) -> None:
        self.steps.close()
        self.link.close()

    def _run(self, address: Any, application: Application) -> Generator[Need, None, None]:
        try:
            text = yield from self._until(_HEAD_END)
        except HttpError:
            yield from self._send([b"HTTP/1.1 431 Too Large\r\nContent-Length: 0\r\n\r\n"])
        else:
            if text.startswith(b"PRI * HTTP/2"):
                _advise_against_grpc()
            yield Need.PROBE_WORKER if _IS_PROBE(text) else Need.WORKER
            head = Head(text, address)
            reply = (yield from self._call(application, head)) if head.is_valid else []
            reply.insert(0, head.wfile.getvalue())
            yield from self._send(reply)
            if head.is_valid and head.command == "GET":
                return
        # Closing with anything unread would reset the connection, and could lose the reply.
        self.is_wanted, self.spooled = False, 0
        self.link.shutdown(socket.SHUT_WR)
        drained = 0
        while drained < DRAIN_BYTES:
            drained += len(self._received)
            self._received.clear()
            yield from self._receive()

    def _call(self, application: Application, head: Head) -> Generator[Need, None, list[bytes]]:
        environ = head.get_environ()
        is_chunked = head.headers.get("Transfer-Encoding", "").lower() == "chunked"
        if is_chunked:
            environ["wsgi.input_terminated"], environ["CONTENT_LENGTH"] = True, ""
        try:
            return list(application({**environ, "wsgi.input": head}, head.start_response))
        except BodyWanted as wanted:
            (size,) = wanted.args
        self.is_wanted, self.deadline = True, time.monotonic() + PATIENCE_SECS
        if head.expects_continue:
            self.link.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        with SpooledTemporaryFile(_PIECE) as body:
            try:
                yield from self._copy_chunks(size, body) if is_chunked else self._copy(size, body)
            except ConnectionError:
                refusal = HttpError(400, "the body was cut short")
            except OSError as error:
                refusal = HttpError(503, f"the body cannot be held: {error}", ("Retry-After", "5"))
            except HttpError as error:
                refusal = error
            else:
                body.seek(0)
                yield Need.WORKER
                return list(application({**environ, "wsgi.input": body}, head.start_response))
        response = refusal.response()
        length = ("Content-Length", str(len(response.body)))
        head.start_response(str(response.status), [*response.headers, length])
        return [response.body]

    def _copy_chunks(self, most: int, body: IO[bytes]) -> Iterator[Need]:
        """Node's exporter always sends chunks, and the standard library does not decode them."""
        while header := _CHUNK_HEADER((yield from self._until(_LINE_END))):
            size = int(header[1], 16)
            yield from self._copy(min(size, most - self.spooled), body)
            if not size or self.spooled == most:
                return
            if (yield from self._until(_LINE_END)).strip():
                break
        raise HttpError(400, "the body's chunks are malformed")

    def _copy(self, count: int, body: IO[bytes]) -> Iterator[Need]:
        while count:
            if not self._received:
                yield from self._receive()
            copied = body.write(self._take(count))
            count, self.spooled = count - copied, self.spooled + copied

    def _until(self, end: re.Pattern[bytes]) -> Generator[Need, None, bytes]:
        searched = 0
        while not (found := end.search(self._received, searched)):
            if len(self._received) >= _MAX_HEAD_BYTES:
                raise HttpError(400, "a line is too long")
            searched = max(len(self._received) - 2, 0)
            yield from self._receive(_MAX_HEAD_BYTES - len(self._received))
        return self._take(found.end())

    def _take(self, count: int) -> bytes:
        taken = bytes(self._received[:count])
        del self._received[:count]
        return taken

    def _receive(self, most: int = _PIECE) -> Iterator[Need]:
        yield Need.READ
        data = self.link.recv(most)
        if not data:
            raise ConnectionError
        self._received += data
        self._credit(len(data))

    def _send(self, reply: list[bytes]) -> Iterator[Need]:
        """Empty `reply`, so that a slow reader holds no more than a piece of it in memory."""
        self.is_wanted, self.deadline = True, time.monotonic() + PATIENCE_SECS
        with SpooledTemporaryFile(_PIECE, buffering=0) as spool:
            self.spooled = sum(map(len, reply))
            if not _is_written(spool, reply):  # A full disk must not keep anyone from reading.
                self.link.settimeout(PATIENCE_SECS)
                while reply:
                    self.link.sendall(reply.pop(0))
                return self.link.setblocking(False)
            reply.clear()
            sent = 0
            while sent < self.spooled:
                if sent:
                    yield Need.WRITE
                spool.seek(sent)
                count = self.link.send(spool.read(4 * _PIECE))
                sent += count
                self._credit(count)

    def _credit(self, count: int) -> None:
        earned = self.deadline + count / _LEAST_BYTES_A_SECOND
        self.deadline = min(earned, time.monotonic() + PATIENCE_SECS)


def _is_written(spool: IO[bytes], reply: list[bytes]) -> bool:
    try:
        for part in reply:
            written = 0
            while written < len(part):
                written += spool.write(part[written : written + _PIECE])
    except OSError:
        return False
    return True


@cache
def _advise_against_grpc() -> None:
    log.warning(
        "a client spoke gRPC or HTTP/2, which is not served; "
        "an OpenTelemetry exporter needs OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
    )
