"""The dispatcher's loop.

One thread owns the database. Each round, in one transaction, it records what came back, makes
jobs for due sessions, and claims as many as there are free calls. A pool makes the calls.
"""

import logging
import os
import random
import secrets
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from ..db import Database, DatabaseError, Transaction
from ..db.transaction import LIST_SIZE
from ..settings import Settings
from ..store import queue, schedule, sessions, status
from ..store.queue import Job, Step
from ..store.refresh import catch_up
from ..threads import Pool
from ..times import DAY, SECOND
from ..wire import MAX_REQUEST_BYTES, EvaluatorConfig
from .delivery import Client, Probe, deliver, probe
from .policy import Outcome, Transient, Undelivered, decide, too_large

log = logging.getLogger(__name__)

_TICK_SECS = 0.1
_LINGER_SECS = 0.003  # For the other calls in flight, so that one commit records them all.
_PROBE_RETRY_SECS = 0.5
_CONFIG_RETRY_SECS = 15
_STOP_GRACE_SECS = 5
_DRAIN_PATIENCE_SECS = 30  # With the database.
_DRAIN_PROBES = 3  # One dropped connection is not an outage.
# Past the client's own deadline: a stuck DNS lookup, or a handler in this process.
_OVERDUE_SECS = 1
_LEASE_MARGIN_SECS = 5


class Held(Exception):
    """Draining cannot go on. The work is intact."""


@dataclass(eq=False, slots=True)
class _Call:
    job: Job | None  # None for a probe.
    started: float = field(default_factory=time.monotonic)


class Dispatcher:
    def __init__(self, db: Database, client: Client, settings: Settings) -> None:
        self.results: Counter[str] = Counter()
        self._db = db
        self._client = client
        self._settings = settings
        self._name = f"{os.getpid()}-{secrets.token_hex(6)}"
        self._slots = min(settings.workers * settings.claim_batch, LIST_SIZE)
        self._timeout = settings.request_timeout_ms / 1000
        self._pool = Pool(4 * self._slots + 4)  # Overdue calls keep their threads for a while.
        self._replies: deque[tuple[_Call, Any, float]] = deque()
        self._wake: SimpleQueue[None] = SimpleQueue()
        self._calls: set[_Call] = set()
        self._unrecorded: list[tuple[Job, Outcome, int]] = []
        self._config = EvaluatorConfig()
        self._hold: str | None = None
        self._failed_probes = 0
        self._trusted = False  # Whether the evaluator has passed a probe since it last looked down.
        self._probing = self._draining = False
        self._probe_at = self._schedule_at = self._beat_at = 0.0
        self._stop_at: float | None = None

    def stop(self) -> None:
        """Finish the calls in flight, or soon release them. Safe in a signal handler."""
        self._stop_at = time.monotonic() + (0 if self._stop_at else _STOP_GRACE_SECS)
        self._wake.put(None)

    def run(self, *, drain: bool = False, on_round: Callable[[], None] = lambda: None) -> bool:
        """Until `stop`, or with `drain` until no work is left. Returns whether it drained."""
        self._draining, failing_since = drain, None
        try:
            while True:
                self._collect()
                try:
                    self._round()
                    on_round()
                    if self._stop_at and not (self._jobs_in_flight() or self._unrecorded):
                        return False
                    if drain and self._is_drained():
                        return True
                    failing_since = None
                except DatabaseError as error:
                    if failing_since is None:
                        failing_since = time.monotonic()
                        log.error("waiting for the database: %s", error)
                    waited = time.monotonic() - failing_since
                    if self._stop_at is not None or (drain and waited > _DRAIN_PATIENCE_SECS):
                        raise
                    time.sleep(0.5)
        finally:
            with suppress(DatabaseError), self._db.write() as tx:
                status.sign_off(tx, self._name)

    def _collect(self) -> None:
        """Start a probe if one is due, then wait a tick at most for replies."""
        if not self._probing and time.monotonic() >= self._probe_at and self._stop_at is None:
            self._probing = True
            self._start(None, partial(probe, self._client))
        with suppress(Empty):
            self._wake.get(timeout=0 if self._unrecorded else _TICK_SECS)
            if len(self._replies) < len(self._calls):
                self._wake.get(timeout=_LINGER_SECS)
        while not self._wake.empty():
            self._wake.get()
        while self._replies:
            self._receive(*self._replies.popleft())
        now = time.monotonic()
        for call in list(self._calls):
            if now > call.started + self._timeout + _OVERDUE_SECS:
                self._receive(call, Transient(f"no reply within {self._timeout:g} s", 0, True), now)
            elif call.job and self._stop_at is not None and now >= self._stop_at:
                self._receive(call, Undelivered("the dispatcher was stopped during the call"), now)

    def _receive(self, call: _Call, outcome: Any, finished: float) -> None:
        if call not in self._calls:
            return
        self._calls.remove(call)
        if call.job is None:
            self._probed(outcome if isinstance(outcome, Probe) else Probe(hold=outcome.cause))
            return
        self._unrecorded.append((call.job, outcome, round((finished - call.started) * 1000)))
        down = isinstance(outcome, Undelivered) or getattr(outcome, "suspect", False)
        if down and self._trusted:
            self._trusted, self._probe_at = False, 0

    def _probed(self, found: Probe) -> None:
        if found.hold != self._hold:
            self._beat_at = 0
            if found.hold is None:
                log.info("dispatch resumes")
            elif not self._draining:  # A drain ends with the cause instead.
                log.warning("dispatch is held: %s", found.hold)
        if found.fault:
            log.warning("the evaluator's /config is unusable: %s", found.fault)
        self._probing, self._hold, self._trusted = False, found.hold, found.hold is None
        self._failed_probes = self._failed_probes + 1 if found.hold else 0
        self._config = found.config or self._config
        wait = self._settings.config_refresh_secs
        if found.config is None:
            wait = min(wait, _PROBE_RETRY_SECS if found.hold else _CONFIG_RETRY_SECS)
        self._probe_at, self._schedule_at = time.monotonic() + wait, 0

    def _round(self) -> None:
        now = time.monotonic()
        free = self._slots - self._jobs_in_flight() if self._trusted and not self._stop_at else 0
        scheduling, beating = now >= self._schedule_at, now >= self._beat_at
        jobs: list[Job] = []
        if scheduling:
            catch_up(self._db, only_due=not self._draining)
        with self._db.write() as tx:
            results = queue.record(tx, [self._step(tx, *reply) for reply in self._unrecorded])
            if scheduling:
                schedule.schedule(tx, self._timing())
            if free:
                lease = round((self._timeout + _LEASE_MARGIN_SECS) * SECOND)
                jobs = queue.claim(tx, free, lease, self._settings.orgs)
            bodies = _bodies(tx, jobs)
            if beating:
                status.beat(tx, self._name, self._client.url, self._settings.orgs, self._hold)
        self._unrecorded.clear()
        self.results.update(result.status for result in results)
        if scheduling:
            self._schedule_at = now + _TICK_SECS
        if beating:
            self._beat_at = now + status.HEARTBEAT / SECOND
        for job in jobs:
            self._send(job, bodies.get(job.session.key, b""))

    def _step(self, tx: Transaction, job: Job, outcome: Outcome, duration_ms: int) -> Step:
        decision = decide(
            job.progress, outcome, tx.now, self._settings, self._config, random.random()
        )
        return Step(job, decision, duration_ms)

    def _send(self, job: Job, body: bytes) -> None:
        if job.lease.abandoned:  # Counted, so that a job that kills its dispatcher stops.
            lost = Transient("a dispatcher died or stalled during the call")
            self._unrecorded.append((job, lost, 0))
        elif body or job.progress.poll_path:
            self._start(job, partial(deliver, self._client, body, job.progress.poll_path))
        else:
            self._unrecorded.append((job, too_large(job.session.size), 0))

    def _start(self, job: Job | None, task: Callable[[], object]) -> None:
        call = _Call(job)

        def run() -> None:
            try:
                outcome = task() if call in self._calls else None
            except BaseException as error:
                log.exception("a call failed unexpectedly")
                outcome = Transient(f"the call raised {type(error).__name__}")
            is_first = not self._replies
            self._replies.append((call, outcome, time.monotonic()))
            if is_first or len(self._replies) >= len(self._calls):  # Each wake costs a switch.
                self._wake.put(None)

        self._calls.add(call)
        self._pool.submit(run)

    def _jobs_in_flight(self) -> int:
        return len(self._calls) - self._probing

    def _is_drained(self) -> bool:
        if self._calls or self._unrecorded:
            return False
        if self._failed_probes >= _DRAIN_PROBES:
            raise Held(self._hold)
        with self._db.read() as tx:
            return self._trusted and not schedule.has_work(tx, self._timing())

    def _timing(self) -> schedule.Timing:
        inactivity = max(self._config.inactivity_timeout_secs or 0, 0) * SECOND
        settle = round(self._settings.settle_secs * SECOND)
        return schedule.Timing(settle, min(inactivity, 36500 * DAY) or None, self._settings.orgs)


def _bodies(tx: Transaction, jobs: list[Job]) -> dict[int, bytes]:
    """By session, for the jobs that will POST. One far over the limit is not worth loading."""
    posts = [
        job.session
        for job in jobs
        if not (job.lease.abandoned or job.progress.poll_path)
        and job.session.size <= 2 * MAX_REQUEST_BYTES
    ]
    return sessions.export(tx, posts) if posts else {}
