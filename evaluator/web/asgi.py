"""The ASGI edge. asyncio is imported where it is used, since WSGI servers never need it."""

import contextvars
import inspect
import sys
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from typing import Any

from ..threads import Pool, contained
from .messages import DRAIN_BYTES, HttpError, Request, Response, declared_length, too_large

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_DRAIN_SECS = 10
_pool = Pool(64)


class AsgiRequest:
    def __init__(self, scope: Message, receive: Receive) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["path"]
        root = scope.get("root_path", "").rstrip("/")
        if root and self.path.startswith(f"{root}/"):
            self.path = self.path[len(root) :]
        self.peer: str = (scope.get("client") or [""])[0]
        self._headers: dict[bytes, bytes] = dict(scope["headers"])
        self._receive = receive
        self._unread = self.method not in ("GET", "HEAD")

    def header(self, name: str) -> str:
        return self._headers.get(name.encode(), b"").decode("latin-1")

    async def body(self, limit: int) -> bytes:
        length = declared_length(self)
        if length is not None and length > limit:
            raise too_large(limit)
        chunks, size = [], 0
        while self._unread:
            chunks.append(await self._chunk())
            size += len(chunks[-1])
            if size > limit:
                raise too_large(limit)
        return b"".join(chunks)

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            if inspect.iscoroutinefunction(function):
                return await function(*arguments)
            result = await _in_thread(function, arguments)
            return await result if hasattr(result, "__await__") else result
        except BaseException as error:
            if isinstance(error, GeneratorExit) or _cancelled_by_server():
                raise
            raise contained(error)  # noqa: B904 (the error may be its own cause)

    async def send(self, response: Response, send: Send) -> None:
        headers = [(name.lower().encode(), value.encode()) for name, value in response.headers]
        headers.append((b"content-length", b"%d" % len(response.body)))
        if self._unread:
            headers.append((b"connection", b"close"))
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        body = b"" if self.method == "HEAD" else response.body
        await send({"type": "http.response.body", "body": body, "more_body": self._unread})
        if self._unread:
            import asyncio

            with suppress(HttpError, asyncio.TimeoutError):
                await asyncio.wait_for(self._drain(), _DRAIN_SECS)
            await send({"type": "http.response.body"})

    async def _chunk(self) -> bytes:
        message = await self._receive()
        self._unread = message.get("more_body", False)
        if message["type"] == "http.disconnect":
            raise HttpError(400, "the body could not be read")
        chunk: bytes = message.get("body", b"")
        return chunk

    async def _drain(self) -> None:
        left = DRAIN_BYTES
        while self._unread and left > 0:
            left -= len(await self._chunk())


async def serve(
    respond: Callable[[Request], Awaitable[Response]], scope: Message, receive: Receive, send: Send
) -> None:
    if scope["type"] == "http":
        request = AsgiRequest(scope, receive)
        await request.send(await respond(request), send)
    elif scope["type"] == "lifespan":
        for _ in ("startup", "shutdown"):
            await send({"type": f"{(await receive())['type']}.complete"})
    else:
        await send({"type": "websocket.close"})


def _cancelled_by_server() -> bool:
    """Python 3.10 cannot tell this from a handler's own CancelledError, so both get a 500."""
    import asyncio

    if sys.version_info >= (3, 11):
        task = asyncio.current_task()
        return task is not None and task.cancelling() > 0
    return False


async def _in_thread(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    import asyncio

    loop = asyncio.get_running_loop()
    future: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()
    context = contextvars.copy_context()

    def settle(result: Any, error: BaseException | None) -> None:
        if not future.cancelled():
            future.set_result((result, error))

    def task() -> None:
        result = error = None
        try:
            result = context.run(function, *arguments)
        except BaseException as raised:
            error = raised
        with suppress(RuntimeError):  # The loop closed meanwhile.
            loop.call_soon_threadsafe(settle, result, error)

    _pool.submit(task)
    result, error = await future
    if error is not None:
        raise error
    return result
