"""The standard library's WSGI server, with threads and a useful backlog."""

import io
import re
import socket
import socketserver
import sys
from functools import partial
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from ..threads import Pool
from .wsgi import Application

_CHUNK_HEADER = re.compile(rb"([0-9a-fA-F]{1,8})(?:;.*)?\r?\n").fullmatch


class _Chunks(io.RawIOBase):
    """A chunked body, which wsgiref would pass on undecoded. Node's exporter always sends one."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self._left, self._ended = 0, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (self._left or self._ended):
            header = _CHUNK_HEADER(self._stream.readline(256))
            if header is None:
                raise OSError("a malformed chunk")
            self._left = int(header[1], 16)
            self._ended = not self._left
        count = self._stream.readinto(memoryview(buffer)[: self._left])
        self._left -= count
        if count and not self._left:
            self._stream.readline(2)
        if not (count or self._ended):
            raise OSError("the body was cut short")
        return count


class _QuietHandler(WSGIRequestHandler):
    timeout = 60

    def get_environ(self) -> dict[str, Any]:
        environ = super().get_environ()
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            environ["wsgi.input_terminated"], environ["CONTENT_LENGTH"] = True, ""
        return environ

    def parse_request(self) -> bool:
        is_valid = super().parse_request()
        if is_valid and self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            self.rfile = io.BufferedReader(_Chunks(self.rfile))
        return is_valid

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(socketserver.ThreadingMixIn, WSGIServer):
    request_queue_size = 128

    def __init__(self, host: str, port: int, application: Application) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._pool = Pool(128)
        super().__init__((host, port), _QuietHandler)
        self.set_app(application)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_port}"

    def process_request(self, request: Any, client_address: Any) -> None:
        # A new thread for each request would spread memory over all of malloc's arenas.
        self._pool.submit(partial(self.process_request_thread, request, client_address))

    def server_bind(self) -> None:
        # The inherited one looks the host's name up, which stalls on an air-gapped network.
        socketserver.TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):  # A client that hung up is not news.
            super().handle_error(request, client_address)
