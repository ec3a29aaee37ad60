import pytest

from evaluator.store.erasure import list_erasures
from evaluator.times import SECOND, now

from ..support.data import START, ended, put
from ..support.processes import serving, wait_for


def fresh(name):
    return ended(name, (now() - START) / SECOND - 1)


def stored(db):
    with db.read() as tx:
        return sorted(tx.all("SELECT org, session_id FROM sessions"))


def test_serve_keeps_pruning_every_organization_with_no_evaluator(db, location):
    put(db, ended("old"), "acme")
    with serving("--db", location, env={"EVALUATOR_RETENTION": "1s"}):
        wait_for(lambda: not stored(db))
        put(db, fresh("later"))
        wait_for(lambda: not stored(db))
    with db.read() as tx:
        assert [it[1:4] for it in list_erasures(tx, "acme")] == [("retention", "prune", 1)]


def test_dispatch_prunes_only_if_asked_and_only_its_organizations(db, location, cli, monkeypatch):
    put(db, ended("old") + fresh("new"))
    put(db, ended("old"), "acme")
    drain = ("dispatch", "--drain", "--app=evaluator:app", "--org=default", "--db", location)
    monkeypatch.setenv("EVALUATOR_SETTLE_SECS", "0")
    cli(*drain)
    assert len(stored(db)) == 3
    monkeypatch.setenv("EVALUATOR_RETENTION", "1h")
    cli(*drain)
    assert stored(db) == [("acme", "old"), ("default", "new")]


@pytest.mark.parametrize("span", ["90", "0d", "3M"])
def test_a_bad_span_stops_the_start(cli, monkeypatch, span):
    monkeypatch.setenv("EVALUATOR_RETENTION", span)
    assert "EVALUATOR_RETENTION" in cli("dispatch", status=2).err
