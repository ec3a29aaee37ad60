"""The heads of a request and its reply, which the standard library reads and writes in memory."""

import io
from types import SimpleNamespace
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler

from .messages import Header


class BodyWanted(BaseException):
    """This is not an Exception, so that it passes through the application."""


class Head(WSGIRequestHandler):
    protocol_version, default_request_version = "HTTP/1.1", "HTTP/1.0"
    wfile: io.BytesIO

    def __init__(self, text: bytes, address: Any) -> None:
        self.rfile, self.wfile, self.client_address = io.BytesIO(text), io.BytesIO(), address
        self.server: Any = SimpleNamespace(base_environ={"wsgi.url_scheme": "http"})
        self.raw_requestline = self.rfile.readline()
        self.expects_continue = False
        self.is_valid = self.parse_request()

    def handle_expect_100(self) -> bool:
        self.expects_continue = True
        return True

    def start_response(self, status: str, headers: list[Header]) -> None:
        self.send_response_only(int(status[:3]))
        for header in (("Date", self.date_time_string()), ("Connection", "close"), *headers):
            self.send_header(*header)
        self.end_headers()

    def read(self, size: int) -> bytes:
        """Stand in for a body that has not come. After a reply, the server drains it itself."""
        if size and not self.wfile.tell():
            raise BodyWanted(size)
        return b""

    def log_message(self, format: str, *args: Any) -> None:
        pass
