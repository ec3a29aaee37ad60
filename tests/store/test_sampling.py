import pytest

from evaluator.store import labels
from evaluator.store.filters import Filter, ScoreRange
from evaluator.store.sampling import is_sample_of, population

from ..support.data import ended, put


def of(**wanted):
    return Filter("default", **wanted)


@pytest.mark.parametrize(
    "wanted",
    [
        {"scores": [ScoreRange("q", 0, 1)]},
        {"statuses": ["done"]},
        {"incomplete": True},
        {"errors": ["a: b"]},
        {"text": "sorry"},
        {"session_ids": ["a"]},
        {"scored_from": 0},
    ],
)
def test_a_filter_that_may_depend_on_the_outcome_draws_no_sample(wanted):
    assert population(of(started_from=1, latest=True))
    assert population(of(started_from=1, latest=True, **wanted)) is None


@pytest.mark.parametrize(
    ("drawn", "wanted", "covers"),
    [
        ({}, {"root_agents": ["a"]}, True),
        ({"started_from": 5}, {}, True),
        ({"root_agents": ["a"]}, {}, False),
        ({"root_agents": ["a\n"]}, {"root_agents": ["a\n"], "metadata": {"x": ["1"]}}, True),
        ({"root_agents": ["a", "b"]}, {"root_agents": ["b"]}, True),
        ({"root_agents": ["a"]}, {"root_agents": ["a", "b"]}, False),
        ({"session_environments": ["a"]}, {"root_agents": ["a"]}, False),
        ({"metadata": {"agent": ["a"]}}, {"root_agents": ["a"]}, False),
        ({"metadata": {"x": ["1", "2"]}}, {"metadata": {"x": ["1"], "y": ["3"]}}, True),
        ({"metadata": {"x": ["1"], "y": ["3"]}}, {"metadata": {"x": ["1"]}}, False),
    ],
)
def test_a_sample_stands_for_what_it_was_drawn_from(drawn, wanted, covers):
    assert is_sample_of(population(of(**drawn)), of(**wanted)) == covers
    assert is_sample_of(None, of(**wanted))


def test_a_changed_label_keeps_what_it_was_drawn_from(db):
    put(db, ended("a"))
    with db.write() as tx:
        ((key,),) = tx.all("SELECT id FROM sessions")

        def give(**how):
            labels.put(tx, "default", key, "good", True, "me", **how)
            return labels.selected(tx, of(), "good")[0].drawn_from

        assert give() is None
        assert give(is_random=True, drawn_from="some") == "some"
        assert give() == "some"
        assert give(is_random=True) is None
