import random
from dataclasses import replace

from evaluator.store import sessions
from evaluator.store.filters import Filter

from ..support.data import ended, line, put
from ..support.listings import all_pages, keeps, random_filter
from ..support.operator import results


def test_sessions_are_found_by_their_latest_result(scored_twice, either_plan):
    rng = random.Random(10)
    latest = {row["session_id"]: row for row in reversed(results(scored_twice))}
    newest_first = [latest[f"s{n}"] for n in reversed(range(300))]
    for _ in range(40):
        wanted = replace(
            random_filter(rng), since=None, agent_ids=(), environments=(), current_scores=True
        )
        with scored_twice.read() as tx:
            listed = all_pages(tx, sessions.list_sessions, wanted, 70)
        expected = [it for it in newest_first if keeps(wanted, it)]
        assert [it["latest_evaluation"] for it in listed] == expected


def test_a_session_is_found_by_the_agent_of_any_event(db):
    put(db, [*ended("a"), line("a", "tool_result", 0.5, "child"), *ended("b", 5)])
    with db.read() as tx:
        listed = sessions.list_sessions(tx, Filter("default", agent_ids=["child"]), 9).rows
    assert [it["session_id"] for it in listed] == ["a"]
