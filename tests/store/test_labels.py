import pytest

from evaluator.store import erasure, labels, sampling, sessions
from evaluator.store.filters import Filter

from ..support import spans
from ..support.data import ended, put
from ..support.operator import finish
from .test_refresh import send


def give(db, session_id, value, author="a", name="ok", org="default", is_random=False, **more):
    with db.write() as tx:
        key = sessions.find(tx, org, session_id).key
        labels.put(tx, org, key, name, value, author, **more)
        if is_random:
            sampling.record(tx, sampling.population(tx, Filter(org)), name, {(key, author)})


def stored(db, *fields):
    with db.read() as tx:
        rows = labels.listing(tx, Filter("default"), 99).rows
    return sorted(tuple(row[it] for it in fields) for row in rows)


def test_a_new_label_replaces_only_its_authors_and_stays_random(db):
    put(db, ended("s"))
    give(db, "s", True, note="first", is_random=True)
    give(db, "s", True, "b")
    give(db, "s", 0.5)
    assert stored(db, "author", "value", "note", "is_random") == [
        ("a", 0.5, None, True),
        ("b", True, None, False),
    ]


def test_selected_keeps_to_the_name_the_filter_and_the_organization(db):
    put(db, ended("s", agent="x") + ended("t", agent="y"))
    put(db, ended("s", agent="x"), "other")
    give(db, "s", False)
    give(db, "s", True, name="tone")
    give(db, "t", True)
    give(db, "s", 3, org="other")
    with db.read() as tx:
        (found,) = labels.selected(tx, Filter("default", root_agents=["x"]), "ok")
        assert (labels.names(tx, "default"), labels.names(tx, "other")) == (["ok", "tone"], ["ok"])
    assert found[1:6] == ("s", "a", 0.0, True, None)


def test_labels_outlive_re_evaluation_and_go_with_erasure(db):
    put(db, ended("s") + ended("t"))
    finish(db)
    give(db, "s", True)
    give(db, "t", True)
    put(db, ended("s", 60))
    finish(db)
    assert stored(db, "session_id") == [("s",), ("t",)]
    erasure.delete(db, "default", ["s"], "me")
    assert stored(db, "session_id") == [("t",)]


def test_a_label_cannot_land_on_a_session_that_is_gone(db):
    with pytest.raises(labels.BadLabel, match="deleted"), db.write() as tx:
        labels.put(tx, "default", 7, "ok", True, "a")


def test_a_note_is_redacted(db):
    put(db, ended("s"))
    give(db, "s", False, note="it printed AKIA" + "IOSFODNN7EXAMPLQ")
    ((note,),) = stored(db, "note")
    assert note.startswith("it printed ") and "IOSFODNN7" not in note


def test_labels_follow_a_trace_into_a_new_session(db):
    root, *children = spans.turn("chat")
    send(db, children)
    give(db, root.trace_id, False, is_random=True)
    send(db, [root])
    assert stored(db, "session_id", "value", "is_random") == [("chat", False, False)]


def test_the_joined_sessions_own_label_stands(db):
    root, *children = spans.turn("chat", start=100)
    send(db, spans.turn("chat") + children)
    give(db, "chat", True)
    give(db, root.trace_id, False)
    give(db, root.trace_id, False, "b")
    send(db, [root])
    assert stored(db, "session_id", "author", "value") == [
        ("chat", "a", True),
        ("chat", "b", False),
    ]
