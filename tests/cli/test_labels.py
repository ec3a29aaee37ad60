from pathlib import Path

import pytest

from ..store.test_labels import give, stored
from ..support.data import ended, put


@pytest.fixture
def load(db, location, cli, monkeypatch):
    monkeypatch.setenv("EVALUATOR_DB", location)
    put(db, ended("a") + ended("b") + ended("=c"))

    def load(text, *flags, name="ok", status=0):
        Path("f.csv").write_text(text)
        return cli("labels", "--import=f.csv", "--name", name, *flags, status=status)

    return load


def test_an_import_counts_unknown_ids(db, load):
    done = load("session_id,label\na,1\nb,fail\nx,1\ny,0\n", "--random", "--by=qa", "--json")
    assert done.json == {"imported": 2, "unknown": 2}
    assert "2 unknown session ids: 'x', 'y'" in done.err
    assert stored(db, "session_id", "value", "author", "is_random") == [
        ("a", True, "qa", True),
        ("b", False, "qa", True),
    ]


def test_two_authors_in_a_file_may_disagree(db, load):
    load("id,label,author,note\na,1,p,fine\na,0,q,\n")
    assert stored(db, "author", "value", "note") == [("p", True, "fine"), ("q", False, None)]


@pytest.mark.parametrize("row", ["b,maybe,", "a,0,", ",1,", "b,1," + "x" * 2001], ids=range(4))
def test_a_bad_file_stores_nothing(db, load, row):
    assert "f.csv:3:" in load(f"session_id,label,note\na,1,\n{row}\n", status=2).err
    assert stored(db) == []


def test_a_file_of_other_sessions_is_a_failure(load):
    assert "none of the sessions" in load("x,1\n", status=1).err


def test_csv_is_inert_and_comes_back_the_same(db, cli, load):
    give(db, "=c", True, "@p", note='=SUM(1), "so"', is_random=True)
    give(db, "=c", False, "q")
    give(db, "a", 1)
    give(db, "b", -0.1 - 0.2, name="tone")
    text = cli("labels", "--csv").out
    assert "'=c,ok,pass,\"'=SUM(1)" in text
    put(db, ended("a") + ended("b") + ended("=c"), "copy")
    for name in ("ok", "tone"):
        load(text, "--org=copy", name=name)

    def listed(org):
        rows = cli("labels", "--json", "--org", org).json["labels"]
        return sorted(str(row | {"given_at": None, "is_random": None}) for row in rows)

    assert listed("copy") == listed("default")
    assert "True" in text and "True" not in cli("labels", "--csv", "--org=copy").out
    assert "it has ok, tone" in load(text, name="other", status=2).err


def test_the_table_shows_one_name(db, cli, load):
    give(db, "a", False, note="rude\x1b[2J")
    give(db, "b", 4, name="tone")
    _, row = cli("labels", "--name=ok").out.splitlines()
    assert row.split()[:4] == ["a", "ok", "fail", "a"] and row.endswith("rude\\x1b[2J")


@pytest.mark.parametrize(
    "flags", ["--random", "--name=", "--import=f", "--import=f --name=ok --since=1h"]
)
def test_flags_that_do_not_go_together_are_refused(cli, flags):
    assert "--" in cli("labels", *flags.split(), status=2).err
