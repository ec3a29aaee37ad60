from statistics import mean

import pytest
from prometheus_client.parser import text_string_to_metric_families

from evaluator.times import HOUR, now

from ..store.test_alerts import raise_alert
from ..support.data import ended, put
from ..support.operator import finish
from .test_access import started
from .test_alert_routes import ADMIN, get

ODD = 'a"b\\n\n<i>é'


@pytest.fixture
def server(db, location):
    with started(location, EVALUATOR_ADMIN_KEY=ADMIN, EVALUATOR_ORGS="default") as running:
        yield running


def test_metrics_has_recent_means_and_open_alerts(db, server):
    put(db, ended("stale"))
    finish(db, lambda name: {"ok": 0.0}, at=now() - 2 * HOUR)
    given = {f"s{n}": n / 7 for n in range(5)}
    put(db, [line for name in given for line in ended(name)])
    finish(db, lambda name: {"ok": 9.0})
    put(db, [line for name in given for line in ended(name, 5)])
    finish(db, lambda name: {"ok": given[name], ODD: 1e308})
    raise_alert(db, kind="below")
    families = {it.name: it for it in text_string_to_metric_families(get(server, "/metrics").text)}

    def samples(name):
        return {(*it.labels.values(),): it.value for it in families[f"evaluator_{name}"].samples}

    means = {("root", "ok"): mean(given.values()), ("root", ODD): 1e308}
    assert samples("score_mean") == pytest.approx(means)
    assert samples("score_sessions") == dict.fromkeys(means, 5)
    assert samples("open_alerts") == {("drop",): 0, ("below",): 1, ("stalled",): 0, ("silence",): 0}
