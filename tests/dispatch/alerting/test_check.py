import threading
from concurrent.futures import ThreadPoolExecutor

from evaluator.dispatch.alerting import check, drop
from evaluator.settings import Settings
from evaluator.store import open_store
from evaluator.times import DAY, HOUR, MINUTE

from .clocked import BAD, GOOD, stored


def test_old_sessions_open_nothing(store):
    store.settings = Settings(alert_below=(("resolved", 1),))
    store.add(GOOD * 20 + BAD * 10 + ["broken"] * 20, ago=2 * DAY, step=10 * MINUTE)
    store.add([1])
    assert store.states() == []


def test_lower_is_better_is_turned_round(store):
    store.settings = Settings(lower_is_better=("resolved",), alert_below=(("resolved", 0.5),))
    store.add([0] * 100 + [1] * 30)
    rise, over = store.check()
    assert "rose from 0.00 to 1.00" in rise.text
    assert "was over 0.5 in 30 sessions" in over.text


def test_two_hosts_that_see_the_same_fall_open_one_alert(store, location, monkeypatch):
    store.now -= HOUR
    store.add(GOOD * 20 + BAD * 10)
    both_have_read, findings = threading.Barrier(2, timeout=20), drop.findings
    waited = set()

    def in_step(facts, notes):
        if threading.get_ident() not in waited:
            waited.add(threading.get_ident())
            both_have_read.wait()
        return findings(facts, notes)

    monkeypatch.setattr(drop, "findings", in_step)
    hosts = [open_store(location) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda host: check(host, Settings()), hosts))
    for host in hosts:
        host.close()
    assert [it.kind for it in stored(store.db)] == ["drop"]
