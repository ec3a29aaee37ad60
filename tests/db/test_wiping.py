"""What the files hold once `delete` or `prune` has returned."""

import random
import re
import sqlite3
import subprocess
import threading
import urllib.request
import zlib
from contextlib import closing, suppress

import pytest

from evaluator.db import wiping
from evaluator.store import erasure, open_store, refresh
from evaluator.store.intake import ingest

from ..store.test_schema import release  # noqa: F401
from ..support import spans
from ..support.data import ended, line, ndjson, put
from ..support.operator import export, finish
from ..support.processes import EVALUATOR, run, serving, wait_for

SECRET = re.compile(rb"private-\d+")


def scraps(folder):
    """The secrets in the database's files, in plain text or in whatever will decompress."""
    found = set()
    for path in folder.glob("e.db*"):
        # Another process reads it: closing the file here would drop this one's locks.
        data = subprocess.check_output(["cat", path])
        found.update(SECRET.findall(data))
        for start in re.finditer(b"\x78[\x01\x5e]", data):
            with suppress(zlib.error):
                block = data[start.start() : start.start() + 4096]
                found.update(SECRET.findall(zlib.decompressobj().decompress(block)))
    return found


def grow(db, count):
    """Sessions that grow in turns, so that pages split and blocks are written again."""
    rng = random.Random(1)
    names = [f"{rng.choice(['private', 'public'])}-{n}" for n in rng.sample(range(10**6), count)]
    for turn in range(3):
        rng.shuffle(names)
        lines = [
            event
            for name in names
            for event in [
                *ended(name, 5 * turn, customer=f"{name}1"),
                line(
                    name, "tool_use", 5 * turn, tool_name="t", input=f"{name}2 " * rng.randrange(99)
                ),
            ]
        ]
        put(db, lines)
        finish(db, lambda name: {f"{name}3": 0.5})
    for name in names[:20]:
        root = spans.agent("clerk", 0, 9, attributes={"session.id": name})
        call = spans.tool("t", 1, 2, root, result=f"{name}4")
        ingest(db, "default", [root, call], pytest.fail)
    return [it for it in names if "private" in it], [it for it in names if "public" in it]


def test_nothing_is_left_where_secure_delete_leaves_scraps(tmp_path):
    db = open_store(tmp_path / "e.db")
    private, public = grow(db, 600)
    kept = [export(db, name) for name in public]
    erasure.delete(db, "default", private, "me")
    db.driver.empty_log()
    assert scraps(tmp_path)
    erasure.wipe(db)
    assert not scraps(tmp_path)
    assert [export(db, name) for name in public] == kept
    put(db, [event for name in public for event in ended(name, 50)])  # With the pages it had read.
    db.driver.empty_log()
    assert not scraps(tmp_path)
    with db.read() as tx:
        assert tx.all("PRAGMA integrity_check") == [("ok",)]
    db.close()


def test_nothing_is_left_under_a_busy_server(tmp_path):
    db, key = open_store(tmp_path / "e.db"), "k" * 32
    private, public = grow(db, 300)
    stopped, sent, failures = threading.Event(), [], []

    def keep_asking(path, writes):
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/x-ndjson"}
        while not stopped.is_set():
            body = ndjson(ended(f"live-{len(sent)}") + ended(private[0])) if writes else None
            try:
                urllib.request.urlopen(urllib.request.Request(url + path, body, headers)).close()
                sent.extend([1] * writes)
            except OSError as error:
                failures.append(error)

    with serving("--db", tmp_path / "e.db", env={"EVALUATOR_ADMIN_KEY": key}) as server:
        url = server.url
        work = [("/v1/events", True), *[("/v1/sessions?limit=200", False)] * 3]
        threads = [threading.Thread(target=keep_asking, args=it) for it in work]
        try:
            for thread in threads:
                thread.start()
            wait_for(lambda: sent or failures)
            run(*EVALUATOR, "delete", *private, "--db", tmp_path / "e.db")
            assert not scraps(tmp_path)
        finally:
            stopped.set()
            for thread in threads:
                thread.join()
    assert not failures and not scraps(tmp_path)
    with db.read() as tx:
        assert tx.all("PRAGMA integrity_check") == [("ok",)]
        assert tx.all("SELECT COUNT(*) FROM sessions") == [(len(public) + len(sent),)]
    db.close()


@pytest.mark.parametrize("command", [("delete", "private-1"), ("prune", "--older-than=1s")])
def test_a_long_read_fails_the_command_and_a_second_run_finishes(
    tmp_path, cli, monkeypatch, command
):
    monkeypatch.setenv("EVALUATOR_DB", "e.db")
    monkeypatch.setattr(wiping, "PATIENCE_SECS", 0)
    monkeypatch.setattr("evaluator.db.sqlite._LOG_WAIT_SECS", 0)
    db = open_store("e.db")
    put(db, ended("private-1"))
    with db.read() as tx:
        tx.all("SELECT * FROM sessions")
        assert "Run this command again" in cli(*command, status=1).err
        assert scraps(tmp_path) and "not wiped" in cli("erasures").out
    assert cli(*command).out == "Deleted 0 sessions.\n"
    assert not scraps(tmp_path) and "not wiped" not in cli("erasures").out
    db.close()


def test_a_file_with_auto_vacuum_is_rebuilt(tmp_path, cli):
    with closing(sqlite3.connect(tmp_path / "e.db")) as connection:
        connection.executescript("PRAGMA auto_vacuum = FULL; CREATE TABLE theirs (it)")
    db = open_store(tmp_path / "e.db")
    cli("delete", *grow(db, 100)[0], "--db=e.db")
    assert not scraps(tmp_path)
    db.close()


@pytest.mark.delivery
def test_nothing_is_left_of_the_plain_payloads_of_format_1(tmp_path, cli, release):  # noqa: F811
    rng = random.Random(2)
    names = [f"{rng.choice(['private', 'public'])}-{n}" for n in rng.sample(range(10**6), 500)]
    for turn in range(3):
        lines = [
            it
            for name in names
            for it in ended(name, 5 * turn, note=f"{name} " * rng.randrange(500))
        ]
        load = (*EVALUATOR, "ingest", "-", "--db", tmp_path / "e.db")
        run(*load, input=ndjson(lines).decode(), env={"PYTHONPATH": ""}, cwd=release)
    assert len(scraps(tmp_path)) > 200
    cli("delete", *[name for name in names if "private" in name], "--db=e.db")
    assert not scraps(tmp_path)


def late_trace(db):
    """Erase a session, and store the children of a new trace. Returns the root that names it."""
    put(db, ended("s"))
    erasure.delete(db, "default", ["s"], "me")
    erasure.wipe(db)
    root = spans.agent("clerk", 0, 9, attributes={"session.id": "s"})
    ingest(db, "default", [spans.tool("private-1", 1, 2, root)], pytest.fail)
    refresh.catch_up(db)
    return root


def test_ingest_wipes_the_late_spans_of_an_erased_session(tmp_path, cli):
    db = open_store(tmp_path / "e.db")
    (tmp_path / "root.jsonl").write_bytes(ndjson([spans.document([late_trace(db)])]))
    assert scraps(tmp_path)
    cli("ingest", "root.jsonl", "--db", "e.db")
    assert not scraps(tmp_path)
    db.close()


def test_serve_wipes_the_late_spans_of_an_erased_session(tmp_path):
    db = open_store(tmp_path / "e.db")
    ingest(db, "default", [late_trace(db)], pytest.fail)
    assert scraps(tmp_path)
    with serving("--db", tmp_path / "e.db"):
        wait_for(lambda: not scraps(tmp_path))
    db.close()


def test_an_owed_wipe_is_no_erasure_and_is_done_once(db, monkeypatch):
    ingest(db, "default", [late_trace(db)], pytest.fail)
    with db.read() as tx:
        assert len(erasure.list_erasures(tx, "default")) == 1
    wipes = []
    monkeypatch.setattr(db.driver, "wipe", lambda: wipes.append(1))
    erasure.wipe(db)
    erasure.wipe(db)
    assert wipes == [1]
