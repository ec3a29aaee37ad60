"""Short ways to drive and read the operator side."""

import json
import threading
from contextlib import contextmanager

from evaluator.dispatch import health
from evaluator.dispatch.worker import Dispatcher
from evaluator.settings import Settings
from evaluator.store import evaluations, queue, schedule, sessions, status
from evaluator.store.filters import Filter
from evaluator.store.results import Result
from evaluator.times import HOUR
from evaluator.web.client import HttpClient

AT_ONCE = schedule.Timing(0, None, None)


def dispatcher(db, url, **options):
    settings = Settings(**{"settle_secs": 0, **options})
    return Dispatcher(db, HttpClient(url, timeout=settings.request_timeout_ms / 1000), settings)


def drain(db, url, **options):
    assert dispatcher(db, url, **options).run(drain=True)


@contextmanager
def dispatching(db, url, **options):
    running = dispatcher(db, url, **options)
    thread = threading.Thread(target=running.run)
    thread.start()
    try:
        yield running
    finally:
        running.stop()
        thread.join()


def finish(db, scores=lambda session_id: {"quality": 0.5}, at=None, version=None):
    """Give every ended session a result, with no evaluator. `scores` gives None for an error."""
    while True:
        with db.write() as tx:
            schedule.schedule(tx, AT_ONCE)
            jobs = [
                it for org in queue.best_lanes(tx, None) for it in queue.claim(tx, 500, HOUR, org)
            ]
            tx.now = at or tx.now
            found = [scores(job.session.header.session_id) for job in jobs]
            made = [
                Result("done", it, version=version) if it else Result("error", error="no")
                for it in found
            ]
            queue.record(tx, [queue.Step(job, it, 1) for job, it in zip(jobs, made, strict=True)])
        if not jobs:
            return


def results(db, org="default", **wanted):
    with db.read() as tx:
        return evaluations.list_evaluations(tx, Filter(org, **wanted), 10**6).rows


def jobs(db, org="default"):
    with db.read() as tx:
        return status.list_jobs(tx, Filter(org), 10**6).rows


def attempts(db, session_id):
    with db.read() as tx:
        found = status.attempts(tx, sessions.find(tx, "default", session_id).key)
    return [attempt["outcome"] for attempt in reversed(found)]


def why_stalled(db):
    with db.read() as tx:
        return health.why_stalled(tx, "default")


def without_ids(body):
    request = json.loads(body)
    return {**request, "events": [{**event, "id": 0} for event in request["events"]]}


def export(db, session_id, org="default"):
    with db.read() as tx:
        (body,) = sessions.export(tx, [sessions.find(tx, org, session_id)]).values()
    return body
