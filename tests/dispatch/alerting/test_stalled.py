from evaluator.times import DAY, HOUR, MINUTE

from ...support.data import ended, put
from ...support.processes import free_port
from .clocked import stored


def test_a_hold_is_an_alert_after_a_minute_but_a_blip_is_not(store):
    store.add([1], ago=2 * DAY)
    for hold, expected in [("down", []), (None, []), ("down", []), ("down", [("stalled", True)])]:
        store.now += MINUTE
        store.beat(hold)
        assert store.states() == expected
    assert store.states(after=HOUR) == [("stalled", True)]
    store.beat(None)
    assert store.states() == [("stalled", False)]


def test_drains_that_end_held_are_one_alert_until_one_works(db, location, cli, monkeypatch):
    put(db, ended("one"))
    monkeypatch.setenv("EVALUATOR_SETTLE_SECS", "0")
    monkeypatch.setenv("EVALUATOR_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    for _ in range(2):
        cli("dispatch", "--drain", "--db", location, status=1)
    assert [(it.kind, it.resolved_at) for it in stored(db)] == [("stalled", None)]
    cli("dispatch", "--drain", "--app=evaluator:app", "--db", location)
    assert [bool(it.resolved_at) for it in stored(db)] == [True]


def test_a_scorer_that_keeps_failing_is_an_alert_until_it_works(store):
    store.add([1] * 30 + ["no key"] * 4)
    assert store.states() == []
    store.add(["no key"] * 4)
    assert [it.text for it in store.check()] == ["Scorers keep failing: `resolved`.\nno key"]
    store.add([1] * 19)
    assert store.states() == [("stalled", True)]
    store.add([1])
    assert store.states() == [("stalled", False)]
