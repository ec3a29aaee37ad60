import pytest

from evaluator.store import events
from evaluator.store.filters import Filter

from ..support.data import line, put


@pytest.mark.parametrize(
    ("fields", "count"),
    [({"output_tokens": 7}, 7), ({"usage": {"completion_tokens": 9}}, 9), ({}, None)],
)
def test_a_summary_has_the_output_tokens_in_any_spelling(db, fields, count):
    put(db, [line("s", "model_response", **fields)])
    with db.read() as tx:
        (event,) = events.list_events(tx, Filter("default"), 10).rows
    assert events.summary_row(event)["output_tokens"] == count
