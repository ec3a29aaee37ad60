import random

import pytest

from evaluator.analysis.causes import MAX_SESSIONS, describe, explain
from evaluator.analysis.comparison import Outcome, Trait, compare

from ..simulation import LEDGER, PLANTED, cause_rate, incident

OLD, NEW = Trait("meta.build", "1"), Trait("meta.build", "2")
EU, SMALL = Trait("meta.region", "eu"), Trait("model", "small")


def run(prefix, *groups):
    """Each group is a count, a score and traits."""
    rows = [(score, traits) for count, score, *traits in groups for _ in range(count)]
    return {f"{prefix}{n}": Outcome({"q": it[0]}, traits=it[1]) for n, it in enumerate(rows)}


def causes(before, after, **options):
    return explain(*compare(before, after, **options), before, after)


def shares(before, after, **options):
    found = causes(run("a", *before), run("b", *after), **options)
    return [((it.facet, it.value), it.share) for it in found]


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_cause_is_first_nine_times_in_ten(name):
    assert cause_rate(PLANTED[name], 50) >= 0.9


def test_with_no_change_a_cause_is_named_at_most_once_in_twenty():
    assert cause_rate(None, 200) <= 0.05


def test_the_share_is_what_goes_away_without_the_causes_sessions():
    runs = incident(random.Random(1), PLANTED["A tool fails more often"])
    was, now, was_without, now_without = (
        [it.scores["resolved"] for it in side.values() if left_out not in it.traits]
        for left_out in (None, LEDGER)
        for side in runs
    )
    whole = sum(now) / len(now) - sum(was) / len(was)
    rest = sum(now_without) / len(now_without) - sum(was_without) / len(was_without)
    first = causes(*runs)[0]
    assert first.share == pytest.approx(min(1 - rest / whole, 1), abs=0.001)
    examples = [runs[1][name] for name in first.sessions]
    assert [(it.scores["resolved"], LEDGER in it.traits) for it in examples] == [(0, True)] * 5


def test_what_only_arrived_with_the_change_gets_what_is_left():
    after = [(70, 0.75, NEW), (30, 0, NEW, LEDGER)]
    assert shares([(100, 1, OLD)], after) == [(LEDGER, 0.474), (NEW, 0.526)]


def test_near_duplicates_do_not_crowd_out_a_second_cause():
    after = [(60, 1), (24, 0, LEDGER, SMALL), (1, 0, LEDGER), (15, 0, EU)]
    assert [it for it, _ in shares([(100, 1)], after)] == [LEDGER, EU]


def test_a_trait_that_spreads_to_every_session_is_judged_by_the_baseline():
    before = [(70, 1, OLD), (30, 0.5, OLD, SMALL)]
    assert shares(before, [(100, 0.5, NEW, SMALL)]) == [(SMALL, 1)]


@pytest.mark.parametrize("bad", [9, 1e308])
def test_lower_is_better_blames_high_scores(bad):
    after = [(70, -1), (30, bad, EU)]
    assert shares([(100, -1)], after, lower_is_better=["q"]) == [(EU, 1)]


def test_an_improvement_names_what_held_the_baseline_back():
    (cause,) = causes(run("a", (30, 0, LEDGER), (70, 1)), run("b", (100, 1)))
    assert (cause.value, cause.sessions[0]) == (LEDGER.value, "a0")


def test_a_large_side_is_sampled_without_missing_traffic_that_takes_turns():
    before, after = run("a", (100, 1)), run("b", *[(1, 1), (1, 0, EU)] * MAX_SESSIONS)
    asked = []
    (cause,) = explain(*compare(before, after), before, after, lambda it: asked.extend(it) or {})
    assert (cause.share, len(asked)) == (1, MAX_SESSIONS + 100)


@pytest.mark.parametrize(
    ("trait", "phrase"),
    [
        (LEDGER, "sessions where `ledger` failed with 'lock timeout on row N'"),
        (EU, "sessions where `region` is 'eu'"),
        (SMALL, "sessions on model `small`"),
    ],
)
def test_a_cause_reads_as_a_phrase(trait, phrase):
    assert describe(trait._asdict()) == phrase
