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
OnAnswer = Callable[[Answer, int], None]  # With the milliseconds that the call ran for.


@dataclass(eq=False, slots=True)
class HeldJob:
    """A pending job, which may live only in its host's memory."""

    job_id: str
    packed_body: bytes
    host: "Host"
    expires_at: float
    losses: int


@dataclass(eq=False, slots=True)
class Call:
    number: int
    method: str
    path: str
    body: bytes
    on_answer: OnAnswer
    job_name: str | None = None  # The id by which the caller knows the job that it polls.
    at_once: bool = False  # On a thread of its own, not in turn with the others.
    started: float = 0

    def finish(self, answer: Answer) -> None:
        self.on_answer(answer, int((time.monotonic() - self.started) * 1000) if self.started else 0)


@dataclass(eq=False)
class Host:
    """A process takes calls in order, `threads` at a time, so its parent knows which have begun."""

    threads: int
    process: Process = field(init=False)
    started: threading.Event = field(default_factory=threading.Event)  # Or failed to.
    load_error: str | None = None
    death: str | None = None
    waiting: deque[Call] = field(default_factory=deque)
    running: dict[int, Call] = field(default_factory=dict)
    jobs: set[HeldJob] = field(default_factory=set)
    reserved: bool = False  # For one suspect.
    retired: bool = False  # It takes only polls, and ends when its jobs are collected.
    only_job_died: bool = False
    answered_at: float = field(default_factory=time.monotonic)

    def load(self) -> int:
        return len(self.waiting) + len(self.running) + len(self.jobs)

    def is_empty(self) -> bool:
        return not self.load()

    def has_room(self) -> bool:
        is_up = self.started.is_set() and not self.load_error
        return is_up and len(self.running) < self.threads

    def send(self, call: Call) -> None:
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

    def has_only(self, call: Call, polled: HeldJob | None) -> bool:
        """Whether no other session has work here that could have harmed `call`."""
        others = (it for it in self.running.values() if it is not call and it.path != "/config")
        return not self.retired and not any(others) and self.jobs <= {polled}

    def _begin(self, call: Call) -> None:
        call.started = time.monotonic()
        self.running[call.number] = call
