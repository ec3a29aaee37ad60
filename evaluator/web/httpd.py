"""The standard library's WSGI server, with threads and a useful backlog."""

import socket
import socketserver
import sys
from functools import partial
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from ..threads import Pool
from .wsgi import Application


class _QuietHandler(WSGIRequestHandler):
    timeout = 60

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
