import pytest

from evaluator.times import format_time

from ...dispatch.test_webhooks import resolve
from ...store.test_alerts import raise_alert
from ..test_access import Visitor, started
from ..test_alert_routes import incident

ADMIN = "an-admin-key"


@pytest.fixture
def server(db, location):
    with started(location, EVALUATOR_ADMIN_KEY=ADMIN, EVALUATOR_ORGS="default") as running:
        yield running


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
