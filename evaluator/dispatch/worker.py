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

from ..db import BadData, Database, DatabaseError, Transaction
from ..db.transaction import LIST_SIZE
from ..settings import Settings
from ..store import queue, schedule, sessions, status
from ..store.queue import Job, Step
from ..store.refresh import catch_up
from ..times import DAY, SECOND
from .blame import Blame
from .delivery import Attempt, Client, Sign
from .flight import Call, Flight, no_reply
from .policy import Outcome, Transient, Undelivered, decide, failure, too_large
from .probing import OUTAGE_PROBES, Prober
from .turns import Turns

log = logging.getLogger(__name__)

_TICK_SECS = 0.1
_FAST_CALL_SECS = 0.02
_ROUNDS_AHEAD = 48  # Enough to keep the calls going while a commit on PostgreSQL is under way.
# A call that was claimed ahead waits no longer than this, so that its lease covers all of it.
_LONGEST_WAIT_SECS = 1
_DOUBT_SECS = 1  # How long a failed call waits to see whether the others in flight fail too.
_STOP_GRACE_SECS = 5
_DRAIN_PATIENCE_SECS = 30  # How long a drain waits for the database.
_OVERDUE_SECS = 1  # A stuck DNS lookup can outlast the client's own deadline.
_LEASE_MARGIN_SECS = 5

_UNANSWERED = (Sign.NONE, Sign.SILENT, Sign.DROPPED, Sign.UNREACHABLE)
_STOPPED = Undelivered("the dispatcher was stopped during the call")
_NOT_SENT = Undelivered("")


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
        self._flight = Flight(client, self._slots)
        self._prober = Prober(client, self._blame, settings, self._flight.wake)
        self._draining = self._is_fast = False
        self._schedule_at = self._beat_at = self._shared_until = 0.0
        self._reported: tuple[str | None, bool] = (None, False)
        self._stop_at: float | None = None

    def stop(self) -> None:
        """Finish the calls in flight, or soon release them. Safe in a signal handler."""
        self._stop_at = time.monotonic() + (0 if self._stop_at else _STOP_GRACE_SECS)
        self._flight.wake()

    def run(self, *, drain: bool = False, on_round: Callable[[], None] = lambda: None) -> bool:
        """Work until `stop`, or with `drain` until nothing is left. Returns whether it drained."""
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
                    if self._stop_at and not self._has_calls():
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
        """Wait a tick at most for replies, and give up on the calls that are past their time."""
        flight, blame = self._flight, self._blame
        if self._stop_at is None:
            self._prober.start_if_due(is_idle=not flight.calls)
        finished = flight.finished(0 if blame.settled else _TICK_SECS)
        took = sum(call.finished - call.started for call, _ in finished)
        self._is_fast = took < _FAST_CALL_SECS * len(finished)
        for call, made in finished:
            self._receive(call, made, call.finished)
        self._collect_probe()
        now = time.monotonic()
        oldest = next(iter(flight.waiting.copy()), None)
        if oldest and (self._stop_at or blame.failure or now > oldest.started + _LONGEST_WAIT_SECS):
            blame.settled += [(call, _NOT_SENT) for call in flight.recall_waiting()]
        flight.start_waiting()
        for call in list(flight.calls):
            if now > call.started + self._timeout + _OVERDUE_SECS:
                self._receive(call, no_reply(f"no reply within {self._timeout:g} s"), now)
            elif self._stop_at and now >= self._stop_at:
                self._receive(call, Attempt(_STOPPED, Sign.NONE), now)
        self._end_doubt(now)

    def _collect_probe(self) -> None:
        blame, held_for = self._blame, self._blame.hold
        if not self._prober.collect():
            return
        self._schedule_at = 0  # A new inactivity timeout may have made sessions due.
        if held_for and not blame.hold:
            log.info("dispatch resumes")
        elif blame.hold != held_for and not self._draining:  # A drain ends with the cause instead.
            log.warning("dispatch is held: %s", blame.hold)

    def _end_doubt(self, now: float) -> None:
        blame = self._blame
        if not blame.in_doubt:
            return
        first, _ = blame.in_doubt[0]
        is_quiet = not (self._flight.calls or self._prober.is_running)
        if is_quiet or now > first.finished + _DOUBT_SECS:
            blame.give_up_doubt()
        if self._stop_at is not None:
            blame.settled += [(call, _STOPPED) for call, _ in blame.in_doubt]
            blame.in_doubt.clear()

    def _receive(self, call: Call, made: Attempt, finished: float) -> None:
        calls = self._flight.calls
        if call not in calls:  # It was given up already.
            return
        calls.remove(call)
        if calls:
            self._shared_until = time.monotonic()
        call.finished = finished
        if made.sign is Sign.DROPPED and finished - call.started >= self._timeout * 0.9:
            made = Attempt(made.outcome, Sign.SILENT)
        self._prober.heard(finished, was_answered=made.sign not in _UNANSWERED)
        had_company = call.started < self._shared_until
        self._blame.called(
            call, call.job.session.key, made, had_company=had_company, is_trial=call.is_trial
        )
        if self._blame.hold and made.sign is Sign.WORKS:
            self._prober.hasten()

    def _room(self) -> int:
        """How many jobs this round may claim."""
        calls = self._flight.calls
        if self._stop_at or any(call.job.progress.alone for call in calls):
            return 0
        wanted = self._slots
        if self._is_fast and not self._blame.failure:
            wanted += _ROUNDS_AHEAD * (self._slots - 1)
        return self._blame.allowance(max(min(wanted, LIST_SIZE) - len(calls), 0))

    def _round(self) -> None:
        now, blame, room = time.monotonic(), self._blame, self._room()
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
                jobs = self._turns.claim(tx, room, is_idle=not self._flight.calls) if room else []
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
        if self._is_fast and 0 < len(jobs) < room:
            self._schedule_at = 0  # A fast evaluator uses up a batch of jobs in less than a tick.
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
        config, jitter = self._blame.config, random.random()
        decision = decide(call.job.progress, outcome, tx.now, self._settings, config, jitter)
        return Step(call.job, decision, max(round((call.finished - call.started) * 1000), 0))

    def _beat(self, tx: Transaction) -> None:
        heard = self._prober.answered_at
        answered_at = tx.now - round((time.monotonic() - heard) * SECOND) if heard else None
        beat = status.Heartbeat(
            tx.now, self._client.url, self._blame.hold, self._blame.failure, answered_at
        )
        status.beat(tx, self._name, self._settings.orgs, beat)

    def _send(self, job: Job, body: bytes) -> None:
        if job.lease.abandoned:  # This counts, so that a job that kills its dispatcher stops.
            lost = Transient("a dispatcher died or stalled during the call")
            self._blame.settled.append((Call(job), lost))
        elif body or job.progress.poll_path:
            self._flight.add(Call(job, body, is_trial=bool(self._blame.hold)))
        else:
            self._blame.settled.append((Call(job), too_large(job.session.size)))

    def _has_calls(self) -> bool:
        """Whether any call is in flight, or has ended and is not yet recorded."""
        return bool(self._flight.calls or self._blame.settled or self._blame.in_doubt)

    def _is_drained(self) -> bool:
        if self._has_calls() or self._prober.is_running:
            return False
        if self._blame.failed_probes >= OUTAGE_PROBES:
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


def _bodies(tx: Transaction, jobs: list[Job]) -> dict[int, bytes]:
    """The requests of the jobs that will POST, by the keys of their sessions."""
    posts = [job.session for job in jobs if not (job.lease.abandoned or job.progress.poll_path)]
    return sessions.requests_to_send(tx, posts) if posts else {}
