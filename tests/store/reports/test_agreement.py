"""Which sessions the pass rate is of, when the labels come from Review."""

import random
from itertools import count

import pytest

from evaluator.analysis.assessment import Question
from evaluator.store import review_pool, review_turns
from evaluator.store.filters import Filter
from evaluator.store.reports.agreement import assess_stored
from evaluator.times import SECOND

from ...support.data import START, ended, put


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.setattr(review_pool, "random", random.Random(1))


def add(db, numbers, prefix="s"):
    put(db, [it for n in numbers for it in ended(f"{prefix}{n}", n)])


def answer(db, given="pass", who="me", id="a", **wanted):
    review = review_pool.Review(id * 32, who, who, "ok", Filter("default", **wanted))
    turn = review_turns.current(db, review)
    with db.write() as tx:
        review_turns.answer(tx, review, turn, given, "")
    return turn.session_id


def assessed(db, **wanted):
    with db.read() as tx:
        return assess_stored(tx, Filter("default", **wanted), Question("q", "ok", 0.5))


def test_thirty_labels_under_live_traffic_give_the_rate_of_what_was_there_at_first(db):
    add(db, range(40))
    for n in range(30):
        answer(db, who=f"person {n % 2}")
        add(db, range(40 + 2 * n, 42 + 2 * n))
    found = assessed(db)
    assert (found.sessions, found.covered.sessions, found.sampled) == (100, 40, 30)
    assert "leaves out 60 of the 100" in found.cautions[0]


def test_old_sessions_that_are_imported_after_the_draw_are_left_out(db):
    add(db, range(40))
    for _ in range(30):
        answer(db)
    add(db, range(10, 20), "imported")
    assert assessed(db).covered.sessions == 40


def test_a_sample_of_a_moving_span_stands_for_the_span_of_its_first_draw(db):
    add(db, range(100))
    for n in range(30):
        answer(db, started_from=START + (60 + n) * SECOND)
    found = assessed(db)
    assert (found.covered.sessions, found.sampled) == (40, 30)
    assert assessed(db, started_until=START + 60 * SECOND).sampled == 0


def test_a_review_goes_on_to_newer_sessions_when_the_older_run_out(db):
    add(db, range(20))
    for _ in range(20):
        answer(db)
    add(db, range(20, 35))
    assert {answer(db) for _ in range(15)} == {f"s{n}" for n in range(20, 35)}
    assert assessed(db).covered.sessions == 35


def test_a_later_sample_takes_over_once_it_has_enough_labels(db, monkeypatch):
    add(db, range(40))
    for _ in range(30):
        answer(db)
    add(db, range(40, 200))
    with monkeypatch.context() as patch:
        patch.setattr(review_turns, "POPULATION_LASTS", 0)
        answer(db)
    for more in count(1):
        if assessed(db).covered.sessions == 200:
            break
        assert assessed(db).covered.sessions == 40 and more < 30
        answer(db)
    assert more > 15 and assessed(db).sampled >= 30


def test_skips_widen_the_interval_until_they_are_labelled(db):
    add(db, range(40))
    for _ in range(30):
        answer(db)
    before = assessed(db).estimate
    for _ in range(10):
        answer(db, "skip")
    found = assessed(db)
    assert found.skipped == 10 and "skipped 10" in found.cautions[0]
    assert found.estimate.low < 0.75 < before.low
    for _ in range(10):
        answer(db, "fail", who="another")
    assert (assessed(db).skipped, assessed(db).estimate.rate) == (0, 0.75)


def test_a_skip_outside_a_random_sample_does_not_count(db):
    add(db, range(3))
    answer(db, "skip", session_ids=["s1"])
    assert assessed(db).skipped == 0


def test_a_skip_counts_for_a_later_sample_that_passes_over_its_session(db):
    add(db, range(20))
    for given in ["skip"] * 5 + ["pass"] * 15:
        answer(db, given)
    add(db, range(20, 40))
    for _ in range(20):
        answer(db)
    review = review_pool.Review("a" * 32, "me", "me", "ok", Filter("default"))
    assert review_turns.current(db, review) is None
    found = assessed(db)
    assert (found.covered.sessions, found.sampled, found.skipped) == (40, 35, 5)
