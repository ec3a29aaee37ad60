"""A trace on which the reader fails affects only itself."""

import json

import pytest

from evaluator.ingest.otlp import dialogue, tree
from evaluator.scoring import RULES, Scorecard, Session
from evaluator.store import refresh
from evaluator.store.intake import ingest
from evaluator.wire import EvalRequest

from ..support import spans
from ..support.operator import export


def send(db, batch):
    ingest(db, "default", batch, pytest.fail)
    refresh.catch_up(db)


def read(db, name):
    return Session(EvalRequest.from_dict(json.loads(export(db, name))))


def cursed_turn(name):
    turn = spans.turn(name)
    turn[2].attributes["cursed"] = True
    return turn


@pytest.fixture(params=[(tree, "kind_of"), (dialogue, "read_tool_span")], ids=["tree", "events"])
def broken_reader(request, monkeypatch):
    module, name = request.param
    working = getattr(module, name)

    def broken(it):
        if "cursed" in getattr(it, "span", it).attributes:
            raise KeyError("boom")
        return working(it)

    monkeypatch.setattr(module, name, broken)
    return lambda: monkeypatch.setattr(module, name, working)


def test_other_sessions_are_read(db, broken_reader):
    send(db, cursed_turn("bad") + spans.turn("good"))
    assert (read(db, "good").final_answer, read(db, "good").unread) == ("Done.", [])


def test_the_other_turns_of_its_session_are_read(db, broken_reader):
    send(db, cursed_turn("s") + spans.turn("s", start=100))
    assert [call.name for call in read(db, "s").tool_calls] == ["count"]


@pytest.mark.parametrize("good_turns", [0, 1])
def test_its_session_gets_no_score_and_says_why(db, broken_reader, good_turns):
    bad = cursed_turn("s")
    send(db, bad + spans.turn("s", start=100) * good_turns)
    session = read(db, "s")
    assert not Scorecard(**RULES)(session.request).scores
    assert bad[0].trace_id in session.unread[0] and "boom" in session.unread[0]


def test_a_mended_reader_finds_all_of_its_spans(db, broken_reader):
    bad = cursed_turn("s")
    send(db, bad)
    broken_reader()
    send(db, bad[:1])
    session = read(db, "s")
    assert (session.unread, len(session.tool_calls), session.tokens) == ([], 1, 220)
