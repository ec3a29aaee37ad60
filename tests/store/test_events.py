import pytest

from evaluator.store import events
from evaluator.store.filters import Filter
from evaluator.times import SECOND

from ..support.data import START, ended, line, put
from ..support.listings import all_pages


@pytest.mark.parametrize(
    ("fields", "count"),
    [({"output_tokens": 7}, 7), ({"usage": {"completion_tokens": 9}}, 9), ({}, None)],
)
def test_a_summary_has_the_output_tokens_in_any_spelling(db, fields, count):
    put(db, [line("s", "model_response", **fields)])
    with db.read() as tx:
        (event,) = events.list_events(tx, Filter("default"), 10).rows
    assert events.summary_row(event)["output_tokens"] == count


@pytest.mark.parametrize(
    ("wanted", "kinds"),
    [
        ({"session_ids": ["a"]}, ["agent_end", "tool_result", "agent_start"]),
        ({"errored": True}, ["agent_end", "tool_result"]),
        ({"agent_ids": ["child"]}, ["tool_result"]),
        ({"since": START + 1, "until": START + SECOND}, ["tool_result"]),
    ],
)
def test_a_listing_keeps_what_its_filter_asks_for(db, wanted, kinds):
    failed_call = line("a", "tool_result", 0.5, "child", error="x")
    put(db, [*ended("a"), failed_call, *ended("b", 5, "failed")])
    with db.read() as tx:
        listed = all_pages(tx, events.list_events, Filter("default", **wanted), 2)
    assert [it["event_type"] for it in listed] == kinds
