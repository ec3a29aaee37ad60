"""What runs in the `--app` process: import the user's evaluator, and answer calls from a pipe.

The first message out is None, or why the evaluator cannot be loaded. Each one after it is a
call's number with its response, or with the cause of there being none.
"""

import faulthandler
import gc
import importlib
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, Any

from ..service import Evaluator
from ..text import printable
from ..threads import Pool
from ..web.local import LocalClient
from .pipes import frame, read_frames

EXIT_GRACE_SECS = 2


class BadApp(Exception):
    """The evaluator cannot be loaded."""


def main(spec: str, threads: int) -> None:
    requests, replies = _take_pipes()
    _leave_signals_to_the_parent()
    faulthandler.enable()
    gc.set_threshold(50_000)  # As in the parent: parsed JSON is many objects and no cycles.
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    sending, loaded = threading.Lock(), threading.Event()

    def send(message: Any) -> None:
        with sending, suppress(OSError):  # With the parent gone, this process is about to end.
            replies.write(frame(message))
            replies.flush()

    def answer(number: int, method: str, path: str, body: bytes) -> None:
        try:
            response = client.request(method, path, body)
            send((number, (response.status, response.body, response.headers)))
        except BaseException as error:
            traceback.print_exc()
            send((number, f"the handler raised {type(error).__name__}"))

    # One at a time, handlers run on the thread that imported them, as signals and sqlite3 need.
    tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
    in_turn = tasks.put if threads == 1 else Pool(threads).submit

    def listen() -> None:
        for at_once, *call in read_frames(requests):
            loaded.wait()
            if at_once:
                threading.Thread(target=answer, args=call, daemon=True).start()
            else:
                in_turn(partial(answer, *call))
        tasks.put(None)
        time.sleep(EXIT_GRACE_SECS)
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    try:
        client = _load(spec)
    except BadApp as error:
        return send(str(error))
    send(None)
    loaded.set()
    while task := tasks.get():
        task()


def _load(spec: str) -> LocalClient:
    """A client for the evaluator at `module:attr`. The module may also be a file's path."""
    name, colon, attribute = spec.rpartition(":")
    if not colon or not name or (name.startswith(".") and not name.endswith(".py")):
        raise BadApp(f"--app takes module:attr, such as my_evaluator:app, not {spec!r}")
    folder, module = os.path.split(name[:-3]) if name.endswith(".py") else ("", name)
    sys.path.insert(0, os.path.abspath(folder))
    try:
        target = getattr(importlib.import_module(module), attribute)
    except Exception as error:
        if not isinstance(error, ImportError) and getattr(error, "name", None) != attribute:
            traceback.print_exc()
        raise BadApp(f"--app {spec}: {error}") from None
    if not hasattr(target, "wsgi"):  # Not isinstance: it may come from a vendored copy.
        if not callable(target):
            raise BadApp(f"--app {spec}: expected an Evaluator, a Scorecard or a function")
        handler, target = target, Evaluator()
        target.evaluator(handler)
    return LocalClient(target.wsgi, target.token)


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes out of the user's reach: input is empty, and output goes to standard error."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return pipes


def _leave_signals_to_the_parent() -> None:
    """A service manager signals every process, and the parent lets calls in flight finish."""
    for number in (signal.SIGINT, signal.SIGTERM):
        usual = signal.signal(number, lambda number, frame: None)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=partial(signal.signal, number, usual))


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        session = f" (session {record.session_id})" if hasattr(record, "session_id") else ""
        lines = self.formatException(record.exc_info).split("\n") if record.exc_info else []
        return "\n".join(map(printable, [record.getMessage() + session, *lines]))
