import json
import random

import pytest

from evaluator.ingest import gather
from evaluator.store import queue, rebuilding, refresh, schedule, sessions, traces
from evaluator.store.filters import Filter
from evaluator.store.intake import ingest
from evaluator.store.reports.usage import usage
from evaluator.times import HOUR

from ..support import spans
from ..support.data import line, put
from ..support.operator import AT_ONCE, export, finish, results, without_ids


def send(db, batch, org="default"):
    ingest(db, org, batch, pytest.fail)
    return refresh.catch_up(db)


def names(db, org="default"):
    with db.read() as tx:
        return sorted(it["session_id"] for it in sessions.list_sessions(tx, Filter(org), 99).rows)


def count(db, table):
    with db.read() as tx:
        return tx.all(f"SELECT COUNT(*) FROM {table}")[0][0]


def test_any_order_batching_and_replay_of_spans_gives_the_same_session(db):
    rng = random.Random(3)
    for number in range(15):
        org, sent = f"org{number}", spans.turn("chat", 3) + spans.turn("chat", 2, start=100)
        arriving = sent + rng.sample(sent, 5)
        rng.shuffle(arriving)
        while arriving:
            size = rng.randrange(1, 6)
            ingest(db, org, arriving[:size], pytest.fail)
            del arriving[:size]
            if rng.random() < 0.5:
                refresh.catch_up(db)
        refresh.catch_up(db)
        ((_, at_once),) = gather(sent, pytest.fail)
        assert names(db, org) == ["chat"]
        assert without_ids(export(db, "chat", org)) == without_ids(at_once)
        with db.read() as tx:
            found = usage(tx, Filter(org), {})
        assert [found.by("kind", kind)[kind].count for kind in ("model", "tool")] == [7, 5]


def test_spans_sent_again_cause_no_new_evaluation(db):
    sent = spans.turn("chat")
    send(db, sent)
    finish(db)
    before = export(db, "chat")
    send(db, sent)
    finish(db)
    assert (len(results(db)), export(db, "chat"), count(db, "spans")) == (1, before, 1)


def test_a_trace_with_no_root_shows_as_an_open_session(db):
    root, *children = spans.turn("chat")
    send(db, children)
    assert json.loads(export(db, root.trace_id))["ended_at"] is None


def test_a_job_sends_the_same_bytes_after_late_spans_have_changed_its_session(db):
    root, first, *rest = spans.turn("chat", 2)
    send(db, [root, *rest])
    with db.write() as tx:
        schedule.schedule(tx, AT_ONCE)
        (job,) = queue.claim(tx, 1, HOUR, "default")
        before = sessions.export(tx, [job.session])
    send(db, [first])
    with db.read() as tx:
        assert sessions.export(tx, [job.session]) == before
    assert export(db, "chat") not in before.values()


def test_event_lines_and_spans_can_share_a_session(db):
    put(db, [line("chat", "feedback", stars=5)])
    root, *children = spans.turn("chat")
    for batch in ([root], children):
        send(db, batch)
    kinds = [event["event_type"] for event in json.loads(export(db, "chat"))["events"]]
    assert (kinds.count("feedback"), kinds.count("tool_use")) == (1, 1)


def test_traces_that_are_no_session_do_not_pile_up(db, monkeypatch):
    send(db, [spans.span("GET /", 0, 1)])
    assert (names(db), count(db, "spans")) == ([], 1)
    monkeypatch.setattr(traces, "_KEEP_WITHOUT_SESSION", 0)
    send(db, spans.turn("chat"))
    assert count(db, "traces") == count(db, "spans") == 1


def test_a_long_trace_is_not_read_again_for_each_batch(db, monkeypatch):
    read, real = [], rebuilding.read_session
    monkeypatch.setattr(
        rebuilding, "read_session", lambda name, its: read.append(len(its)) or real(name, its)
    )
    root, *children = spans.turn("chat", 200)
    for start in range(0, len(children), 20):
        ingest(db, "default", children[start : start + 20], pytest.fail)
    send(db, [root])
    assert sum(read) < 3 * len(children)
