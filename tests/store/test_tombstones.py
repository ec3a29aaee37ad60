import json
import urllib.request

import pytest

from evaluator.store import erasure, open_store, refresh
from evaluator.store.intake import ingest
from evaluator.times import DAY, LATEST, now

from ..support import spans
from ..support.data import as_request, ended, line, ndjson, put
from ..support.operator import export
from ..support.processes import serving, wait_for

CHAT = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
FORMS = {
    "events": (ended("s"), 2),
    "export": ([as_request(ended("s"))], 2),
    "transcript": ([{"session_id": "s", "messages": CHAT}], None),
    "spans": ([spans.document(spans.turn("s"))], 4),
}


def delete(db):
    assert erasure.delete(db, "default", ["s"], "me") == 1


def prune(db):
    assert erasure.prune(db, "default", now() + DAY, "me") == 1


def send(db, batch, **options):
    intake = ingest(db, "default", batch, pytest.fail, **options)
    refresh.catch_up(db)
    return intake


def names(db):
    with db.read() as tx:
        return sorted(name for (name,) in tx.all("SELECT session_id FROM sessions"))


def count(db, table):
    with db.read() as tx:
        return tx.all(f"SELECT COUNT(*) FROM {table}")[0][0]


@pytest.mark.parametrize("erase", [delete, prune])
@pytest.mark.parametrize("form", FORMS)
def test_a_file_is_passed_over_until_it_is_restored(db, location, cli, tmp_path, form, erase):
    lines, size = FORMS[form]
    (tmp_path / "a.jsonl").write_bytes(ndjson(lines))
    load = ("ingest", "a.jsonl", "--db", location)
    first = cli(*load, "--json").json
    size = size or first["new"]
    erase(db)
    again = {"accepted": size, "new": 0, "skipped": 0, "passed_over": size}
    assert cli(*load, "--json").json == again
    assert f"0 new events; {size} passed over" in cli(*load).out
    assert (names(db), count(db, "spans")) == ([], 0)
    assert cli(*load, "--restore", "--json").json == first
    assert (names(db), count(db, "tombstones")) == (["s"], 0)


def test_a_deleted_id_takes_nothing_new(db):
    put(db, ended("s"))
    delete(db)
    assert put(db, ended("s", 100)) == 0
    assert send(db, spans.turn("s")).passed_over == 4
    assert (names(db), count(db, "spans")) == ([], 0)
    assert put(db, ended("s"), "other") == 2


def test_a_pruned_chat_resumes_without_its_past(db):
    old = [*ended("s"), {**line("s", "error"), "timestamp": "2099-01-01T00:00:00Z"}]
    put(db, old)
    prune(db)
    assert put(db, old + ended("s", 100)) == 2
    assert put(db, old) == 0
    assert len(json.loads(export(db, "s"))["events"]) == 2


def test_a_pruned_chat_resumes_in_a_new_trace(db):
    old = spans.turn("s")
    send(db, old)
    prune(db)
    assert send(db, old + spans.turn("s", start=1000)).passed_over == len(old)
    assert (names(db), count(db, "traces")) == (["s"], 1)


def test_a_pruned_transcript_is_taken_once_it_is_longer(db):
    put(db, [{"session_id": "s", "messages": CHAT}])
    prune(db)
    assert put(db, [{"session_id": "s", "messages": CHAT * 2}]) > 0


def test_deleting_a_pruned_id_bars_it_for_good(db):
    put(db, ended("s"))
    prune(db)
    assert erasure.delete(db, "default", ["s"], "me") == 0
    assert put(db, ended("s", 100)) == 0


@pytest.mark.parametrize("erase", [delete, prune])
def test_spans_that_come_again_without_their_root_make_no_session(db, erase):
    root, *children = spans.turn("s")
    send(db, [root, *children])
    erase(db)
    assert send(db, children).passed_over == len(children)
    assert (names(db), count(db, "spans")) == ([], 0)
    send(db, children, restore=True)
    send(db, [root], restore=True)
    assert names(db) == ["s"]


def test_a_new_trace_goes_once_its_root_names_a_deleted_session(db):
    put(db, ended("s"))
    delete(db)
    root, *children = spans.turn("s")
    for batch in (children, [root], children):
        send(db, batch)
    assert (names(db), count(db, "spans"), count(db, "payloads")) == ([], 0, 0)


def test_a_trace_that_joins_another_session_leaves_no_tombstone(db):
    root, *children = spans.turn("s")
    send(db, children)
    send(db, [root])
    assert (names(db), count(db, "tombstones"), count(db, "erasures")) == (["s"], 0, 0)


def test_each_database_hashes_an_id_in_its_own_way(tmp_path):
    digests = set()
    for name in ("a.db", "b.db"):
        db = open_store(tmp_path / name)
        put(db, ended("s"))
        delete(db)
        with db.read() as tx:
            digests.update(
                tx.all("SELECT digest FROM tombstones WHERE last_event_at = :it", it=LATEST)
            )
        db.close()
    assert len(digests) == 2


def test_a_server_takes_it_from_no_watched_file_and_no_body(tmp_path):
    spool, path = tmp_path / "spool", tmp_path / "e.db"
    spool.mkdir()
    (spool / "a.jsonl").write_bytes(ndjson(ended("s")))
    db, key = open_store(path), "k" * 32
    with serving("--db", path, "--watch", spool, env={"EVALUATOR_ADMIN_KEY": key}) as server:
        wait_for(lambda: names(db) == ["s"])
        delete(db)
        with open(spool / "a.jsonl", "ab") as file:
            file.write(ndjson(ended("s", 5) + ended("t")))
        wait_for(lambda: "t" in names(db))
        (spool / "a.jsonl").rename(spool / "b.jsonl")
        with open(spool / "b.jsonl", "ab") as file:
            file.write(ndjson(ended("u")))
        wait_for(lambda: "u" in names(db))
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/x-ndjson"}
        request = urllib.request.Request(f"{server.url}/v1/events", ndjson(ended("s")), headers)
        with urllib.request.urlopen(request) as reply:
            assert json.load(reply)["accepted"] == 2
    assert names(db) == ["t", "u"]
    db.close()


def test_a_watched_chat_with_no_id_stays_deleted_as_it_grows_and_moves(tmp_path):
    spool = tmp_path / "spool"
    spool.mkdir()
    (spool / "a.jsonl").write_bytes(ndjson(CHAT))
    db = open_store(tmp_path / "e.db")

    def grow_and_wait(name, marker):
        with open(spool / name, "ab") as file:
            file.write(ndjson(CHAT))
        (spool / f"z{marker}.jsonl").write_bytes(ndjson(ended(marker)))
        wait_for(lambda: marker in names(db))

    with serving("--db", tmp_path / "e.db", "--watch", spool):
        erasure.delete(db, "default", wait_for(lambda: names(db)), "me")
        grow_and_wait("a.jsonl", "t")
        (spool / "a.jsonl").rename(spool / "b.jsonl")
        grow_and_wait("b.jsonl", "u")
    assert names(db) == ["t", "u"]
    db.close()
