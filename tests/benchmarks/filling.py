"""A store of any size, quickly: 10,000 sessions go through the real code, and SQL copies them.

A copy has later ids and times, and slightly lower scores. It has no events.
"""

import itertools
import random
import sqlite3
from contextlib import closing

import psycopg

from evaluator.ingest.event_lines import read_event
from evaluator.store import open_store, queue, schedule
from evaluator.store.intake import ingest
from evaluator.store.results import Result
from evaluator.times import DAY, HOUR, SECOND

from ..support.data import START, line

DAYS, REAL = 90, 10_000
TABLES = ("sessions", "tags", "metadata", "calls", "evaluations", "scores")


def fill(location, count):
    period = DAYS * DAY * REAL // count
    _fill_real(location, period)
    if str(location).startswith("postgresql:"):
        with psycopg.connect(location, autocommit=True) as db:
            db.execute("SET maintenance_work_mem = '512MB'")
            indexes = (
                "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'public'"
                " AND indexdef NOT LIKE '%UNIQUE%'"
            )
            _multiply(db, indexes, count // REAL, period)
            db.execute("VACUUM ANALYZE")
    else:
        with closing(sqlite3.connect(location, isolation_level=None)) as db:
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000000")
            indexes = "SELECT name, sql FROM sqlite_master WHERE sql LIKE 'CREATE INDEX%'"
            _multiply(db, indexes, count // REAL, period)
            db.execute("UPDATE sqlite_sequence SET seq = ? WHERE name = 'jobs'", [count])
            db.execute("PRAGMA journal_mode = WAL")
    return location


def _fill_real(location, period):
    """A batch at a time, with the clock set to when each batch ran."""
    db, rng = open_store(location), random.Random(period)

    def events(number):
        at = number * period / SECOND / REAL
        agent = rng.randrange(3)
        names = {"agent": f"agent-{agent}", "environment": rng.choice(["prod", "dev"])}
        used = {"model": "m-1", "input_tokens": 900, "output_tokens": 80}
        used["duration_ms"] = rng.randrange(5000)
        about = {"customer": f"c-{number // 60}", "tier": agent}
        steps = {"agent_start": about, "model_response": used, "agent_end": {}}
        for step, (kind, fields) in enumerate(steps.items()):
            yield read_event(line(f"session-{number}", kind, at + step, **names, **fields), None)

    def result():
        if rng.random() < 0.01:
            return Result("error", error="HTTP 500")
        scores = {"helpful": rng.random(), "passed": float(rng.random() < 0.8)}
        return Result("done", {**scores, "tools": rng.randrange(9) / 8}, version="1")

    for first in range(0, REAL, 500):
        ingest(db, "default", itertools.chain(*map(events, range(first, first + 500))), print)
        with db.write() as tx:
            schedule.schedule(tx, schedule.Timing(0, None, None))
            jobs = queue.claim(tx, 500, SECOND, "default")
            tx.now = START + first * period // REAL
            queue.record(tx, [queue.Step(job, result(), 5) for job in jobs])
    db.close()


def _multiply(db, find_indexes, times, period):
    indexes = db.execute(find_indexes).fetchall()
    for name, _ in indexes:
        db.execute(f"DROP INDEX {name}")
    for table in TABLES:
        db.execute(f"CREATE TEMP TABLE originals AS SELECT * FROM {table}")
        columns = [it[0] for it in db.execute(f"SELECT * FROM {table} LIMIT 0").description]
        for copy in range(1, times):
            moved = _moved(table, copy, copy * period)
            values = ", ".join(moved.get(it, it) for it in columns)
            db.execute(f"INSERT INTO {table} SELECT {values} FROM originals")
        db.execute("DROP TABLE originals")
    for _, definition in indexes:
        db.execute(definition)


def _moved(table, copy, delay):
    times = ("started_at", "ended_at", "last_event_at", "completed_at")
    return {
        **{it: f"{it} + {copy * REAL}" for it in ("id", "session", "evaluation")},
        **{it: f"{it} + {delay}" for it in times},
        "hour": f"(started_at + {delay}) / {HOUR}",
        "session_id": f"session_id || '-{copy}'",
        "value": f"CASE name WHEN 'customer' THEN value || '-{copy}' ELSE value END"
        if table == "metadata"
        else f"CASE key WHEN 'helpful' THEN value * {1 - copy / 1e6} ELSE value END",
    }
