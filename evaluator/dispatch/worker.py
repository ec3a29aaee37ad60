"""The dispatcher's loop.

One thread owns the database. Each round, in one transaction, it records what came back, makes
jobs for due sessions, and claims as many as there are free calls. While the evaluator is
answering within milliseconds it claims some more, so that a commit is shared by many results.
"""

import logging
import os
import random
import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ..db import BadData, Database, DatabaseError, Transaction
from ..db.transaction import LIST_SIZE
from ..settings import Settings
from ..store import queue, schedule, sessions, status
from ..store.queue import Job, Step
from ..store.refresh import catch_up
from ..times import DAY, SECOND
from ..wire import MAX_REQUEST_BYTES
from .blame import Blame
from .delivery import Attempt, Client, Probe, Sign, attempt, examine, is_up, probe
from .flight import Call, Flight, no_reply
from .policy import Outcome, Transient, Undelivered, decide, failure, too_large
from .supervisor import Supervisor
from .turns import Turns

log = logging.getLogger(__name__)

_TICK_SECS = 0.1
_FAST_CALL_SECS = 0.04
_ROUNDS_AHEAD = 24  # Enough to keep the calls going while a commit on PostgreSQL is under way.
_LONGEST_WAIT_SECS = 1  # For a call that was claimed ahead. Its lease must still cover all of it.
_DOUBT_SECS = 1  # How long a failed call waits to see whether the others in flight fail too.
_PROBE_RETRY_SECS = 0.5
_SLOWEST_PROBE_SECS = 5
_CONFIG_RETRY_SECS = 15
_PING_SECS = 10  # An idle evaluator is asked this often whether it is still there.
_STOP_GRACE_SECS = 5
_DRAIN_PATIENCE_SECS = 30  # How long a drain waits for the database.
_DRAIN_PROBES = 3  # One dropped connection is not an outage.
_OVERDUE_SECS = 1  # A stuck DNS lookup can outlast the client's own deadline.
_LEASE_MARGIN_SECS = 5


class Held(Exception):
    """Draining cannot go on. The work is intact."""


class Dispatcher:
    def __init__(self, db: Database, client: Client, settings: Settings) -> None:
        self.results: Counter[str] = Counter()
        self._db = db
        self._client = client
        self._settings = settings
        self._name = f"{os.getpid()}-{secrets.token_hex(6)}"
        self._slots = min(settings.workers * settings.claim_batch, LIST_SIZE)
        self._timeout = settings.request_timeout_ms / 1000
        self._turns = Turns(settings.orgs, round((self._timeout + _LEASE_MARGIN_SECS) * SECOND))
        self._blame: Blame[Call] = Blame()
        self._flight = Flight(self._slots)
        self._draining = self._is_fast = False
        self._probe_at = self._schedule_at = self._beat_at = 0.0
        self._heard_at = self._answered_at = self._shared_until = 0.0
        self._reported: tuple[str | None, bool] = (None, False)
        self._stop_at: float | None = None

    def stop(self) -> None:
        """Finish the calls in flight, or soon release them. Safe in a signal handler."""
        self._stop_at = time.monotonic() + (0 if self._stop_at else _STOP_GRACE_SECS)
        self._flight.wake()

    def run(self, *, drain: bool = False, on_round: Callable[[], None] = lambda: None) -> bool:
        """Until `stop`, or with `drain` until no work is left. Returns whether it drained."""
        self._draining, failing_since = drain, None
        if drain:
            with self._db.write() as tx:
                queue.hasten_follow_ups(tx)
        try:
            while True:
                self._collect()
                try:
                    self._round()
                    on_round()
                    if self._stop_at and not (self._flight.jobs or self._is_undecided()):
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
                self._beat(tx)
                status.sign_off(tx, self._name)

    def _collect(self) -> None:
        """Start a probe if one is due, then wait a tick at most for replies."""
        flight, blame = self._flight, self._blame
        if not flight.is_probing and self._stop_at is None:
            self._probe_if_due()
        finished = list(flight.finished(0 if blame.settled else _TICK_SECS))
        self._is_fast = bool(finished) and all(
            call.job and call.finished - call.started < _FAST_CALL_SECS for call in finished
        )
        for call in finished:
            self._receive(call, call.reply, call.finished)
        now = time.monotonic()
        oldest = next(iter(flight.waiting.copy()), None)
        if oldest and (self._stop_at or blame.failure or now > oldest.started + _LONGEST_WAIT_SECS):
            for call in flight.recall_waiting():
                flight.remove(call)
                blame.settled.append((call, _NOT_SENT))
        flight.start_waiting()
        is_stopping = self._stop_at is not None and now >= self._stop_at
        for call in list(flight.calls):
            # A probe can be three requests, each with its own deadline.
            if now > call.started + self._timeout * (1 if call.job else 3) + _OVERDUE_SECS:
                self._receive(call, no_reply(f"no reply within {self._timeout:g} s"), now)
            elif call.job and is_stopping:
                self._receive(call, Attempt(_STOPPED, Sign.NONE), now)
        self._end_doubt(now)

    def _end_doubt(self, now: float) -> None:
        blame = self._blame
        if not blame.in_doubt:
            return
        first = blame.in_doubt[0][0]
        if not self._flight.calls or now > first.finished + _DOUBT_SECS:
            blame.give_up_doubt()
        if self._stop_at is not None:
            blame.settled += [(call, _STOPPED) for call, _ in blame.in_doubt]
            blame.in_doubt.clear()

    def _probe_if_due(self) -> None:
        now, blame, client = time.monotonic(), self._blame, self._client
        task: Callable[[], Probe | None]
        if now >= self._probe_at or (blame.needs_probe and not blame.hold):
            has_sample = blame.needs_sample
            task = (
                partial(examine, client, blame.several_failed)
                if has_sample
                else partial(probe, client)
            )
        elif now >= self._heard_at + _PING_SECS and not (self._flight.calls or blame.hold):
            has_sample, task = False, lambda: None if is_up(client) else probe(client)
        else:
            return
        self._flight.add(Call(None, task, has_sample))

    def _receive(self, call: Call, reply: Any, finished: float) -> None:
        had_company = self._flight.jobs > 1
        if not self._flight.remove(call):
            return
        if had_company:
            self._shared_until = time.monotonic()
        self._heard_at = call.finished = finished
        if call.job is None:
            outcome = getattr(reply, "outcome", None)  # Only a probe that broke down has one.
            self._probed(call, Probe(hold=outcome.cause) if outcome else reply)
            return
        if reply.sign is Sign.DROPPED and finished - call.started >= self._timeout * 0.9:
            reply = Attempt(reply.outcome, Sign.SILENT)
        if reply.sign not in (Sign.NONE, Sign.SILENT, Sign.DROPPED, Sign.UNREACHABLE):
            self._answered_at = finished
        had_company = call.started < self._shared_until
        self._blame.called(
            call, call.job.session.key, reply, had_company=had_company, is_trial=call.is_trial
        )
        if self._blame.hold and reply.sign is Sign.WORKS:
            self._probe_at = 0

    def _probed(self, call: Call, found: Probe | None) -> None:
        """None is a ping that was answered."""
        blame, held_for = self._blame, self._blame.hold
        if found is None or found.hold is None or found.fails_all:
            self._answered_at = time.monotonic()
        if found is None:
            return
        blame.probed(found, with_sample=call.with_sample)
        if held_for and not blame.hold:
            log.info("dispatch resumes")
        elif blame.hold != held_for and not self._draining:  # A drain ends with the cause instead.
            log.warning("dispatch is held: %s", blame.hold)
        if found.fault and not call.with_sample:
            log.warning("the evaluator's /config is unusable: %s", found.fault)
        wait = self._settings.config_refresh_secs
        if blame.hold:
            slower = 1 + blame.failed_probes // _DRAIN_PROBES * call.with_sample
            wait = min(wait, _PROBE_RETRY_SECS * slower, _SLOWEST_PROBE_SECS)
        elif found.config is None:
            wait = min(wait, _CONFIG_RETRY_SECS)
        self._probe_at, self._schedule_at = time.monotonic() + wait, 0

    def _round(self) -> None:
        now, blame = time.monotonic(), self._blame
        in_flight = self._flight.jobs
        is_exclusive = any(call.job and call.job.progress.alone for call in self._flight.calls)
        ahead = _ROUNDS_AHEAD * (self._slots - 1) if self._is_fast and not blame.failure else 0
        room = max(min(self._slots + ahead, LIST_SIZE) - in_flight, 0)
        free = 0 if self._stop_at or is_exclusive else blame.allowance(room)
        if any(isinstance(it, Undelivered) and it.alone for _, it in blame.settled):
            self._turns.expect_suspects()
        scheduling = now >= self._schedule_at
        beating = now >= self._beat_at or self._reported != (blame.hold, bool(blame.failure))
        if scheduling:
            catch_up(self._db, only_due=not self._draining)
        try:
            with self._db.write() as tx:
                results = queue.record(tx, [self._step(tx, *it) for it in blame.settled])
                if scheduling:
                    schedule.schedule(tx, self._timing())
                    self._turns.survey(tx)
                jobs = self._turns.claim(tx, free, is_idle=not in_flight) if free else []
                bodies = _bodies(tx, jobs)
                if beating:
                    self._beat(tx)
        except BadData:
            if not blame.settled:
                raise
            self._record_singly()
            return
        blame.settled.clear()
        self.results.update(result.status for result in results)
        if scheduling:
            self._schedule_at = now + _TICK_SECS
        if beating:
            self._beat_at = now + status.HEARTBEAT / SECOND
            self._reported = blame.hold, bool(blame.failure)
        for job in jobs:
            self._send(job, bodies.get(job.session.key, b""))
        self._flight.start_waiting()

    def _record_singly(self) -> None:
        """A reply that the database refuses becomes its session's error, and blocks no other."""
        settled = self._blame.settled
        while settled:
            try:
                self._record(*settled[-1])
            except BadData:
                self._record(settled[-1][0], failure("the database refuses a value in the reply"))
            settled.pop()

    def _record(self, call: Call, outcome: Outcome) -> None:
        with self._db.write() as tx:
            results = queue.record(tx, [self._step(tx, call, outcome)])
        self.results.update(result.status for result in results)

    def _step(self, tx: Transaction, call: Call, outcome: Outcome) -> Step:
        assert call.job
        config, jitter = self._blame.config, random.random()
        decision = decide(call.job.progress, outcome, tx.now, self._settings, config, jitter)
        return Step(call.job, decision, max(round((call.finished - call.started) * 1000), 0))

    def _beat(self, tx: Transaction) -> None:
        ago = round((time.monotonic() - self._answered_at) * SECOND)
        answered_at = tx.now - ago if self._answered_at else None
        beat = status.Heartbeat(
            tx.now, self._client.url, self._blame.hold, self._blame.failure, answered_at
        )
        status.beat(tx, self._name, self._settings.orgs, beat)

    def _send(self, job: Job, body: bytes) -> None:
        if job.lease.abandoned:  # This counts, so that a job that kills its dispatcher stops.
            lost = Transient("a dispatcher died or stalled during the call")
            self._blame.settled.append((Call(job), lost))
        elif body or job.progress.poll_path:
            task = partial(attempt, self._client, body, job.progress.poll_path)
            call = Call(job, task, is_trial=bool(self._blame.hold))
            if isinstance(self._client, Supervisor) and 0 < len(body) <= MAX_REQUEST_BYTES:
                call.offer = partial(self._client.offer, body)
            self._flight.add(call)
        else:
            self._blame.settled.append((Call(job), too_large(job.session.size)))

    def _is_undecided(self) -> bool:
        return bool(self._blame.settled or self._blame.in_doubt)

    def _is_drained(self) -> bool:
        if self._flight.calls or self._is_undecided():
            return False
        if self._blame.failed_probes >= _DRAIN_PROBES:
            raise Held(self._blame.hold)
        if self._blame.hold or self._blame.needs_probe:
            return False
        with self._db.read() as tx:
            return not schedule.has_work(tx, self._timing())

    def _timing(self) -> schedule.Timing:
        inactivity = max(self._blame.config.inactivity_timeout_secs or 0, 0) * SECOND
        settle, orgs = round(self._settings.settle_secs * SECOND), self._settings.orgs
        return schedule.Timing(
            settle, min(inactivity, 36500 * DAY) or None, orgs, not self._draining
        )


_STOPPED = Undelivered("the dispatcher was stopped during the call")
_NOT_SENT = Undelivered("")


def _bodies(tx: Transaction, jobs: list[Job]) -> dict[int, bytes]:
    """By session, for the jobs that will POST."""
    posts = [job.session for job in jobs if not (job.lease.abandoned or job.progress.poll_path)]
    return sessions.requests_to_send(tx, posts) if posts else {}
