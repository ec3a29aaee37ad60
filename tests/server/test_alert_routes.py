import json

import pytest

from evaluator.store import keys

from ..dispatch.test_webhooks import resolve
from ..store.test_alerts import cause, listed, raise_alert
from ..support.data import ended, put
from .test_access import Visitor, started

ADMIN = "an-admin-key"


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
