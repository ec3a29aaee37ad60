import pytest

from evaluator.store import labels, sampling
from evaluator.store.filters import Filter, ScoreRange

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
    assert sampling.is_neutral(of(started_from=1, latest=True))
    assert not sampling.is_neutral(of(started_from=1, latest=True, **wanted))


@pytest.mark.parametrize(
    ("drawn", "wanted", "covers"),
    [
        ({}, {"root_agents": ["a"]}, True),
        ({"started_from": 5}, {}, False),
        ({"started_from": 5}, {"started_from": 6, "started_until": 9}, True),
        ({"started_until": 5}, {"started_until": 6}, False),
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
def test_a_sample_stands_for_what_it_was_drawn_from(db, drawn, wanted, covers):
    with db.read() as tx:
        first, second = (sampling.population(tx, of(**it)) for it in (drawn, wanted))
    assert first.covers(second) == covers


def test_a_label_keeps_only_the_widest_populations_that_it_was_drawn_from(db):
    put(db, ended("a"))
    with db.write() as tx:
        ((key,),) = tx.all("SELECT id FROM sessions")
        labels.put(tx, "default", key, "good", True, "me")

        def draw(*agents):
            drawn = sampling.population(tx, of(root_agents=agents))
            sampling.record(tx, drawn, "good", {(key, "me")})
            (label,) = labels.selected(tx, of(), "good")
            return [it.limits.get("agent") for it in sampling.read(label.drawn_from)]

        assert draw("a", "b\n") == draw("a") == [["a", "b\n"]]
        assert draw("a", "c") == [["a", "b\n"], ["a", "c"]]
        assert draw() == [None]
