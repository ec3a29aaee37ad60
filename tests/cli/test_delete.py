import getpass
import io
import socket

import pytest

from evaluator.store import erasure
from evaluator.times import SECOND, now, parse_time, to_micros

from ..support.data import ended, put


@pytest.fixture(autouse=True)
def _stored(db, location, monkeypatch, _no_settings):
    monkeypatch.setenv("EVALUATOR_DB", location)
    put(db, ended("a", customer="c-1") + ended("b", customer="c-1") + ended("c", customer="c-2"))
    put(db, ended("a", customer="c-1"), "other")


def left(db):
    with db.read() as tx:
        rows = tx.all("SELECT session_id FROM sessions WHERE org = 'default'")
    return "".join(sorted(name for (name,) in rows))


def answer(monkeypatch, text, meanwhile=lambda: None):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def readline(self):
            meanwhile()
            return text

    monkeypatch.setattr("sys.stdin", Terminal())


def test_yes_deletes_what_a_filter_selects_in_one_organization(db, cli):
    assert cli("delete", "--meta=customer=c-1", "--yes").out == "Deleted 2 sessions.\n"
    assert left(db) == "c"
    cli("export", "a", "--org=other")


@pytest.mark.parametrize("words", [[], ["--yes"], ["a", "--env=dev"], ["--env=", "--yes"]])
def test_an_unclear_choice_is_refused(db, cli, words):
    cli("delete", *words, status=2)
    assert left(db) == "abc"


def test_with_no_terminal_it_gives_the_count_and_refuses(db, cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "2 sessions" in cli("delete", "--meta=customer=c-1", status=2).err
    assert left(db) == "abc"


@pytest.mark.parametrize("text", ["n\n", "\n", ""])
def test_anything_but_yes_deletes_nothing(db, cli, monkeypatch, text):
    answer(monkeypatch, text)
    assert "Delete 2 sessions" in cli("delete", "--meta=customer=c-1", status=1).err
    assert left(db) == "abc"


def test_it_deletes_only_what_it_counted(db, cli, monkeypatch):
    def replace_the_newest():  # On SQLite, the new session gets the key of the deleted one.
        erasure.delete(db, "other", ["a"], "me")
        erasure.delete(db, "default", ["c"], "me")
        put(db, ended("d", customer="c-2"))

    answer(monkeypatch, "y\n", replace_the_newest)
    assert cli("delete", "--meta=customer=c-2").out == "Deleted 0 sessions.\n"
    assert left(db) == "abd"


def test_the_record_says_who_how_many_and_when(db, cli):
    assert cli("erasures").out == "No erasures.\n"
    cli("delete", "--meta=customer=c-2", "--yes")
    put(db, [event for n in range(250) for event in ended(f"s{n}")])
    cli("prune", "--older-than=1s")
    cli("prune", "--older-than=1s")
    rows = cli("erasures", "--json").json["erasures"]
    assert all(now() - to_micros(parse_time(it.pop("erased_at"))) < 60 * SECOND for it in rows)
    who = f"{getpass.getuser()}@{socket.gethostname()}"
    assert rows == [
        {"erased_by": who, "kind": "prune", "session_count": 252, "is_wiped": True},
        {"erased_by": who, "kind": "delete", "session_count": 1, "is_wiped": True},
    ]
    assert "252" in cli("erasures").out
    assert cli("erasures", "--json", "--org=other").json == {"erasures": []}
