import statistics

import pytest

from evaluator.store.filters import Filter
from evaluator.store.reports import aggregate
from evaluator.times import DAY, parse_time

from ...support.data import START, ended, put
from ...support.listings import random_selections
from ...support.operator import finish


def test_statistics_agree_with_plain_python(scored_twice, either_plan):
    for wanted, rows in random_selections(scored_twice):
        with scored_twice.read() as tx:
            totals = aggregate.aggregate(tx, wanted)
        assert totals["total"] == len(rows)
        assert totals["status_counts"]["error"] == sum(it["status"] == "error" for it in rows)
        assert {it["key"] for it in totals["score_stats"]} == {
            key for it in rows for key in it["scores"] or ()
        }
        for stat in totals["score_stats"]:
            values = [
                it["scores"][stat["key"]] for it in rows if stat["key"] in (it["scores"] or ())
            ]
            expected = [
                len(values),
                statistics.fmean(values),
                min(values),
                max(values),
                statistics.median(values),
            ]
            assert list(stat.values())[1:] == pytest.approx([*expected, 0])


def test_a_timelines_weeks_start_on_monday(db):
    days = [0, 3, 4, 200]
    for day in days:
        put(db, ended(f"s{day}"))
        finish(db, at=START + day * DAY)
    with db.read() as tx:
        timeline = aggregate.aggregate(tx, Filter("default"))["timeline"]
    mondays = [parse_time(it["bucket"]) for it in timeline["points"]]
    assert (timeline["bucket_unit"], {it.weekday() for it in mondays}) == ("week", {0})
    assert [it["count"] for it in timeline["points"]] == [3, *[0] * 27, 1]


def test_extreme_scores_add_up(db, either_plan):
    put(db, ended("a") + ended("b") + ended("c"))
    finish(db, lambda name: {"k": 5e-324 if name == "c" else 1.5e308})
    with db.read() as tx:
        (stat,) = aggregate.aggregate(tx, Filter("default"))["score_stats"]
    assert (stat["avg"], stat["p50"]) == pytest.approx((1e308, 1.5e308))
