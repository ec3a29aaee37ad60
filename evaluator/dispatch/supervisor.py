"""The user's evaluator in child processes, so that a handler's fault costs only its own session.

A call goes to the least busy of the shared processes, and a poll to the one that has its job.
When a process dies or a call hangs, a call that no other could have harmed fails. The rest are
`Interrupted`, and each gets a process to itself when it is sent again.

A process with a hung call is retired: it answers polls until its pending jobs are collected, and
is then killed. A poll for a job that died with its process submits the session again.
"""

import itertools
import threading
import time
import zlib
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import unquote

from ..settings import Settings
from ..web.errors import Interrupted, TransportError, Unreachable
from ..web.messages import Response, json_response
from . import child
from .held_jobs import HeldJobs
from .hosts import Answer, HeldJob, Host, HostCall, OnAnswer
from .policy import path_to_poll
from .process import Process

_TICK_SECS = 0.05
_START_SECS = 0.5  # How long past its timeout `request` waits, as a process may be starting.
_SPARE_SECS = 5  # How long an extra process is kept for the next suspect.
_MOST_RESERVED = 4


class Supervisor:
    """A client for the evaluator at `spec`, whose `processes` each run `threads` handlers."""

    def __init__(self, spec: str, threads: int, settings: Settings, processes: int = 1) -> None:
        self.url = spec
        self._processes = processes
        self._threads = threads
        self._timeout = settings.request_timeout_ms / 1000
        self._lock = threading.RLock()
        self._numbers = itertools.count()
        self._hosts: list[Host] = []
        self._jobs = HeldJobs(settings.max_poll_duration_secs + self._timeout)
        self._suspects: set[int] = set()  # These are the hashes of interrupted calls' bodies.
        self._unclaimed: dict[int, SimpleQueue[Answer]] = {}
        self._config: Response | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()
        with self._lock:
            self._first_hosts = [self._start_host() for _ in range(processes)]

    def wait_until_loaded(self) -> None:
        """Raises BadApp if the evaluator cannot be loaded."""
        for host in self._first_hosts:
            host.started.wait()
            if host.load_error:
                raise child.BadApp(host.load_error)

    def request(self, method: str, path: str, body: bytes = b"") -> Response:
        if path == "/health":
            return json_response({"status": "ok"})
        answers: SimpleQueue[Answer] = SimpleQueue()
        call = HostCall(
            next(self._numbers), method, path, body, lambda answer, _: answers.put(answer)
        )
        if path == "/config":
            return self._read_config(call, answers)
        earlier = self._unclaimed.pop(hash((path, body)), None) if self._unclaimed else None
        if earlier is None:
            self._send(call)
        try:
            answer = (earlier or answers).get(timeout=self._timeout + _START_SECS)
        except Empty:
            # A slow start used up its time. It runs on, and its next sending gets the answer.
            self._unclaimed[hash((path, body))] = earlier or answers
            raise Interrupted("the evaluator's process was starting") from None
        if isinstance(answer, TransportError):
            raise answer
        return answer

    def submit(self, method: str, path: str, body: bytes, on_answer: OnAnswer) -> None:
        """Queue a call. Its time runs from when its handler starts."""
        self._send(HostCall(next(self._numbers), method, path, body, on_answer))

    def offer(self, body: bytes, on_answer: OnAnswer) -> bool:
        """Submit a session only if its handler can start now, so that its answer comes in time."""
        with self._lock:
            if self._suspects or self._unclaimed or self._closed.is_set():
                return False
            if not (host := self._least_busy()) or not host.has_room():
                return False
            host.send(HostCall(next(self._numbers), "POST", "/evaluate", body, on_answer))
            return True

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            hosts = list(self._hosts)
            for host in hosts:
                is_busy = host.running or host.retired or not host.started.is_set()
                (host.process.kill if is_busy else host.process.dismiss)()
        for host in hosts:
            host.process.wait(child.EXIT_GRACE_SECS)
            host.process.kill()

    def _read_config(self, call: HostCall, answers: SimpleQueue[Answer]) -> Response:
        """The last reply stands in while the process is stuck or starting."""
        call.at_once = self._config is not None or self._threads > 1
        self._send(call)
        try:
            answer = answers.get(timeout=_START_SECS if self._config else self._timeout)
        except Empty:
            answer = TransportError(self._overdue())
        if isinstance(answer, Response):
            self._config = answer
        elif self._config is None or isinstance(answer, Unreachable):
            raise answer
        return self._config

    def _send(self, call: HostCall) -> None:
        with self._lock:
            name = unquote(call.path.removeprefix("/evaluate/"), errors="surrogatepass")
            try:
                if call.method == "GET" and (job := self._jobs.get(name)):
                    self._poll(call, name, job)
                else:
                    alone = bool(self._suspects) and hash(call.body) in self._suspects
                    self._host(alone).send(call)
            except OSError as error:
                call.finish(Unreachable(f"cannot start a process for {self.url}: {error}"))

    def _poll(self, call: HostCall, name: str, job: HeldJob) -> None:
        call.job_name = name
        if job.host.death is None:
            call.path = path_to_poll(job.job_id)
            job.host.send(call)
        elif job.host.only_job_died:
            self._jobs.drop(name)
            call.finish(json_response({"status": "error", "error": job.host.death}))
        elif job.is_suspect and sum(host.reserved for host in self._hosts) >= _MOST_RESERVED:
            call.finish(json_response({"status": "pending", "next_poll_secs": 1}))
        else:
            call.method, call.path = "POST", "/evaluate"
            call.body = zlib.decompress(job.packed_body)
            self._host(job.is_suspect or hash(call.body) in self._suspects).send(call)

    def _host(self, alone: bool) -> Host:
        if self._closed.is_set():
            raise OSError("the command is stopping")
        if not alone:
            return self._least_busy() or self._start_host()
        host = next(filter(Host.is_empty, self._shared()), None) or self._start_host()
        host.reserved = True
        return host

    def _shared(self) -> list[Host]:
        return [host for host in self._hosts if not (host.retired or host.reserved)]

    def _least_busy(self) -> Host | None:
        """Returns None if it is time to replace a process that was lost."""
        shared = self._shared()[: self._processes]
        if len(shared) < self._processes and all(map(Host.load, shared)):
            return None
        return min(shared, key=Host.load)

    def _start_host(self) -> Host:
        host = Host(self._threads)
        heard, ended = partial(self._heard, host), partial(self._ended, host)
        host.process = Process(child.main, (self.url, self._threads), heard, ended)
        self._hosts.append(host)
        return host

    def _heard(self, host: Host, message: Any) -> None:
        with self._lock:
            if host.started.is_set():
                self._answered(host, *message)
            else:
                host.load_error = message
                host.started.set()
            host.advance()

    def _answered(self, host: Host, number: int, answer: Any) -> None:
        """`answer` is a response's fields, or the cause of there being none."""
        if not (call := host.running.pop(number, None)):
            return
        host.answered_at = time.monotonic()
        if self._suspects:
            self._suspects.discard(hash(call.body))
        if isinstance(answer, str):
            return call.finish(TransportError(answer))
        response = Response(*answer)
        if response.status < 500:
            response = self._jobs.track(host, call, response)
            if host.reserved and call.path != "/config":
                host.reserved = any(job.is_suspect for job in host.jobs)
        call.finish(response)

    def _ended(self, host: Host, cause: str) -> None:
        with self._lock:
            self._hosts.remove(host)
            if not host.started.is_set():
                host.load_error = f"--app {self.url}: {cause} during the import"
            host.death = cause
            host.only_job_died = len(host.jobs) == 1 and not (host.running or host.retired)
            host.started.set()
            for job in host.jobs:
                job.losses += 1
            if host.load_error:
                for call in (*host.running.values(), *host.waiting):
                    call.finish(Unreachable(host.load_error))
                return
            for call in host.running.values():
                self._fail(call, cause, host.has_only(call, self._jobs.get(call.job_name)))
            self._retire(host)

    def _watch(self) -> None:
        while not self._closed.wait(_TICK_SECS):
            with self._lock:
                now = time.monotonic()
                for host in list(self._hosts):
                    self._inspect(host, now)
                self._jobs.sweep(now)

    def _inspect(self, host: Host, now: float) -> None:
        for call in [it for it in host.running.values() if now > it.started + self._timeout]:
            # A process that still answers others is not what holds this call up.
            is_lively = not host.retired and now < host.answered_at + self._timeout / 10
            is_alone = host.has_only(call, self._jobs.get(call.job_name))
            del host.running[call.number]
            if call.job_name and host.retired:  # Its jobs cannot be collected after all.
                host.process.kill()
            if call.path != "/config":
                self._fail(call, self._overdue(), is_lively or is_alone)
                self._retire(host)
        if host.process.has_exited() or (host.retired and host.is_empty()):
            host.process.kill()  # What it forked may be holding the pipe open.
        elif host.is_empty():
            host.reserved = False
            if host in self._hosts[self._processes :] and now > host.answered_at + _SPARE_SECS:
                host.retired = sum(not it.retired for it in self._hosts) > self._processes

    def _fail(self, call: HostCall, cause: str, is_guilty: bool) -> None:
        job = self._jobs.get(call.job_name)
        if is_guilty and job and job.is_suspect:
            self._jobs.drop(call.job_name)
            call.finish(json_response({"status": "error", "error": cause}))
        elif is_guilty:
            self._suspects.discard(hash(call.body))
            call.finish(TransportError(cause))
        else:
            if call.body:
                self._suspects.add(hash(call.body))
            call.finish(Interrupted(f"{cause}, perhaps because of another session"))

    def _retire(self, host: Host) -> None:
        """Send it no more sessions, and send again the calls that it has not begun."""
        host.retired = True
        while host.waiting:
            call = host.waiting.popleft()
            if call.job_name:
                call.method, call.body = "GET", b""
                call.path = path_to_poll(call.job_name)
            self._send(call)

    def _overdue(self) -> str:
        return f"no reply within {self._timeout:g} s (EVALUATOR_REQUEST_TIMEOUT_MS)"
