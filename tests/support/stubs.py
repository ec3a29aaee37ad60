"""A real HTTP server whose replies a test scripts."""

import json
import threading
from collections import namedtuple
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Call = namedtuple("Call", "method path headers body port")
DONE = {"status": "done", "scores": {"quality": 0.5}}


class Stub(ThreadingHTTPServer):
    """`answer(call)` gives a document, (status, document[, headers]), or raw bytes to send.

    A list of such replies is given out in order, and its last one repeats.
    """

    request_queue_size = 128

    def __init__(self, answer=DONE, *, config=None, port=0, tls=None):
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer, self.config, self.calls, self.open = answer, config or {}, [], set()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
        self.hang_up()

    def hang_up(self):
        for connection in list(self.open):
            with suppress(OSError):
                connection.shutdown(2)

    def handle_error(self, request, address):
        pass

    def reply_to(self, call):
        if call.path in ("/config", "/health"):
            return self.config
        self.calls.append(call)
        answer = self.answer
        if isinstance(answer, list):
            answer = answer[min(len(self.calls), len(answer)) - 1]
        return answer(call) if callable(answer) else answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.open.add(self.connection)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = Call(self.command, self.path, self.headers, body, self.client_address[1])
        reply = self.server.reply_to(call)
        if not isinstance(reply, (dict, tuple)):
            self.close_connection = True
            for piece in [reply] if isinstance(reply, bytes) else reply:
                self.wfile.write(piece)
            return
        status, document, *headers = reply if isinstance(reply, tuple) else (200, reply)
        content = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def completion(content, finish_reason="stop"):
    """An OpenAI chat completion."""
    message = {"role": "assistant", "content": content}
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}
