import json

import pytest

from evaluator import EvalRequest
from evaluator.ingest import gather
from evaluator.ingest.records import read_body
from evaluator.scoring import Session

from ..support.data import ndjson, put
from ..support.operator import export, without_ids

USE = {"type": "tool_use", "id": "1", "name": "drop", "input": {}}
LOG = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Drop it."},
    {"id": "m1", "role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}]},
    {"id": "m1", "role": "assistant", "content": [{"type": "text", "text": "On it."}]},
    {"id": "m1", "role": "assistant", "content": [USE]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]},
    {"id": "m2", "role": "assistant", "content": "Done."},
]


def reading(count, timed):
    stamps = [{"timestamp": f"2026-01-01T00:00:0{n * timed}Z"} for n in range(count)]
    return {"id": "log", "messages": [it | at for it, at in zip(LOG, stamps, strict=False)]}


@pytest.mark.parametrize("timed", [0, 1])
def test_a_log_read_after_each_line_ends_as_if_read_once(db, timed):
    readings = [reading(count, timed) for count in range(1, len(LOG) + 1)]
    for each in readings:
        put(db, [each])
    assert put(db, readings) == 0
    for records in (readings, readings[-1:]):
        ((_, body),) = gather(read_body(ndjson(records), pytest.fail), pytest.fail)
        assert without_ids(export(db, "log")) == without_ids(body)
    assert Session(EvalRequest.from_json(body)).final_answer == "Done."
    assert len(json.loads(body)["events"]) == 7


def test_a_longer_last_question_is_another_conversation():
    chats = [{"id": "log", "m": [{"role": "user", "content": it}]} for it in ("Drop", "Drop it.")]
    problems = []
    list(gather(read_body(ndjson(chats), pytest.fail), problems.append))
    assert "a different session" in problems[0].cause


def test_tokens_that_are_logged_after_the_last_reply_are_kept(db):
    counted = [*LOG[:-1], LOG[-1] | {"usage": {"input_tokens": 9, "output_tokens": 2}}]
    for messages in (LOG, counted, LOG):
        put(db, [{"id": "log", "messages": messages}])
    assert Session(EvalRequest.from_json(export(db, "log"))).tokens == 11
