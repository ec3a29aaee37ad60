"""The evaluator service: three decorators and four routes, over a core that knows no server."""

import inspect
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from .web import asgi, wsgi
from .web.auth import bearer, check_token, is_local, same_secret, unauthorized
from .web.messages import HttpError, Request, Response, json_response
from .web.routing import Router
from .wire import (
    MAX_REQUEST_BYTES,
    EvalError,
    EvalRequest,
    JobPending,
    Reply,
    WireError,
    as_config,
    as_reply,
)

log = logging.getLogger(__package__)

Handler = TypeVar("Handler", bound=Callable[..., Any])

# A parsed request is several times its size, so only a few large ones are held at once.
_LARGE_BODY_BYTES = 4 * 1024 * 1024
_LARGE_BODIES_AT_ONCE = 4


class Evaluator:
    """An evaluator service that any WSGI or ASGI server can run.

    Callers must present `token`. With none, only callers on this host are served, unless
    `allow_anonymous` is set. The operator stores `version` with each result.
    """

    def __init__(
        self, token: str | None = None, *, version: str | None = None, allow_anonymous: bool = False
    ) -> None:
        if version is not None and not (
            isinstance(version, str) and version.isascii() and version.isprintable()
        ):
            raise ValueError("version must be a string of printable ASCII")
        self.token = check_token(token, "token")
        self._allow_anonymous = allow_anonymous
        self._headers = [("X-Evaluator-Version", version.strip())] if version else []
        self._handlers: dict[str, Callable[..., Any]] = {}
        self._is_async = False
        self._large_bodies = threading.Semaphore(_LARGE_BODIES_AT_ONCE)
        self._router: Router[Callable[..., Awaitable[Response]]] = Router(
            ("GET", "/health", self._health),
            ("GET", "/config", self._config),
            ("POST", "/evaluate", self._evaluate),
            ("GET", "/evaluate/*", self._poll),
        )
        # ASGI servers look for an async `__call__`. Real calls go to the class's, which takes both.
        vars(self)["__call__"] = self.asgi

    def evaluator(self, handler: Handler) -> Handler:
        """Register the function that scores an `EvalRequest`."""
        self._register("evaluator", handler)
        self._is_async = inspect.iscoroutinefunction(handler)
        return handler

    def job_lookup(self, handler: Handler) -> Handler:
        """Register the function that answers a poll of a job id. None means no such job."""
        return self._register("job_lookup", handler)

    def config(self, handler: Handler) -> Handler:
        """Register the function that returns an `EvaluatorConfig`."""
        return self._register("config", handler)

    def __call__(self, *args: Any) -> Any:
        return self.asgi(*args) if len(args) == 3 else self.wsgi(*args)

    def wsgi(self, environ: wsgi.Environ, start_response: wsgi.StartResponse) -> Iterable[bytes]:
        request = wsgi.WsgiRequest(environ)
        return request.send(wsgi.complete(self._respond(request)), start_response)

    async def asgi(self, scope: asgi.Message, receive: asgi.Receive, send: asgi.Send) -> None:
        await asgi.serve(self._respond, scope, receive, send)

    def _register(self, role: str, handler: Handler) -> Handler:
        if role in self._handlers:
            raise ValueError(f"@app.{role} is already registered")
        if not callable(handler):
            raise TypeError(f"@app.{role} takes a function")
        self._handlers[role] = handler
        return handler

    async def _respond(self, request: Request) -> Response:
        try:
            route, arguments = self._router.match(request.method, request.path)
            response = await route(request, *arguments)
        except HttpError as error:
            response = error.response()
        response.headers += self._headers
        return response

    def _authorize(self, request: Request) -> None:
        if self.token is not None:
            if same_secret(bearer(request), self.token):
                return
            reason = "missing or wrong bearer token"
        elif self._allow_anonymous or is_local(request):
            return
        else:
            reason = (
                "this evaluator has no token, so it serves only its own host: set EVALUATOR_TOKEN "
                "and pass it as Evaluator(token=...), or pass allow_anonymous=True"
            )
        log.warning("auth rejected", extra={"reason": reason, "peer": request.peer})
        raise unauthorized(reason)

    async def _health(self, request: Request) -> Response:
        return json_response({"status": "ok"})

    async def _config(self, request: Request) -> Response:
        self._authorize(request)
        handler = self._handlers.get("config")
        try:
            config = as_config(await request.call(handler)).to_dict() if handler else {}
        except Exception:
            raise _failure("config") from None
        log.info("config returned", extra={"source": "user" if handler else "default", **config})
        return json_response(config)

    async def _evaluate(self, request: Request) -> Response:
        self._authorize(request)
        body = await request.body(MAX_REQUEST_BYTES)
        if not body and not request.header("content-length"):
            raise HttpError(411, "send a Content-Length")
        if len(body) < _LARGE_BODY_BYTES:
            return await self._score(request, body)
        while not self._large_bodies.acquire(blocking=False):
            await request.call(time.sleep, 0.02)
        try:
            return await self._score(request, body)
        finally:
            self._large_bodies.release()

    async def _score(self, request: Request, body: bytes) -> Response:
        handler = self._handlers.get("evaluator")
        if handler is None:
            raise HttpError(500, "no @app.evaluator is registered")
        names: dict[str, str] = {}

        def receive() -> EvalRequest:
            session = _parse(body)
            names.update(
                session_id=session.session_id,
                agent_id=session.agent_id,
                environment=session.environment,
            )
            log.info("eval received", extra={**names, "event_count": len(session.events)})
            return session

        started = time.perf_counter()
        try:
            if self._is_async and len(body) < _LARGE_BODY_BYTES:
                result = await request.call(handler, receive())
            else:  # The handler's thread parses the body, which spares the event loop.
                result = await request.call(lambda: handler(receive()))
            reply = self._pollable(as_reply(result)).to_dict()
        except HttpError:
            raise
        except Exception:
            raise _failure("evaluator", **names) from None
        if log.isEnabledFor(logging.INFO):
            took = round((time.perf_counter() - started) * 1000)
            log.info(
                "eval responded", extra={**names, "status": reply["status"], "duration_ms": took}
            )
        return json_response(reply)

    def _pollable(self, reply: Reply) -> Reply:
        if isinstance(reply, JobPending) and "job_lookup" not in self._handlers:
            return EvalError("the evaluator returned JobPending but registers no @app.job_lookup")
        return reply

    async def _poll(self, request: Request, job_id: str) -> Response:
        self._authorize(request)
        handler = self._handlers.get("job_lookup")
        try:
            found = await request.call(handler, job_id) if handler else None
            reply = None if found is None else as_reply(found, job_id).to_dict()
        except Exception:
            raise _failure("job_lookup", job_id=job_id) from None
        status = reply["status"] if reply else "unknown"
        log.info("job lookup", extra={"job_id": job_id, "status": status})
        if reply is None:
            raise HttpError(404, "no such job" if handler else "no @app.job_lookup is registered")
        return json_response(reply)


def _parse(body: bytes) -> EvalRequest:
    try:
        return EvalRequest.from_json(body)
    except WireError as error:
        raise HttpError(422, str(error)) from None


def _failure(role: str, **fields: str) -> HttpError:
    log.exception("%s handler failed", role, extra=fields)
    return HttpError(500, "the evaluator raised an internal error; its log has the traceback")
