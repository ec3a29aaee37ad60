"""One child process, as its parent sees it: start it, write to it, hear from it, end it."""

import gc
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from .pipes import frame, read_frames

_BOOT = """\
import sys
sys.path[:] = sys.argv[1:]
del sys.argv[1:]
from {package}.pipes import attach
from {main.__module__} import {main.__name__} as main
main(attach({gc_threshold}), *{arguments!a})
"""


class Process:
    """Runs `main(parent, *arguments)`, a function of this package, in a new interpreter.

    No method but `wait` blocks. The callbacks come from a thread of the process's own.
    """

    def __init__(
        self,
        main: Callable[..., None],
        arguments: tuple[str | int, ...],
        on_message: Callable[[Any], None],
        on_exit: Callable[[str], None],
    ) -> None:
        boot = _BOOT.format(
            package=__package__, main=main, gc_threshold=gc.get_threshold()[0], arguments=arguments
        )
        # The same flags and path find this package in a zipapp, under any name, and with -I.
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        self._popen, self._lifeline = _start([sys.executable, *flags, "-c", boot, *sys.path])
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        threading.Thread(target=self._write, daemon=True).start()
        self._reader = threading.Thread(target=self._read, args=(on_message, on_exit), daemon=True)
        self._reader.start()

    def send(self, message: Any) -> None:
        self._outbox.put(frame(message))

    def dismiss(self) -> None:
        """Let it exit in its own way, so that `atexit` hooks run."""
        self._outbox.put(None)

    def kill(self) -> None:
        self._popen.kill()
        if self._lifeline:
            self._lifeline.close()

    def has_exited(self) -> bool:
        return self._popen.poll() is not None

    def wait(self, seconds: float) -> None:
        self._reader.join(seconds)

    def _write(self) -> None:
        assert self._popen.stdin
        with suppress(OSError), self._popen.stdin as pipe:
            while data := self._outbox.get():
                pipe.write(data)
                if self._outbox.empty():
                    pipe.flush()

    def _read(self, on_message: Callable[[Any], None], on_exit: Callable[[str], None]) -> None:
        assert self._popen.stdout
        with self._popen.stdout as pipe:
            for message in read_frames(pipe):
                on_message(message)
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(0.2)
        self.dismiss()
        self.kill()
        on_exit(_describe(self._popen.wait()))


def _start(command: list[str]) -> tuple["subprocess.Popen[bytes]", IO[bytes] | None]:
    """The process, and on Linux a pipe whose closing kills it and all that it started.

    The kernel does that killing, so it works when the parent was killed and the child is stuck.
    """
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    if sys.platform != "linux":
        return subprocess.Popen(command, **pipes), None
    import fcntl

    watched, held = os.pipe()
    with open(watched, "rb"):
        lifeline = os.fdopen(held, "wb")
        popen = subprocess.Popen(command, **pipes, pass_fds=[watched], start_new_session=True)
        fcntl.fcntl(watched, fcntl.F_SETOWN, -popen.pid)
        fcntl.fcntl(watched, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC)
    return popen, lifeline


def _describe(status: int) -> str:
    if status >= 0:
        return f"the evaluator's process exited with status {status}"
    return f"the evaluator's process died of signal {-status} ({signal.strsignal(-status)})"
