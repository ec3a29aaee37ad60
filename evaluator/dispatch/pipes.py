"""The pipes between a parent and a child process. A message is a length and a marshalled value."""

import faulthandler
import gc
import logging
import marshal
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any

from ..text import log_lines


def frame(value: Any) -> bytes:
    data = marshal.dumps(value)
    return len(data).to_bytes(4, "big") + data


def read_frames(pipe: IO[bytes]) -> Iterator[Any]:
    """It ends when the pipe closes, even in the middle of a message."""
    while size := int.from_bytes(pipe.read(4), "big"):
        if len(data := pipe.read(size)) < size:
            return
        yield marshal.loads(data)


class Parent:
    """A child's end of the pipes. Iterate for the parent's messages.

    The pipes move out of other code's reach: input is empty, and output goes to standard error.
    """

    def __init__(self) -> None:
        self._incoming, self._outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self._sending = threading.Lock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def __iter__(self) -> Iterator[Any]:
        return read_frames(self._incoming)

    def send(self, message: Any) -> None:
        with self._sending, suppress(OSError):  # With the parent gone, this process soon ends.
            self._outgoing.write(frame(message))
            self._outgoing.flush()


def attach(gc_threshold: int) -> Parent:
    """Set a new child process up."""
    parent = Parent()
    _leave_signals_to_the_parent()
    faulthandler.enable()
    gc.set_threshold(gc_threshold)
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    return parent


def _leave_signals_to_the_parent() -> None:
    """A service manager signals every process, and the parent lets calls in flight finish."""
    for number in (signal.SIGINT, signal.SIGTERM):
        usual = signal.signal(number, lambda number, frame: None)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=partial(signal.signal, number, usual))


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(log_lines(record))
