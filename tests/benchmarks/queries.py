"""Listings, statistics and pages over 10,000 and 1,000,000 results, of three scores each."""

import itertools
import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from evaluator.times import DAY, format_time
from evaluator.web.client import HttpClient

from ..support.data import START, ndjson, realistic
from ..support.postgres import Cluster
from ..support.processes import EVALUATOR, run, serving, wait_for
from .filling import DAYS, fill
from .harness import Row, seconds, span, timed

LAST_WEEK = format_time(START + (DAYS - 7) * DAY)
PAGES = {
    "Sessions page": "/",
    "Sessions page, filtered": "/?agent=agent-1&env=prod&key=helpful&max=0.2",
    "Sessions page, rare status": "/?status=error",
    "Sessions page, by score": "/?key=helpful&sort=lowest",
    "Sessions page, by score, disjoint filters": (
        "/?key=helpful&sort=lowest&meta=tier=1&agent=agent-2"
    ),
    "Sessions page, rare metadata": "/?meta=customer=c-100",
    "Sessions page, common metadata": "/?meta=tier=1",
    "GET /v1/evaluations, rare metadata": "/v1/evaluations?meta=customer=c-100",
    "GET /v1/evaluations, common metadata": "/v1/evaluations?meta=tier=1",
    "A session's page": "/session?id=session-5000",
    "GET /v1/evaluations": "/v1/evaluations?score_filters=helpful:0.5..",
}
CHARTS = {"Evaluations": "/evaluations", "Metrics": "/usage"}
WINDOWS = {
    "90 days": "",
    "one agent": "?agent=agent-1",
    "60 days of one environment": f"?from={format_time(START + 30 * DAY)}&env=prod",
    "7 days": f"?from={LAST_WEEK}",
}
# No sums serve these, so every matching session is read.
UNSUMMED = {
    "Evaluations page, common metadata": "/evaluations?meta=tier=1",
    "Evaluations page, split by metadata": "/evaluations?split=meta.tier",
    "Metrics page, common metadata": "/usage?meta=tier=1",
}
CHART_SECS = 0.45


def unindexed(path, copy):
    """The same figures from a narrow table of scores with no index."""
    with closing(sqlite3.connect(copy)) as db:
        db.execute("ATTACH ? AS store", [str(path)])
        # With no order given, the copy would be read from an index and come out sorted by value.
        rows = "SELECT key, value, latest FROM store.scores ORDER BY evaluation"
        db.execute(f"CREATE TABLE scores AS {rows}")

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
    with Cluster() as cluster, ThreadPoolExecutor() as pool:
        places = (folder / "few.db", folder / "many.db", cluster.new_database())
        yield from compare(folder, *pool.map(fill, places, (10_000, 1_000_000, 1_000_000)))


def compare(folder, few, many, postgres):
    def evals(path, *flags):
        return lambda: run(*EVALUATOR, "evals", "--db", path, "--json", *flags).stdout

    def on_postgres(name, took, on_sqlite):
        beside = f"SQLite {span(on_sqlite)}"
        return Row(f"{name}, PostgreSQL", span(took), beside, took / on_sqlite, at_most=3)

    def scaling(name, *actions):
        small, large, other = timed(*actions, rounds=5)
        yield Row(name, span(large), f"10,000: {span(small)}", large / small, at_most=2)
        yield on_postgres(name, other, large)

    yield from scaling("`evals`", *map(evals, (few, many, postgres)))
    scan, aggregate = unindexed(many, folder / "scan.db"), evals(many, "--aggregate")
    for theirs, ours in zip(scan(), json.loads(aggregate())["score_stats"], strict=True):
        assert ours.pop("failed") == 0
        assert all(a == b or abs(a - b) < 1e-9 for a, b in zip(theirs, ours.values(), strict=True))
    whole, scanned, other = timed(aggregate, scan, evals(postgres, "--aggregate"))
    yield Row("`evals --aggregate`", span(whole), f"unindexed {span(scanned)}", scanned / whole, 5)
    yield on_postgres("`evals --aggregate`", other, whole)

    env = {"EVALUATOR_ADMIN_KEY": "key", "EVALUATOR_SETTLE_SECS": 0}
    flags = ("--app", "evaluator:app", "--db")
    with (
        serving(*flags, few, env=env) as small,
        serving(*flags, many, env=env) as large,
        serving(*flags, postgres, env=env) as other,
    ):

        def call(server, path, body=b""):
            reply = HttpClient(server.url, "key", timeout=120).request(
                "POST" if body else "GET", path, body
            )
            assert reply.status == 200, reply.body
            return reply.body

        for name, path in PAGES.items():
            yield from scaling(name, *(partial(call, it, path) for it in (small, large, other)))
        for name, path in CHARTS.items():
            first, there = timed(*(partial(call, it, path) for it in (large, other)), rounds=1)
            yield Row(f"{name} page, first view", span(first))
            yield on_postgres(f"{name} page, first view", there, first)
            for window, query in WINDOWS.items():
                took, there = timed(*(partial(call, it, path + query) for it in (large, other)))
                title = f"{name} page, {window}"
                yield Row(title, span(took), span(CHART_SECS), took / CHART_SECS, at_most=1)
                yield on_postgres(title, there, took)
        for name, path in UNSUMMED.items():
            took, there = timed(*(partial(call, it, path) for it in (large, other)), rounds=1)
            yield Row(name, span(took))
            yield on_postgres(name, there, took)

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
