import random

import pytest

from evaluator.testing import answer

from ..support.sessions import CHILD, result, session, use


@pytest.mark.parametrize(
    ("events", "outputs"),
    [
        ([use("a", "1"), use("a", "2"), result("y", "a", "2"), result("x", "a", "1")], "xy"),
        ([use("a", "1"), result("x", "a", "1"), use("b", "1"), result("y", None, "1")], "xy"),
        ([use("a", "1"), use("b", "1"), result("y", "b", "1"), result("x", "a", "1")], "xy"),
        ([use("a", "1"), use("a", "1"), result("x", "a", "1"), result("y", "a", "1")], "xy"),
        ([use("a", "1"), answer("again"), use("a", "1"), result("y", "a", "1")], "-y"),
        ([use("a"), use("b"), result("y", "b"), result("x", "a")], "xy"),
        ([use("a", "1"), use("b"), result("x", "a"), result("y", "b", "9")], "xy"),
        ([use("a", "1"), result("x", "a", "2")], "-"),
        ([use("a", "1"), use("a", "1", **CHILD), result("y", "a", "1", **CHILD)], "-y"),
        ([result("x", "a", "1"), use("a", "1")], "x"),
        ([result("x", None, "1"), use("a", "1")], "x"),
        ([use("mcp__shop__a", "1"), result("x", "a", "1")], "x"),
        ([use(["odd"], {"odd": 1}), result("x", 7, {"odd": 1})], "x"),
    ],
)
def test_pairing(events, outputs):
    assert "".join(call.output or "-" for call in session(*events).tool_calls) == outputs


def test_pairing_holds_for_any_interleaving_of_reused_ids():
    rng = random.Random(2)
    for _ in range(300):
        events, running = [], {}
        for number in range(30):
            key = (rng.choice("ab"), rng.choice("12"), rng.choice(["agent", "child"]))
            if key in running:
                events.append(result(running.pop(key), *key[:2], agent_id=key[2]))
            else:
                running[key] = number + 1
                events.append(use(*key[:2], agent_id=key[2], input=number + 1))
        for call in session(*events).tool_calls:
            assert call.output == (None if call.input in running.values() else call.input)


def test_any_number_of_parallel_calls_with_one_id_are_answered_in_order():
    uses = [use("a", "1", input=n) for n in range(500)]
    calls = session(uses, [result(n, "a", "1") for n in range(500)]).tool_calls
    assert [call.output for call in calls] == list(range(500))
