"""The dispatcher beside huey and Procrastinate: 8 calls in flight, fsync on every commit.

Each is timed from its first stored result to its last, so that start-up counts for none.
"""

import itertools
import json
import sqlite3
import sys
import time
from contextlib import ExitStack, closing

import psycopg

from evaluator.store import open_store
from evaluator.times import SECOND, now

from ..support.data import START, as_request, ended, put, realistic
from ..support.postgres import Cluster
from ..support.processes import EVALUATOR, Process, run, wait_for
from ..support.stubs import DONE, Stub
from .harness import Row, medians, rate, span
from .service import PEERS, host

COUNT = 6000
SLOW_COUNT = 480
BACKFILL = 50_000
FILL_HUEY = f"""
import sys
from {PEERS}.on_huey import evaluate
for body in sys.stdin: evaluate(body)
"""
FILL_PROCRASTINATE = f"""
import sys
from {PEERS}.on_procrastinate import app, evaluate
with app.open():
    app.schema_manager.apply_schema()
    evaluate.batch_defer(*({{"body": body}} for body in sys.stdin))
"""


def results_per_second(command, env, connection, table):
    def count():
        return connection.execute(f"SELECT COUNT(*) FROM {table}").fetchall()[0][0]

    with closing(connection), Process(command, env):
        first, started = wait_for(count), time.perf_counter()
        wait_for(lambda: count() == COUNT, 300, 0.03)
        return (COUNT - first) / (time.perf_counter() - started)


def behind_a_backfill(location):
    """The seconds from when a live session has settled until the evaluator has it."""
    db, arrivals = open_store(location), []
    put(db, (event for number in range(BACKFILL) for event in ended(f"old-{number}", number)))

    def answer(call):
        if b"live-" in call.body:
            arrivals.append(time.perf_counter())
        return DONE

    with Stub(answer) as stub:
        env = {"EVALUATOR_DB": location, "EVALUATOR_ENDPOINT": stub.url, "EVALUATOR_SETTLE_SECS": 1}
        with Process([*EVALUATOR, "dispatch"], env):
            wait_for(lambda: stub.calls)
            waits = []
            for org in ("default", "other", "default"):
                put(db, ended(f"live-{len(waits)}", (now() - START) / SECOND - 1), org)
                settled = time.perf_counter() + 1
                wait_for(lambda: len(arrivals) > len(waits))
                waits.append(arrivals[-1] - settled)
            assert len(stub.calls) < BACKFILL
    return max(waits)


def on_a_slow_evaluator(location, dispatchers):
    """Calls a second, when each takes 200 ms."""
    db, arrivals = open_store(location), []
    put(db, (event for number in range(SLOW_COUNT) for event in ended(f"s-{number}", number)))
    db.close()

    def answer(call):
        if b'"s-' in call.body:
            arrivals.append(time.perf_counter())
            time.sleep(0.2)
        return DONE

    with Stub(answer) as stub, ExitStack() as stack:
        env = {"EVALUATOR_DB": location, "EVALUATOR_ENDPOINT": stub.url, "EVALUATOR_SETTLE_SECS": 0}
        command = [*EVALUATOR, "dispatch", "--drain"]
        running = [stack.enter_context(Process(command, env)) for _ in range(dispatchers)]
        assert [process.wait(60) for process in running] == [0] * dispatchers
    assert len(arrivals) == SLOW_COUNT
    return SLOW_COUNT / (arrivals[-1] + 0.2 - arrivals[0])


def measure(folder):
    sessions = [realistic(f"session-{number}", 20, number) for number in range(COUNT)]
    bodies = "\n".join(json.dumps(as_request(lines)) for lines in sessions)
    files = (str(folder / f"{number}.db") for number in itertools.count())

    def ours(location, connect):
        db = open_store(location)
        put(db, itertools.chain(*sessions))
        db.close()
        env = {
            "EVALUATOR_DB": location,
            "EVALUATOR_ENDPOINT": target.url,
            "EVALUATOR_SETTLE_SECS": 0,
        }
        return results_per_second([*EVALUATOR, "dispatch"], env, connect(location), "evaluations")

    def huey():
        env = {"PEER_DB": next(files), "PEER_PORT": target.port}
        run(sys.executable, "-c", FILL_HUEY, env=env, input=bodies)
        consumer = ["-m", "huey.bin.huey_consumer", f"{PEERS}.on_huey.huey", "-w8", "-q"]
        return results_per_second(
            [sys.executable, *consumer], env, sqlite3.connect(env["PEER_DB"]), "kv"
        )

    def connect(url):
        return psycopg.connect(url, autocommit=True)

    def procrastinate():
        env = {"PEER_DB": cluster.new_database(), "PEER_PORT": target.port}
        run(sys.executable, "-c", FILL_PROCRASTINATE, env=env, input=bodies)
        connection = connect(env["PEER_DB"])
        connection.execute("CREATE TABLE replies (reply TEXT); ANALYZE")
        worker = f"from {PEERS}.on_procrastinate import app; app.run_worker(concurrency=8)"
        return results_per_second([sys.executable, "-c", worker], env, connection, "replies")

    wait = behind_a_backfill(next(files))
    yield Row(f"A live session behind {BACKFILL:,}", span(wait), "1 s", wait, at_most=1)

    with host("uvicorn", "floor:trivial") as target:
        mine, theirs = medians(lambda: ours(next(files), sqlite3.connect), huey)
        yield Row("Dispatch, SQLite", rate(mine), f"huey {rate(theirs)}", mine / theirs, 2)
        with Cluster() as cluster:
            mine, theirs = medians(lambda: ours(cluster.new_database(), connect), procrastinate)
            one, two = (on_a_slow_evaluator(cluster.new_database(), count) for count in (1, 2))
        yield Row(
            "Dispatch, PostgreSQL", rate(mine), f"Procrastinate {rate(theirs)}", mine / theirs, 5
        )
        yield Row("Two dispatchers, calls of 200 ms", rate(two), f"one {rate(one)}", two / one, 1.9)
