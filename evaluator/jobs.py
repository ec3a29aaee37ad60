"""Durable background jobs behind `JobPending`.

A job is a ticket, which its polls read, and a row in the leased queue, which holds the transcript
until there is a reply. Any process that shares the database can run a job or answer its poll.
"""

import hashlib
import json
import logging
import os
import random
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any

from .db import Database, DatabaseError, Schema
from .db.queue import COLUMNS, Lease, Queue
from .jsontext import dumps
from .threads import resolve
from .times import DAY, SECOND
from .web.errors import backoff
from .wire import EvalError, EvalRequest, JobPending, Reply, as_reply

log = logging.getLogger(__name__)

SCHEMA = Schema(
    "jobs",
    (
        f"""
        CREATE TABLE tickets (
            token TEXT PRIMARY KEY,
            name TEXT NOT NULL,
            digest TEXT UNIQUE,  -- Of the request, until the reply is collected.
            created_at BIGINT NOT NULL,
            reply TEXT,
            expires_at BIGINT
        );
        CREATE INDEX tickets_by_expiry ON tickets (expires_at);
        CREATE TABLE ticket_work ({COLUMNS},
            name TEXT NOT NULL,
            token TEXT NOT NULL,
            failures BIGINT NOT NULL DEFAULT 0,
            request TEXT NOT NULL
        );
        CREATE INDEX ticket_work_by_due ON ticket_work (name, due_at);
        """,
    ),
)
_QUEUE = Queue("ticket_work", "token, failures, request")
_KEEP_UNCOLLECTED = 7 * DAY
_KEEP_COLLECTED = DAY  # The answer to a poll can be lost on its way.


class Jobs:
    """Runs `handler` in the background. Register `submit` and `lookup` with an `Evaluator`.

    Each process runs at most `workers` jobs at once. A job that raises, replies with `retry`,
    outlasts `timeout` seconds or dies with its process is tried again, `max_attempts` times in all;
    a death is noticed within `lease_secs`. Evaluators with different handlers that share a database
    each need a `name`.
    """

    def __init__(
        self,
        handler: Callable[[EvalRequest], Any],
        db: str | os.PathLike[str],
        *,
        workers: int = 4,
        max_attempts: int = 5,
        timeout: float = 1800,
        lease_secs: float = 15,
        name: str = "default",
    ) -> None:
        if min(workers, max_attempts) < 1 or min(timeout, lease_secs) <= 0:
            raise ValueError("workers, max_attempts, timeout and lease_secs must be above 0")
        self._handler = handler
        self._db = Database(db, SCHEMA)
        self._workers = workers
        self._max_attempts = max_attempts
        self._timeout = timeout
        self._lease = round(lease_secs * SECOND)
        self._name = name
        # Threads do not survive a fork, so they are kept by process id.
        self._threads: dict[int, list[threading.Thread]] = {}
        self._submitted = threading.Semaphore(0)
        self._closed = False

    def submit(self, request: EvalRequest) -> JobPending:
        """Store the job, unless the same one is still uncollected."""
        self.start()
        text = json.dumps(request.to_dict(), separators=(",", ":"))
        digest = hashlib.sha256(f"{self._name!a}{text}".encode()).hexdigest()
        with self._db.write() as tx:
            tx.exclude(digest)
            for (token,) in tx.all("SELECT token FROM tickets WHERE digest = :it", it=digest):
                return JobPending(token, 1)
            token = secrets.token_hex(16)
            ticket = (token, self._name, digest, tx.now)
            tx.insert("tickets", "token, name, digest, created_at", [ticket])
            work = (tx.now, self._name, token, text)
            tx.insert("ticket_work", "due_at, name, token, request", [work])
        self._submitted.release()
        return JobPending(token, 1)

    def lookup(self, job_id: str) -> Reply | None:
        self.start()
        if not (job_id.isascii() and job_id.isalnum()):
            return None
        with self._db.read() as tx:
            sql = "SELECT reply, digest, created_at FROM tickets WHERE token = :it AND name = :name"
            rows = tx.all(sql, it=job_id, name=self._name)
            now = tx.now
        if not rows:
            return None
        reply, uncollected, created_at = rows[0]
        if reply is None:  # The longer a job has waited, the less often it is worth a poll.
            return JobPending(job_id, min(1 + (now - created_at) // SECOND // 5, 30))
        if uncollected:
            with self._db.write() as tx:
                sql = "UPDATE tickets SET digest = NULL, expires_at = :at WHERE token = :it"
                tx.run(sql, at=tx.now + _KEEP_COLLECTED, it=job_id)
        return as_reply(json.loads(reply))

    def start(self) -> None:
        """Start this process's workers. The first `submit` or `lookup` does so anyway."""
        threads: list[threading.Thread] = []
        if self._threads.setdefault(os.getpid(), threads) is threads:
            for _ in range(self._workers):
                threads.append(threading.Thread(target=self._work, name="jobs", daemon=True))
                threads[-1].start()

    def close(self) -> None:
        """Stop this process's workers, once they have finished the jobs that they are running."""
        self._closed = True
        self._submitted.release(self._workers)
        for thread in self._threads.get(os.getpid(), []):
            thread.join()
        self._db.close()

    def _work(self) -> None:
        while not self._closed:
            try:
                with self._db.write() as tx:
                    tx.run("DELETE FROM tickets WHERE expires_at < :now", now=tx.now)
                    claimed = _QUEUE.claim(tx, 1, self._lease, "name = :name", name=self._name)
                    for lease, (_, failures, _) in claimed:
                        if lease.abandoned:
                            _QUEUE.update(tx, lease, failures=failures + 1)
                for lease, (token, failures, request) in claimed:
                    self._run(lease, token, failures + lease.abandoned, request)
            except DatabaseError as error:
                log.error("jobs are waiting for the database: %s", error)
                claimed = []
            if not claimed:
                self._submitted.acquire(timeout=1)

    def _run(self, lease: Lease, token: str, failures: int, request: str) -> None:
        outcome: dict[str, Any] | str = "its process died"
        if failures < self._max_attempts:
            outcome = self._attempt(lease, request)
        failed = isinstance(outcome, str) or "retry" in outcome
        failures = min(failures + failed, self._max_attempts)
        if isinstance(outcome, str):
            outcome = EvalError(f"the job failed {failures} times; at last {outcome}").to_dict()
        with self._db.write() as tx:
            if failed and failures < self._max_attempts:
                wait = round(backoff(failures, 1, 60, random.random()) * SECOND)
                _QUEUE.update(tx, lease, leased=0, failures=failures, due_at=tx.now + wait)
            elif _QUEUE.held(tx, [lease]):
                _QUEUE.remove(tx, [lease])
                sql = "UPDATE tickets SET reply = :reply, expires_at = :at WHERE token = :it"
                tx.run(sql, reply=dumps(outcome), at=tx.now + _KEEP_UNCOLLECTED, it=token)

    def _attempt(self, lease: Lease, request: str) -> dict[str, Any] | str:
        """The reply, or what went wrong. The handler gets a thread; this one keeps the lease."""
        outcomes: list[dict[str, Any] | str] = []
        thread = threading.Thread(target=lambda: outcomes.append(self._call(request)), daemon=True)
        thread.start()
        deadline = time.monotonic() + self._timeout
        while (left := deadline - time.monotonic()) > 0:
            thread.join(min(left, self._lease / SECOND / 3))
            if outcomes:
                return outcomes[0]
            try:
                with self._db.write() as tx:
                    _QUEUE.update(tx, lease, due_at=tx.now + self._lease)
            except DatabaseError as error:
                log.error("a job's lease could not be renewed: %s", error)
        return f"it ran for over {self._timeout:g} s"

    def _call(self, request: str) -> dict[str, Any] | str:
        try:
            reply = as_reply(resolve(self._handler(EvalRequest.from_json(request))))
            if isinstance(reply, JobPending):
                reply = EvalError("a job's handler cannot itself return JobPending")
            return reply.to_dict()
        except BaseException as error:
            log.exception("job handler failed")
            return f"it raised {type(error).__name__}"
