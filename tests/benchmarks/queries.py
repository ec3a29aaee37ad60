"""Listings, statistics and pages over 10,000 and 1,000,000 results, of three scores each."""

import itertools
import json
import random
import sqlite3
import threading
from contextlib import closing

from evaluator.ingest.event_lines import read_event
from evaluator.store import open_store, queue, schedule
from evaluator.store.intake import ingest
from evaluator.store.results import Result
from evaluator.times import DAY, SECOND, format_time
from evaluator.web.client import HttpClient

from ..support.data import START, line, ndjson, realistic
from ..support.processes import EVALUATOR, run, serving, wait_for
from .harness import Row, seconds, span, timed

DAYS = 90
LAST_WEEK = format_time(START + (DAYS - 7) * DAY)
PAGES = {
    "Sessions page": "/",
    "Sessions page, filtered": "/?agent=agent-1&env=prod&key=helpful&max=0.2",
    "Sessions page, rare status": "/?status=error",
    "Sessions page, rare metadata": "/?meta=customer=c-100",
    "Sessions page, common metadata": "/?meta=tier=1",
    "GET /v1/evaluations, rare metadata": "/v1/evaluations?meta=customer=c-100",
    "GET /v1/evaluations, common metadata": "/v1/evaluations?meta=tier=1",
    "A session's page": "/session?id=session-5000",
    "GET /v1/evaluations": "/v1/evaluations?score_filters=helpful:0.5..",
}


def fill(path, count):
    """Through the real store, a batch at a time, with the clock set to when each batch ran."""
    db, rng = open_store(path), random.Random(count)

    def events(number):
        at = number * DAYS * 86400 / count
        names = {"agent": f"agent-{rng.randrange(3)}", "environment": rng.choice(["prod", "dev"])}
        used = {"model": "m-1", "input_tokens": 900, "output_tokens": 80, "duration_ms": 700}
        about = {"customer": f"c-{number // 60}", "tier": number % 3}
        steps = {"agent_start": about, "model_response": used, "agent_end": {}}
        for step, (kind, fields) in enumerate(steps.items()):
            yield read_event(line(f"session-{number}", kind, at + step, **names, **fields), None)

    def result():
        if rng.random() < 0.01:
            return Result("error", error="HTTP 500")
        scores = {"helpful": rng.random(), "passed": float(rng.random() < 0.8)}
        return Result("done", {**scores, "tools": rng.randrange(9) / 8}, version="1")

    for first in range(0, count, 500):
        ingest(db, "default", itertools.chain(*map(events, range(first, first + 500))), print)
        with db.write() as tx:
            schedule.schedule(tx, schedule.Timing(0, None, None))
            jobs = queue.claim(tx, 500, SECOND, "default")
            tx.now = START + first * DAYS * DAY // count
            queue.record(tx, [queue.Step(job, result(), 5) for job in jobs])
    db.close()
    return path


def unindexed(path, copy):
    """The same figures from a narrow table of scores with no index."""
    with closing(sqlite3.connect(copy)) as db:
        db.execute("ATTACH ? AS store", [str(path)])
        db.execute("CREATE TABLE scores AS SELECT key, value, latest FROM store.scores")

    def scan():
        with closing(sqlite3.connect(copy)) as db:
            source = "FROM main.scores WHERE latest = 1"
            sums = f"SELECT key, COUNT(*), AVG(value), MIN(value), MAX(value) {source} GROUP BY key"
            middle = f"SELECT value {source} AND key = ? ORDER BY value LIMIT ? OFFSET ?"
            found = []
            for key, count, *rest in db.execute(sums).fetchall():
                values = db.execute(middle, [key, 2 - count % 2, (count - 1) // 2]).fetchall()
                found.append([key, count, *rest, sum(value for (value,) in values) / len(values)])
            return found

    return scan


def measure(folder):
    yield from compare(folder, fill(folder / "few.db", 10_000), fill(folder / "many.db", 1_000_000))


def compare(folder, few, many):
    def evals(path, *flags):
        return lambda: run(*EVALUATOR, "evals", "--db", path, "--json", *flags).stdout

    def scaling(name, small, large, rounds):
        small, large = timed(small, large, rounds=rounds)
        return Row(
            f"{name}, 1M results", span(large), f"10,000: {span(small)}", large / small, at_most=2
        )

    yield scaling("`evals`", evals(few), evals(many), 7)
    scan, aggregate = unindexed(many, folder / "scan.db"), evals(many, "--aggregate")
    for theirs, ours in zip(scan(), json.loads(aggregate())["score_stats"], strict=True):
        assert all(a == b or abs(a - b) < 1e-9 for a, b in zip(theirs, ours.values(), strict=True))
    whole, scanned = timed(aggregate, scan)
    yield Row(
        "`evals --aggregate`, 1M results",
        span(whole),
        f"unindexed {span(scanned)}",
        scanned / whole,
        5,
    )

    env = {"EVALUATOR_ADMIN_KEY": "key", "EVALUATOR_SETTLE_SECS": 0}
    flags = ("--app", "evaluator:app", "--db")
    with serving(*flags, few, env=env) as small, serving(*flags, many, env=env) as large:

        def call(server, path, body=b""):
            reply = HttpClient(server.url, "key", timeout=120).request(
                "POST" if body else "GET", path, body
            )
            assert reply.status == 200, reply.body
            return reply.body

        for name, path in PAGES.items():
            yield scaling(name, lambda p=path: call(small, p), lambda p=path: call(large, p), 15)
        week = timed(evals(many, "--aggregate", "--from", LAST_WEEK))[0]
        for name, path in (("Evaluations", "/evaluations"), ("Metrics", "/usage")):
            for window, query, base in (
                ("90 days", "", whole),
                ("7 days", f"?from={LAST_WEEK}", week),
            ):
                (took,) = timed(lambda p=path + query: call(large, p))
                beside = f"`--aggregate` {span(base)}"
                yield Row(
                    f"{name} page, {window} of 1M", span(took), beside, took / base, at_most=2
                )

        def pipeline(tag):
            sessions = (realistic(f"{tag}-{n}", 20, DAYS * 86400) for n in range(800))
            body = ndjson(itertools.chain(*sessions))

            def post_and_wait():
                call(large, "/v1/events", body)
                last = f"/v1/evaluations?session_id={tag}-799"
                wait_for(lambda: json.loads(call(large, last))["evaluations"], 120)

            return seconds(post_and_wait)

        def read():
            while not done.is_set():
                call(large, "/evaluations")

        quiet, done, reader = pipeline("quiet"), threading.Event(), threading.Thread(target=read)
        reader.start()
        busy = pipeline("busy")
        done.set()
        reader.join()
        yield Row(
            "800 sessions in and scored, under chart reads",
            span(busy),
            f"alone {span(quiet)}",
            busy / quiet,
        )
