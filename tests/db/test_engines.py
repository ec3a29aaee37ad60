import hashlib
import os
import resource
import signal
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from evaluator import jobs
from evaluator.db import Database, DatabaseError, Schema, sqlite
from evaluator.store import open_store
from evaluator.store.schema import SCHEMA

from ..support.data import ended, ndjson, put, realistic
from ..support.operator import export
from ..support.processes import EVALUATOR, run

FIRST = "CREATE TABLE notes (text TEXT)"


def test_migrations_run_forward_once_and_keep_the_rows(location):
    with Database(location, Schema("test", (FIRST,))).write() as tx:
        tx.insert("notes", "text", [("kept",)])
    newer = Schema(
        "test", (FIRST, "ALTER TABLE notes ADD COLUMN rank BIGINT;\nUPDATE notes SET rank = 1")
    )
    with pytest.raises(DatabaseError):
        Database(location, Schema("test", (*newer.steps, "NOT SQL")))
    for _ in range(2):
        with Database(location, newer).read() as tx:
            assert tx.all("SELECT text, rank FROM notes") == [("kept", 1)]
    with pytest.raises(DatabaseError, match="newer release"):
        Database(location, Schema("test", (FIRST,)))


def test_released_steps_never_change():
    """The digests are of the SQL that release 0.1.0 ran on SQLite."""
    released = [schema.steps[0].format_map(sqlite._TOKENS) for schema in (SCHEMA, jobs.SCHEMA)]
    digests = [hashlib.sha256(sql.encode()).hexdigest()[:12] for sql in released]
    assert digests == ["f4e725dcfb25", "b2a544d41daf"], "add a migration instead of editing one"


def test_a_file_is_private_and_durable_and_a_newer_one_is_untouched(tmp_path):
    path = tmp_path / "a.db"
    db = open_store(path)
    with db.write() as tx:
        assert (tx.all("PRAGMA synchronous"), tx.all("PRAGMA journal_mode")) == ([(2,)], [("wal",)])
        assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}
        tx.run("UPDATE schema_versions SET version = 99")
    db.close()
    before = path.read_bytes()
    with pytest.raises(DatabaseError, match="upgrade"):
        open_store(path)
    assert path.read_bytes() == before


def test_many_processes_can_create_it_at_once(location):
    def create(number):
        return run(
            *EVALUATOR,
            "ingest",
            "-",
            "--db",
            location,
            input=ndjson(ended("s") + ended(f"s{number}")).decode(),
        )

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(create, range(6)))
    with open_store(location).read() as tx:
        assert tx.all("SELECT COUNT(*) FROM events") == [(14,)]


def test_commits_on_both_sides_of_a_fork_are_kept(location):
    code = f"""
import os
from evaluator.store import open_store
from tests.support.data import ended, put
db = open_store({location!r})
put(db, ended("before"))
child = os.fork()
for number in range(20):
    put(db, ended(f"{{child}}-{{number}}"))
db.close()
child and os.wait()
"""
    run(sys.executable, "-c", code)
    with open_store(location).read() as tx:
        assert tx.all("SELECT COUNT(*) FROM sessions") == [(41,)]


def test_a_locked_file_is_a_clear_error_and_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECS", 0.1)
    db = open_store(tmp_path / "a.db")
    put(db, ended("kept"))
    with closing(sqlite3.connect(tmp_path / "a.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(DatabaseError, match=r"a\.db: database is locked \(another program"):
            put(db, ended("late"))
        assert b"agent_end" in export(db, "kept")
    assert put(db, ended("late")) == 2


def test_readers_that_always_overlap_cannot_grow_the_log_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "MAX_LOG_BYTES", 2**20)
    db, sizes = open_store(tmp_path / "a.db"), []

    def read():
        while len(sizes) < 150:
            with db.read() as tx:
                tx.has_table("events")
                time.sleep(0.03)

    with ThreadPoolExecutor(3) as pool:
        for _ in range(3):
            pool.submit(read)
            time.sleep(0.01)
        for number in range(150):
            put(db, realistic(f"s{number}", 20))
            sizes.append((tmp_path / "a.db-wal").stat().st_size)
    assert max(sizes) < 3 * 2**20


def test_a_full_disk_is_a_clear_error_and_loses_nothing(tmp_path):
    def fill_up():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    path = tmp_path / "a.db"
    put(open_store(path), ended("kept"))
    command, large = (
        (*EVALUATOR, "ingest", "-", "--db", path),
        ndjson(realistic("large", 3000)).decode(),
    )
    failed = run(*command, input=large, check=False, preexec_fn=fill_up)
    assert (
        failed.returncode == 1
        and "disk may be full" in failed.stderr
        and "Traceback" not in failed.stderr
    )
    assert b"agent_end" in export(open_store(path), "kept")
    assert "3,000 new events" in run(*command, input=large).stdout


@pytest.mark.parametrize("location", ["mysql://u:hush@h/db", os.devnull + "/a.db", __file__])
def test_a_wrong_location_is_a_clear_error(location):
    before = Path(__file__).read_bytes()
    with pytest.raises(DatabaseError) as raised:
        open_store(location)
    assert "hush" not in str(raised.value) and Path(__file__).read_bytes() == before


@pytest.mark.postgres
def test_a_lost_connection_is_made_again(cluster):
    url = cluster.new_database()
    db = open_store(url)
    put(db, ended("before"))
    cluster.crash()
    try:
        for wrong in (url.replace("test@", "test:hush@"), url.replace("test@", "test:%hush@")):
            with pytest.raises(DatabaseError) as raised:
                open_store(wrong)
            assert "hush" not in str(raised.value)
    finally:
        cluster.start()
    assert put(db, ended("before") + ended("after")) == 2
