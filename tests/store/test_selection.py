import pytest

from evaluator.store import search, selection, sessions, status
from evaluator.store.conditions import CONDITIONS, EVALUATIONS
from evaluator.store.filters import FIELDS, Filter, FilterError
from evaluator.store.reports.aggregate import aggregate
from evaluator.store.reports.scores import trends

from ..support.data import ended, put
from ..support.operator import finish

NEEDLE = Filter("default", text="needle")


@pytest.fixture
def searched(db, monkeypatch):
    """The keys that were searched, among 60 sessions of which every third matches."""
    put(db, [it for n in range(60) for it in ended(f"s{n}", n, goal="hay" if n % 3 else "needle")])
    finish(db)
    seen, real = [], search.matching
    monkeypatch.setattr(
        search, "matching", lambda tx, keys, words: seen.extend(keys) or real(tx, keys, words)
    )
    return seen


def test_every_attribute_has_a_field_and_its_sql():
    attributes = set(vars(Filter("default"))) - {"org"}
    assert (
        {it.attribute for it in FIELDS} | {"keys", "id_part"} == attributes == {*CONDITIONS, "text"}
    )


def test_a_query_refuses_what_it_cannot_apply(db):
    with db.read() as tx:
        with pytest.raises(FilterError, match="by text"):
            status.list_jobs(tx, NEEDLE, 1)
        with pytest.raises(FilterError, match="by event types"):
            selection.matching(tx, EVALUATIONS, Filter("default", event_types=["error"]))


def test_a_listing_stops_searching_when_its_page_is_full(db, searched):
    with db.read() as tx:
        page = sessions.list_sessions(tx, NEEDLE, 2)
    assert [it["session_id"] for it in page.rows] == ["s57", "s54"]
    assert len(searched) < 15


def test_a_report_searches_each_session_once(db, searched):
    with db.read() as tx:
        assert aggregate(tx, NEEDLE)["total"] == 20
        assert trends(tx, NEEDLE, ["quality"], None, "tier").sessions == 20
    assert len(searched) == 2 * 60


def test_matching_keys_are_those_of_the_listed_sessions(db, searched):
    with db.read() as tx:
        expected = sorted(sessions.find(tx, "default", f"s{n}").key for n in range(0, 60, 3))
        assert selection.matching_keys(tx, NEEDLE) == expected
        assert selection.matching_keys(tx, Filter("default", text="absent")) == []
