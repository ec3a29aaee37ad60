import json
import os
import random

import pytest

from evaluator import EvalRequest
from evaluator.ingest import gather
from evaluator.ingest.records import read_body
from evaluator.scoring import Session
from evaluator.store import open_store

from ..support.data import logged, ndjson, put, tau_bench_as_events
from ..support.operator import drain, export, without_ids
from ..support.stubs import Stub


def test_a_chat_that_is_too_large_only_by_its_repeats_is_sent_without_them(db):
    rng = random.Random(1)
    roles = ["user", "assistant"] * 120
    messages = [{"role": role, "content": rng.randbytes(1000).hex()} for role in roles]
    lines = logged("chat", messages)
    put(db, lines)
    with Stub() as stub:
        drain(db, stub.url)
    (call,) = stub.calls
    said = Session(EvalRequest.from_json(call.body)).conversation
    assert [{"role": it.role, "content": it.text} for it in said] == messages
    assert [event["payload"] for event in json.loads(export(db, "chat"))["events"]] == lines
    ((_, scored),) = gather(read_body(ndjson(lines), pytest.fail), pytest.fail)
    assert without_ids(scored) == without_ids(call.body)


@pytest.mark.shared
@pytest.mark.parametrize("at_once", [10**6, 5])
def test_real_runs_with_their_history_take_a_fifth_of_the_bytes(tmp_path, at_once):
    lines, db = tau_bench_as_events(), open_store(tmp_path / "a.db")
    for start in range(0, len(lines), at_once):
        put(db, lines[start : start + at_once])
    db.close()
    assert os.path.getsize(tmp_path / "a.db") < 0.2 * len(ndjson(lines))
