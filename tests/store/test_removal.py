import pytest

from evaluator.store import erasure, labels, queue, removal, schedule
from evaluator.store.intake import ingest
from evaluator.store.results import Result
from evaluator.times import HOUR

from ..support import spans
from ..support.data import START, ended, put, realistic
from ..support.operator import AT_ONCE, attempts, export, finish, jobs, results

REFERENCES = {"session", "session_id", "trace", "trace_id", "evaluation", "job"}


def columns(db):
    sql = (
        "SELECT table_name, column_name FROM information_schema.columns"
        " WHERE table_schema = current_schema()"
        if db.driver.name == "PostgreSQL"
        else "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table'"
    )
    with db.read() as tx:
        return tx.all(sql)


def counts(db):
    with db.read() as tx:
        return {it: tx.all(f"SELECT COUNT(*) FROM {it}")[0][0] for it in removal.TABLES}


def fill(db):
    """A session with events, spans, metadata, a result, and a job that has failed once."""
    ingest(db, "default", spans.turn("old"), pytest.fail)
    put(db, realistic("old", 10) + ended("old", 5, customer="c-1"))
    with db.write() as tx:
        schedule.schedule(tx, AT_ONCE)
        (job,) = queue.claim(tx, 1, HOUR, "default")
        queue.record(tx, [queue.Step(job, Result("done", {"quality": 0.5}), 1)])
    put(db, ended("old", 9))
    with db.write() as tx:
        schedule.schedule(tx, AT_ONCE)
        ((key,),) = tx.all("SELECT id FROM sessions")
        ((evaluation,),) = tx.all("SELECT id FROM evaluations")
        tx.insert("failures", "evaluation, key, org", [(evaluation, "tone", "default")])
        names = "session, job, fence, org, at, outcome, duration_ms"
        tx.insert("attempts", names, [(key, 1, 1, "default", 0, "retry", 1)])
        tx.insert("stale_sessions", "org, session_id, size, due_at", [("default", "old", 1, 2**60)])
        names = "session, name, reviewer, review, claimed_until"
        tx.insert("turns", names, [(key, "good", "me", "mine", 0)])
        labels.put(tx, "default", key, "good", True, "me")
    return key


def test_every_table_that_refers_to_a_session_is_listed(db):
    assert {table for table, name in columns(db) if name in REFERENCES} == set(removal.TABLES)


def test_deleting_empties_every_listed_table(db):
    fill(db)
    assert counts(db)["jobs"] and counts(db)["spans"] and counts(db)["metadata"]
    erasure.delete(db, "default", ["old"], "me")
    assert not any(counts(db).values())


def test_a_session_that_reuses_a_key_inherits_nothing(db):
    key = fill(db)
    erasure.delete(db, "default", ["old"], "me")
    put(db, ended("new", goal="g"))
    alone = counts(db)
    with db.read() as tx:
        assert tx.all("SELECT id FROM sessions") == [(key,)] or db.driver.name == "PostgreSQL"
    assert (results(db), jobs(db), attempts(db, "new")) == ([], [], [])
    assert export(db, "new").count(b"event_type") == 2
    put(db, ended("new", goal="g"), "other")
    assert counts(db) == {table: 2 * count for table, count in alone.items()}


def test_removal_leaves_no_trace_and_spares_the_rest(db):
    def row_counts():
        tables = (
            "sessions",
            "events",
            "payloads",
            "calls",
            "tags",
            "evaluations",
            "scores",
            "jobs",
        )
        with db.read() as tx:
            return [tx.all(f"SELECT COUNT(*) FROM {table}") for table in tables]

    put(db, realistic("old", 10), "other")
    put(db, realistic("new", 10, 7200))
    finish(db)
    before = row_counts()
    put(
        db,
        [event for n in range(250) for event in realistic(f"old{n}", 6)]
        + realistic("named", 10, 7200),
    )
    finish(db)
    assert erasure.prune(db, "default", START + HOUR, "me") == 250
    assert erasure.delete(db, "default", ["named"], "me") == 1
    assert row_counts() == before
