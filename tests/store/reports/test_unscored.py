import pytest

from evaluator.store.filters import Filter
from evaluator.store.reports.comparison import Sides
from evaluator.store.reports.splits import split_between
from evaluator.store.reports.unscored import unscored
from evaluator.times import SECOND, now

from ...support.data import START, ended, line, put
from ...support.operator import finish


def scored(db, count, second=0, score=1.0):
    """Two releases that score the same, on the same tasks."""
    lines = (ended(f"{it}-{n}", second, release=it, task=n) for it in (1, 2) for n in range(count))
    put(db, [it for session in lines for it in session])
    finish(db, lambda name: {"q": score})


def unfinished(db, count, release=2, second=5, **fields):
    names = (f"open-{release}-{second}-{n}" for n in range(count))
    put(db, [line(it, "agent_start", second, release=release, **fields) for it in names])


def left_out(db, lower_is_better=(), pair_by=None):
    with db.read() as tx:
        sides = Sides.read(tx, split_between(Filter("default"), "release=1,2", "between"))
        if pair_by:
            sides.pair_by(pair_by, "pair_by")
        found = unscored(sides, lower_is_better, ())
    return found.sessions, found.at_risk


def seconds_ago(seconds):
    return (now() - START) // SECOND - seconds


def test_a_session_is_left_out_until_it_has_a_result(db):
    put(db, ended("a", 0, release=1) + ended("b", 1, release=2) + ended("c", 2, release=3))
    assert left_out(db) == (2, [])
    finish(db)
    assert left_out(db) == (0, [])


@pytest.mark.parametrize(("count", "at_risk"), [(3, []), (5, ["q"])])
def test_a_key_is_at_risk_if_the_worst_scores_would_fail_it(db, count, at_risk):
    scored(db, 40)
    unfinished(db, count)
    assert left_out(db) == (count, at_risk)


@pytest.mark.parametrize(("lower_is_better", "at_risk"), [([], []), (["q"], ["q"])])
def test_the_worst_score_is_the_highest_where_lower_is_better(db, lower_is_better, at_risk):
    scored(db, 40, score=0.0)
    unfinished(db, 5)
    assert left_out(db, lower_is_better) == (5, at_risk)


def test_a_key_is_at_risk_if_the_sessions_could_all_time_out(db):
    scored(db, 40, score=0.0)
    unfinished(db, 8)
    assert left_out(db) == (8, ["q"])


@pytest.mark.parametrize(("score", "at_risk"), [(1.0, []), (0.5, ["q"])])
def test_the_baselines_sessions_could_only_raise_the_bar(db, score, at_risk):
    scored(db, 40, score=score)
    unfinished(db, 20, release=1)
    assert left_out(db) == (20, at_risk)


def test_only_sessions_with_a_task_count_when_tasks_are_paired(db):
    scored(db, 20)
    unfinished(db, 9)
    assert left_out(db, pair_by="task") == (0, [])
    put(db, [line(f"crashed{n}", "agent_start", 5, release=2, task=n) for n in range(9)])
    assert left_out(db, pair_by="task") == (9, ["q"])


@pytest.mark.parametrize(
    ("scored_ago", "open_ago", "at_risk"), [(90, 30, []), (30, 90, ["q"]), (9000, 3000, ["q"])]
)
def test_only_the_newest_active_sessions_are_under_way(db, scored_ago, open_ago, at_risk):
    scored(db, 800, seconds_ago(scored_ago))
    unfinished(db, 8, second=seconds_ago(open_ago))
    assert left_out(db) == (8, at_risk)
