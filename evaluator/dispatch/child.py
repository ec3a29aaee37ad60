"""What runs in the `--app` process: import the user's evaluator, and answer calls from a pipe.

The first message out is None, or why the evaluator cannot be loaded. Each one after it is a
call's number with its response, or with the cause of there being none.
"""

import importlib
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from ..service import Evaluator
from ..threads import Pool
from ..web.local import LocalClient
from .pipes import Parent

EXIT_GRACE_SECS = 2


class BadApp(Exception):
    """The evaluator cannot be loaded."""


def main(parent: Parent, spec: str, threads: int) -> None:
    loaded = threading.Event()

    def answer(number: int, method: str, path: str, body: bytes) -> None:
        try:
            response = client.request(method, path, body)
            parent.send((number, (response.status, response.body, response.headers)))
        except BaseException as error:
            traceback.print_exc()
            parent.send((number, f"the handler raised {type(error).__name__}"))

    # One at a time, handlers run on the thread that imported them, as signals and sqlite3 need.
    tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
    in_turn = tasks.put if threads == 1 else Pool(threads).submit

    def listen() -> None:
        for at_once, *call in parent:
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
        return parent.send(str(error))
    parent.send(None)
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
