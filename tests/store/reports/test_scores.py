import statistics
from dataclasses import replace

import pytest

from evaluator.store.filters import Filter
from evaluator.store.reports import scores
from evaluator.times import DAY, SECOND

from ...support.data import START
from ...support.operator import results


def test_trends_use_the_time_when_sessions_ran(scored_twice, either_plan):
    rows = [it for it in results(scored_twice, latest=True) if int(it["session_id"][1:]) >= 50]
    with scored_twice.read() as tx:
        found = scores.trends(
            tx,
            replace(Filter("default"), started_from=START + 50 * 900 * SECOND),
            ["rare"],
            "agent_id",
        )
    assert found.buckets.start + found.buckets.count * found.buckets.size < START + 4 * DAY
    assert found.changes == [(START + 200 * 900 * SECOND, "1", "2")]
    scored = sorted(
        (it["scores"]["rare"], it["session_id"], it["agent_id"])
        for it in rows
        if "rare" in (it["scores"] or ())
    )
    (trend,) = found.keys
    assert trend.worst == [(name, value) for value, name, _ in scored[:5]]
    for agent, series in [*trend.groups.items(), (None, trend.overall)]:
        values = [value for value, _, its in scored if agent in (its, None)]
        assert (series.totals.count, series.sessions) == (
            len(values),
            sum(agent in (it["agent_id"], None) for it in rows),
        )
        assert (series.mean, series.median) == pytest.approx(
            (statistics.fmean(values), statistics.median(values))
        )
