"""What the supervisor knows of each process: its calls, its pending jobs, and who is to blame."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ..web.errors import TransportError
from ..web.messages import Response
from .process import Process

Answer = Response | TransportError
OnAnswer = Callable[[Answer, int], None]  # The number is how many milliseconds the call ran for.

_SHARED_LOSSES = 2


@dataclass(eq=False, slots=True)
class HeldJob:
    """A pending job, which may live only in its host's memory."""

    packed_body: bytes
    host: "Host"
    expires_at: float
    job_id: str = ""
    losses: int = 0

    @property
    def is_suspect(self) -> bool:
        """A job that keeps dying with its process may be the cause, so it then runs alone."""
        return self.losses > _SHARED_LOSSES


@dataclass(eq=False, slots=True)
class HostCall:
    """A poll has the `job_name` by which its caller knows the job.

    A call that runs `at_once` gets a thread of its own, and does not wait for its turn.
    """

    number: int
    method: str
    path: str
    body: bytes
    on_answer: OnAnswer
    job_name: str | None = None
    at_once: bool = False
    started: float = 0

    def finish(self, answer: Answer) -> None:
        self.on_answer(answer, int((time.monotonic() - self.started) * 1000) if self.started else 0)


@dataclass(eq=False)
class Host:
    """A process takes calls in order, `threads` at a time, so its parent knows which have begun.

    `started` is also set if the start failed. A `reserved` process is kept for one suspect. A
    `retired` one takes only polls, and ends when its jobs are collected.
    """

    threads: int
    process: Process = field(init=False)
    started: threading.Event = field(default_factory=threading.Event)
    load_error: str | None = None
    death: str | None = None
    waiting: deque[HostCall] = field(default_factory=deque)
    running: dict[int, HostCall] = field(default_factory=dict)
    jobs: set[HeldJob] = field(default_factory=set)
    reserved: bool = False
    retired: bool = False
    only_job_died: bool = False
    answered_at: float = field(default_factory=time.monotonic)

    def load(self) -> int:
        return len(self.waiting) + len(self.running) + len(self.jobs)

    def is_empty(self) -> bool:
        return not self.load()

    def has_room(self) -> bool:
        is_up = self.started.is_set() and not self.load_error
        return is_up and len(self.running) < self.threads

    def send(self, call: HostCall) -> None:
        call.at_once |= self.retired  # Its usual threads may all be stuck.
        self.process.send((call.at_once, call.number, call.method, call.path, call.body))
        if call.at_once:
            self._begin(call)
        else:
            self.waiting.append(call)
            self.advance()

    def advance(self) -> None:
        """Start the clock of each call that the process has a thread for."""
        if self.waiting and self.started.is_set():
            free = self.threads - len([it for it in self.running.values() if not it.at_once])
            for _ in range(min(free, len(self.waiting))):
                self._begin(self.waiting.popleft())

    def has_only(self, call: HostCall, polled: HeldJob | None) -> bool:
        """Whether no other session has work here that could have harmed `call`."""
        others = (it for it in self.running.values() if it is not call and it.path != "/config")
        return not self.retired and not any(others) and self.jobs <= {polled}

    def _begin(self, call: HostCall) -> None:
        call.started = time.monotonic()
        self.running[call.number] = call
