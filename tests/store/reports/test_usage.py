import tracemalloc

import pytest

from evaluator.store.filters import Filter
from evaluator.store.reports import sums, usage

from ...support.data import line, put


def test_usage_pairs_calls_across_batches_and_prices_only_what_it_can(db):
    tokens = {"input_tokens": 1000, "output_tokens": 100}
    put(db, [line("s", "agent_start"), line("s", "model_request", 1, model="listed")])
    put(
        db,
        [
            line("s", "model_response", 3, **tokens),
            line("s", "model_response", 4, model="listed", cost_usd=1, duration_ms=4000, **tokens),
            line("s", "model_response", 5, model="unlisted", **tokens),
            line("s", "tool_result", 6, tool_name="t", duration_ms=7, error="x"),
            line("s", "agent_end", 10),
        ],
    )
    with db.read() as tx:
        found = usage.usage(tx, Filter("default"), {"listed": usage.Price(2, 10, 2, 2)})
    models = found.by("name", "model")
    assert (models["listed"].cost, models["listed"].latency(0.5)) == (pytest.approx(1.003), 3000)
    assert (
        models["unlisted"].cost,
        models["unlisted"].unpriced,
        models["unlisted"].latency(0.5),
    ) == (None, 1, None)
    assert found.by("name", "tool")["t"].errors == 1
    assert found.by("agent", "session")["root"].latency(0.5) == 10_000


def test_the_calls_are_not_all_held_at_once(db, monkeypatch):
    monkeypatch.setattr(sums, "_ROWS_AT_ONCE", 200)
    put(db, [line("s", "tool_result", n, tool_name="t", duration_ms=n) for n in range(10_000)])
    with db.read() as tx:
        tracemalloc.start()
        try:
            found = usage.usage(tx, Filter("default"), {})
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert found.of("tool").count == 10_000
    assert peak < 100 * 10_000
