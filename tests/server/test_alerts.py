"""Alerts in the API, on their page and in /metrics, against a real `serve`."""

import json
from statistics import mean

import pytest
from prometheus_client.parser import text_string_to_metric_families

from evaluator.store import keys
from evaluator.store.reports import recent
from evaluator.times import HOUR, format_time, now

from ..dispatch.test_webhooks import resolve
from ..store.test_alerts import cause, listed, raise_alert
from ..support.data import ended, put
from ..support.operator import finish
from .test_access import Visitor, started

ADMIN = "an-admin-key"
ODD = 'a"b\\n\n<i>é'


@pytest.fixture
def server(db, location):
    with started(location, EVALUATOR_ADMIN_KEY=ADMIN, EVALUATOR_ORGS="default") as running:
        yield running


def get(server, path, key=ADMIN):
    return Visitor(server).send(path, Authorization=f"Bearer {key}")


def incident(db):
    put(db, ended("s 1"))
    causes = [cause("<b>hush", "s 1"), cause("v2", "s 1") | {"facet": "version"}]
    whose = {"agent_id": "a&b", "environment": "prod", "key": "ok", "began_at": 0}
    return raise_alert(db, text="fell\nit said hush", causes=causes, sessions=["s 1"], **whose)


def test_the_route_pages_and_filters(db, server):
    resolve(db, incident(db))
    raise_alert(db, "other")
    raise_alert(db, kind="test")
    new, old = listed(db)

    def page(query):
        return json.loads(get(server, f"/v1/alerts?{query}").text)

    assert page("") == {"alerts": [new, old], "next_cursor": None}
    assert page(f"cursor={page('limit=1')['next_cursor']}")["alerts"] == [old]
    assert page("open=true")["alerts"] == [new]
    assert page("ts_to=2000-01-01")["alerts"] == [old]
    for query in ("agent_id=a", "open=", "open=maybe", "cursor=x", "ts_from=soon"):
        assert get(server, f"/v1/alerts?{query}").status == 400


def test_a_key_without_events_read_sees_no_quotes(db, server):
    incident(db)
    with db.write() as tx:
        key = keys.create(tx, "default", "scores", ["evaluations:read"])
    (alert,) = json.loads(get(server, "/v1/alerts", key).text)["alerts"]
    assert (alert["text"], [it["value"] for it in alert["causes"]]) == ("fell", ["v2"])
    page = Visitor(server, key).send("/alerts").text
    assert "fell" in page and "hush" not in page


def test_the_page_links_to_examples_and_to_compare(db, server):
    incident(db)
    visitor = Visitor(server, ADMIN)
    at = format_time(0).replace(":", "%3A")
    links = visitor.find("/alerts", 'href="(.*?)"')
    assert {"/session?id=s+1", f"/compare?key=ok&at={at}&agent=a%26b&env=prod"} <= set(links)
    assert {visitor.send(it).status for it in links if it.startswith("/")} == {200}
    assert "&lt;b&gt;hush" in visitor.send("/alerts").text


def test_the_navigation_counts_open_alerts(db, server):
    visitor, count = Visitor(server, ADMIN), 'title="Open alerts">(.*?)<'
    assert visitor.find("/queue", count) == []
    for org in ("default", "default", "other"):
        raise_alert(db, org, kind="test")
    resolve(db, raise_alert(db))
    assert visitor.find("/queue", count) == ["2"]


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


def test_recent_scores_are_bounded(db, monkeypatch):
    monkeypatch.setattr(recent, "MAX_RESULTS", 4)
    monkeypatch.setattr(recent, "MAX_SERIES", 3)
    put(db, [line for n in range(9) for line in ended(f"s{n}")])
    finish(db, lambda name: {"shared": 1.0, name: 0.0})
    with db.read() as tx:
        assert [it.sessions for it in recent.recent_scores(tx, "default")] == [4, 1, 1]
