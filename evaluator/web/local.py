"""A client that calls a WSGI application in this process."""

import io
from urllib.parse import unquote

from .auth import authorization
from .messages import Header, Response
from .wsgi import Application, environ_key


class LocalClient:
    def __init__(self, application: Application, token: str | None = None) -> None:
        self.url = "this process"
        self._application = application
        self._token = token

    def request(
        self, method: str, path: str, body: bytes = b"", headers: dict[str, str] | None = None
    ) -> Response:
        path, _, query = path.partition("?")
        sent = {**authorization(self._token), "Content-Length": str(len(body)), **(headers or {})}
        environ = {
            "REQUEST_METHOD": method,
            "PATH_INFO": unquote(path, "latin-1"),
            "QUERY_STRING": query,
            "REMOTE_ADDR": "127.0.0.1",
            "wsgi.input": io.BytesIO(body),
            **{environ_key(name): value for name, value in sent.items()},
        }
        response = Response(0, b"", [])

        def start_response(status: str, headers: list[Header]) -> None:
            response.status, response.headers = int(status[:3]), headers

        response.body = b"".join(self._application(environ, start_response))
        return response
