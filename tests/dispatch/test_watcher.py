import gzip
import json
import os
import random
import shutil
import threading
from itertools import pairwise

import pytest

from evaluator.dispatch import watcher
from evaluator.store import refresh

from ..support.data import line, ndjson


class Spool:
    """Each `poll` is a new watcher, as after a restart. It returns how many items were read."""

    def __init__(self, db, folder, monkeypatch):
        self.db, self.folder, self.file = db, folder, folder / "log.jsonl"
        folder.mkdir()
        ingest = watcher.ingest

        def counting(db, org, items, *rest, **options):
            items = list(items)
            self.items += len(items)
            return ingest(db, org, items, *rest, **options)

        monkeypatch.setattr(watcher, "ingest", counting)

    def poll(self, appended=b"", file=None):
        if appended:
            with (file or self.file).open("ab") as opened:
                opened.write(appended)
        self.items, it = 0, watcher.Watcher(self.db, "default", [str(self.folder)])
        it._catch_up(it._scan(), threading.Event())
        return self.items

    def sizes(self):
        refresh.catch_up(self.db)
        with self.db.read() as tx:
            return [n for (n,) in tx.all("SELECT event_count FROM sessions ORDER BY id")]


@pytest.fixture
def spool(db, tmp_path, monkeypatch):
    return Spool(db, tmp_path / "spool", monkeypatch)


def notes(start, stop):
    return ndjson(line("s", "note", second) for second in range(start, stop))


def message(number, text="turn"):
    return ndjson([{"role": ("user", "assistant")[number % 2], "content": f"{text} {number}"}])


def test_only_what_was_appended_is_read(spool):
    assert [spool.poll(notes(0, 900)), spool.poll(notes(900, 901)), spool.poll()] == [900, 1, 0]
    assert spool.sizes() == [901]


def test_any_cuts_give_each_line_once_with_its_number(spool, caplog):
    rng, retry = random.Random(0), json.dumps(line("s", "retry", why="é"), ensure_ascii=False)
    data = notes(1, 9) + f"{retry}\r\n".encode() * 5 + b"oops\n" + notes(9, 10) * 4
    cuts = [0, *sorted(rng.sample(range(1, len(data)), 60)), len(data)]
    assert sum(spool.poll(data[a:b]) for a, b in pairwise(cuts)) == 17
    assert spool.sizes() == [17]
    assert caplog.messages == [f"{spool.file}:14: not a JSON object"]


@pytest.mark.parametrize("indent, value", [(None, 1), (None, float("nan")), (None, "é"), (2, 1)])
def test_identical_lines_that_come_one_by_one_are_all_kept(spool, indent, value):
    retry = json.dumps(line("s", "retry", value=value), indent=indent, ensure_ascii=False)
    spool.poll(notes(1, 2))
    for _ in range(3):
        spool.poll(f"{retry}\n".encode())
    assert spool.sizes() == [4]


def test_a_whole_last_line_needs_no_line_break(spool):
    assert [spool.poll(notes(0, 1).strip()), spool.poll(b"\n" + notes(1, 2))] == [1, 1]


def test_a_line_that_stays_unfinished_is_named(spool, caplog, monkeypatch):
    monkeypatch.setattr(watcher, "_RETRY_SECS", 0)
    spool.poll(notes(0, 2)[:-9])
    assert "log.jsonl:2: the line is unfinished" in caplog.text


@pytest.mark.parametrize("rotate", [os.rename, shutil.copy])
def test_a_rotated_file_gives_only_its_unread_lines(spool, rotate):
    spool.poll(notes(0, 50))
    spool.file.write_bytes(notes(0, 52))
    rotate(spool.file, spool.folder / "log.jsonl.1")
    spool.file.write_bytes(notes(52, 120))
    assert (spool.poll(), spool.sizes()) == (70, [120])


def test_a_replaced_file_is_read_from_its_start(spool):
    spool.poll(notes(0, 50))
    spool.file.write_bytes(notes(0, 1) + notes(50, 120))
    assert (spool.poll(), spool.sizes()) == (71, [120])


def test_an_edit_in_place_is_seen(spool):
    spool.poll(notes(0, 200))
    spool.file.write_bytes(notes(0, 9) + notes(300, 301) + notes(10, 200))
    os.utime(spool.file, (1, 1))
    assert (spool.poll(), spool.sizes()) == (200, [201])


def test_a_stamp_of_format_1_counts_as_read(spool):
    spool.file.write_bytes(notes(0, 5))
    stamp = f"{spool.file.stat().st_size} {spool.file.stat().st_mtime_ns}"
    with spool.db.write() as tx:
        tx.insert("watched_files", "org, path, stamp", [("default", str(spool.file), stamp)])
    assert [spool.poll(), spool.poll(notes(5, 6)), spool.poll(notes(6, 7))] == [0, 6, 1]


@pytest.mark.parametrize(
    "spell",
    [gzip.compress, lambda it: json.dumps([*map(json.loads, it.splitlines())], indent=1).encode()],
)
def test_other_files_are_read_whole(spool, spell):
    for count in (3, 5):
        spool.file.write_bytes(spell(notes(0, count)))
        assert (spool.poll(), spool.sizes()) == (count, [count])


def test_a_growing_chat_with_no_id_is_one_session(spool, caplog):
    for number in range(20):
        spool.poll(message(number))
    spool.file.rename(spool.folder / "renamed.jsonl")
    spool.poll(message(20) + message(21), spool.folder / "renamed.jsonl")
    assert (spool.sizes(), caplog.messages) == ([24], [])


def test_chats_that_start_alike_stay_apart(spool, caplog):
    other = spool.folder / "other.jsonl"
    spool.poll(message(0))
    spool.poll(message(0), other)
    spool.poll(message(1, "one"))
    spool.poll(message(1, "another"), other)
    spool.file.write_bytes(message(0) + message(1, "a third"))
    spool.poll()
    assert (spool.sizes(), caplog.messages) == ([4, 4, 4], [])


@pytest.fixture
def load(spool, cli, location, monkeypatch):
    """Loads the spool with plain `ingest`, and returns how many events were new."""
    monkeypatch.setenv("EVALUATOR_DB", location)
    return lambda: cli("ingest", "--json", spool.folder.name).json["new"]


def test_a_watched_chat_that_is_then_loaded_is_one_session(spool, load):
    spool.poll(message(0))
    spool.poll(message(1))
    assert (load(), spool.sizes()) == (0, [4])
    spool.file.write_bytes(b"".join(map(message, range(4))))
    load()
    spool.poll()
    assert spool.sizes() == [6]


def test_a_loaded_chat_that_is_then_watched_is_one_session(spool, load):
    spool.file.write_bytes(message(0) + message(1))
    load()
    spool.poll()
    assert (load(), spool.sizes()) == (0, [4])


@pytest.mark.parametrize("order", [1, -1])
def test_an_erased_chat_does_not_come_back_the_other_way(spool, load, cli, order):
    spool.file.write_bytes(message(0) + message(1))
    first, then = [load, spool.poll][::order]
    first()
    cli("delete", "--agent-id", "chat", "--yes")
    then()
    assert spool.sizes() == []


def test_a_chat_that_starts_like_an_erased_one_is_stored(spool, load, cli):
    spool.file.write_bytes(message(0))
    load()
    cli("delete", "--agent-id", "chat", "--yes")
    spool.poll(message(0), other := spool.folder / "other.jsonl")
    spool.poll(message(1), other)
    assert spool.sizes() == [4]


def test_another_chat_in_a_watched_chats_file_is_loaded_as_its_own(spool, load):
    spool.poll(message(0) + message(1))
    spool.file.write_bytes(message(0) + message(1, "another"))
    assert (load(), spool.sizes()) == (4, [4, 4])


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_pretty_printed_record_waits_until_it_is_whole(spool, newline):
    pretty = json.dumps(line("s", "note", 9, nested={"a": [1]}), indent=2).encode()
    spool.poll(notes(0, 2))
    for piece in (pretty + b"\n").replace(b"\n", newline).splitlines(keepends=True):
        spool.poll(piece)
    assert spool.sizes() == [3]
