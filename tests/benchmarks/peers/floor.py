"""The least that the standard library can do: no routes, auth or checks."""

import asyncio
import json
from dataclasses import dataclass
from datetime import datetime

from .handler import scores


@dataclass
class Event:
    id: int
    ts: datetime
    event_type: str
    payload: dict


@dataclass
class Request:
    session_id: str
    events: list


def answer(body):
    data, read = json.loads(body), datetime.fromisoformat
    events = [
        Event(it["id"], read(it["ts"][:-1] + "+00:00"), it["event_type"], it["payload"])
        for it in data["events"]
    ]
    reply = {"status": "done", "scores": scores(Request(data["session_id"], events))}
    return json.dumps(reply).encode()


def wsgi(environ, start_response):
    body = answer(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


def _asgi(respond, threaded=False):
    async def application(scope, receive, send):
        if scope["type"] != "http":
            return
        chunks = [await receive()]
        while chunks[-1].get("more_body"):
            chunks.append(await receive())
        body = b"".join(chunk.get("body", b"") for chunk in chunks)
        body = await asyncio.to_thread(respond, body) if threaded else respond(body)
        headers = [(b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return application


asgi, threaded = _asgi(answer), _asgi(answer, threaded=True)
trivial = _asgi(lambda body: b'{"status":"done","scores":{"quality":0.5}}')
