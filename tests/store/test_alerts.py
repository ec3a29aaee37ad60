from evaluator.store import alerts, erasure
from evaluator.times import HOUR

from ..support.data import ended, put


def cause(value, *sessions):
    return {"facet": "meta.customer", "value": value, "share": 0.5, "sessions": list(sessions)}


def raise_alert(db, org="default", kind="drop", **fields):
    with db.write() as tx:
        return alerts.open_alert(tx, org, kind, **{"began_at": tx.now, "text": "fell"} | fields)


def listed(db, **choice):
    with db.read() as tx:
        return [it.to_json() for it in alerts.find_alerts(tx, "default", **choice)]


def queued(db):
    with db.read() as tx:
        return tx.all("SELECT alert, event FROM webhooks ORDER BY id")


def test_opening_and_resolving_each_queue_one_webhook(db):
    first = raise_alert(db)
    with db.write() as tx:
        alerts.update_alert(tx, first, text="fell further", causes=(), sessions=())
        alerts.resolve_alert(tx, first)
        alerts.resolve_alert(tx, first)
    assert queued(db) == [(first, "opened"), (first, "resolved")]
    assert listed(db)[0]["text"] == "fell further"


def test_a_listing_is_newest_first_within_its_organization_and_period(db):
    old, _, new = raise_alert(db, began_at=0), raise_alert(db, "other"), raise_alert(db)
    with db.write() as tx:
        alerts.resolve_alert(tx, old)
        now = tx.now
        assert [it.id for it in alerts.open_alerts(tx, "default")] == [new]
    assert [it["id"] for it in listed(db)] == [new, old]
    assert [it["id"] for it in listed(db, until=now - HOUR)] == [old]
    for choice in ({"only_open": True}, {"since": now + HOUR}, {"limit": 1}):
        assert [it["id"] for it in listed(db, **choice)] == [new]


def test_an_erasure_takes_its_sessions_and_what_only_they_held(db):
    put(db, ended("gone", customer="ann") + ended("kept", customer="bob"))
    causes = [cause("ann", "gone"), cause("bob", "gone", "kept")]
    raise_alert(db, text="fell\nno row for ann", causes=causes, sessions=["gone", "kept"])
    assert listed(db)[0]["causes"] == causes
    erasure.delete(db, "default", ["gone"], "me")
    (alert,) = listed(db)
    assert (alert["text"], alert["sessions"]) == ("fell", ["kept"])
    assert alert["causes"] == [cause("bob", "kept")]


def test_a_session_erased_during_the_check_never_enters_an_alert(db):
    raise_alert(db, causes=[cause("ann", "gone")], sessions=["gone"])
    assert [(it["causes"], it["sessions"]) for it in listed(db)] == [([], [])]
