import random
import threading
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import pytest

from evaluator.dispatch.alerting import check, drop
from evaluator.settings import SettingError, Settings
from evaluator.store import alert_checks, alerts, open_store, status
from evaluator.store.recording import Finished, add_results
from evaluator.store.results import Result
from evaluator.store.sessions import SNAPSHOT_COLUMNS, Snapshot
from evaluator.times import DAY, HOUR, MINUTE, SECOND, now

from ..support.data import START, ended, put
from ..support.processes import free_port

APP = """
from evaluator import EvalResponse, Evaluator
app = Evaluator()

@app.evaluator
def run(request):
    return EvalResponse(scores={"resolved": request.events[-1].payload["score"]})
"""
GOOD, BAD = [1] * 9 + [0], [0, 1, 0, 0, 1]


class Store:
    """Records results directly, on a clock that the test moves."""

    def __init__(self, db, monkeypatch):
        self.db, self.now, self.count, self.settings = db, now(), 0, Settings()
        begin = db._begin

        def on_the_clock(write):
            connection = begin(write)
            connection.now = self.now
            return connection

        monkeypatch.setattr(db, "_begin", on_the_clock)

    def add(self, values, ago=0, step=SECOND, version=None, names=None):
        """Sessions that ran `step` apart until `ago`. Text is a scorer's failure."""
        self.now += MINUTE if ago else len(values) * step + MINUTE
        last = self.now - ago - 2 * SECOND
        if names is None:
            names = [f"s{self.count + number}" for number in range(len(values))]
            times = range(last - (len(values) - 1) * step, last + 1, step)
            pairs = zip(names, times, strict=True)
            put(self.db, [it for name, at in pairs for it in ended(name, (at - START) / SECOND)])
        with self.db.write() as tx:
            sql = f"SELECT id, {SNAPSHOT_COLUMNS} FROM sessions"
            sessions = {it.header.session_id: it for it in map(Snapshot.of, tx.all(sql))}
            for name, value in zip(names, values, strict=True):
                self.count += 1
                part = "errors" if isinstance(value, str) else "scores"
                result = Result("done", version=version, **{part: {"resolved": value}})
                add_results(tx, [Finished(self.count, sessions[name], tx.now, result)])
        return names

    def check(self, after=0):
        self.now += after
        check(self.db, self.settings)
        return stored(self.db)

    def states(self, after=0):
        return [(it.kind, it.resolved_at is None) for it in self.check(after)]

    def beat(self, hold):
        with self.db.write() as tx:
            status.beat(tx, "one", None, status.Heartbeat(tx.now, "url", hold, None, tx.now))


def stored(db):
    with db.read() as tx:
        return alerts.find_alerts(tx, "default")[::-1]


@pytest.fixture
def store(db, monkeypatch):
    return Store(db, monkeypatch)


def test_a_fall_that_trickles_in_is_one_alert_which_resolves_and_can_come_again(store):
    store.add(GOOD * 20)
    assert store.states() == []
    for _ in range(8):
        store.add(BAD * 10)
        assert store.states() == [("drop", True)]
    store.add(GOOD * 12)
    assert store.states() == store.states() == [("drop", False)]
    store.add(BAD * 10)
    assert store.states() == [("drop", False), ("drop", True)]


def test_a_drain_finds_a_fall_among_shuffled_sessions_with_its_figures_and_cause(
    db, location, cli, tmp_path, monkeypatch
):
    (tmp_path / "scores_as_given.py").write_text(APP)
    scores, first = GOOD * 30 + [1, 1] + BAD * 20, (now() - START - 26 * HOUR) / SECOND
    sessions = [
        ended(f"s{at}", first + at * 232, score=it, plan="free" if at > 300 and not it else "paid")
        for at, it in enumerate(scores)
    ]
    random.Random(1).shuffle(sessions)
    put(db, [line for session in sessions for line in session])
    monkeypatch.setenv("EVALUATOR_SETTLE_SECS", "0")
    cli("dispatch", "--drain", "--app=scores_as_given:app", "--db", location)
    (alert,) = stored(db)
    began = round(((alert.began_at - START) / SECOND - first) / 232)
    assert abs(began - 302) <= 3
    was, level = fmean(scores[:began]), fmean(scores[began:])
    assert alert.text.startswith(f"root's `resolved` fell from {was:.2f} to {level:.2f} at ")
    assert [scores[int(name[1:])] for name in alert.sessions] == [0] * 5
    assert alert.causes[0]["value"] == "free"


def test_a_past_that_is_scored_later_still_forms_the_baseline(store):
    store.add(BAD * 10)
    assert store.states() == []
    store.add(GOOD * 20, ago=3 * DAY)
    assert store.states() == [("drop", True)]


def test_an_incident_that_is_already_over_is_recorded_once(store):
    store.add(GOOD * 20 + [1] + [0] * 40 + GOOD * 20)
    assert store.states() == store.states() == [("drop", False)]
    assert " to 0.02 " in store.check()[0].text


def test_old_sessions_open_nothing(store):
    store.settings = Settings(alert_below=(("resolved", 1),))
    store.add(GOOD * 20 + BAD * 10 + ["broken"] * 20, ago=2 * DAY, step=10 * MINUTE)
    store.add([1])
    assert store.states() == []


def test_a_session_counts_once_however_often_it_is_evaluated(store):
    store.add([1] * 100)
    names = store.add([0, 0])
    for _ in range(10):
        store.add([0, 0], names=names)
    assert store.states() == []


def test_a_new_version_starts_a_new_baseline(store):
    store.add(GOOD * 20 + BAD * 10, version="1")
    assert store.states() == [("drop", True)]
    store.add([0] * 50, version="2")
    assert store.states() == [("drop", False)]


def test_a_level_that_lasts_a_week_is_the_new_normal(store):
    store.add(GOOD * 20 + BAD * 10)
    store.check()
    assert store.states(after=8 * DAY) == [("drop", False)]
    store.add(BAD * 20)
    assert store.states() == [("drop", False)]


def test_lower_is_better_is_turned_round(store):
    store.settings = Settings(lower_is_better=("resolved",), alert_below=(("resolved", 0.5),))
    store.add([0] * 100 + [1] * 30)
    rise, over = store.check()
    assert "rose from 0.00 to 1.00" in rise.text
    assert "was over 0.5 in 30 sessions" in over.text


def test_a_key_outside_0_to_1_is_not_tested(store):
    store.add([1, 5] * 50)
    store.check()
    store.add([0] * 50)
    assert store.states() == []


def test_a_check_reads_no_more_for_a_longer_past(store, monkeypatch):
    monkeypatch.setattr(drop, "CONTEXT", 50)
    store.add(GOOD * 30)
    store.check(after=MINUTE)
    read, points = [], alert_checks.points
    monkeypatch.setattr(alert_checks, "points", lambda *it: read.append(points(*it)) or read[-1])
    store.check(after=MINUTE)
    store.add([1] * 3)
    store.check()
    assert sum(map(len, read)) == 53


def test_a_run_under_the_floor_is_one_alert_which_resolves(store):
    store.settings = Settings(alert_below=(("resolved", 0.5),))
    first = store.add([0.5, 0.4, 1])
    store.check()
    second = store.add([0.4])
    store.add([0.4], names=first[1:2])
    store.check()
    (alert,) = store.check()
    assert ("under 0.5 in 2 sessions" in alert.text, alert.sessions) == (True, [*second, first[1]])
    store.add([1] * 19)
    assert store.states() == [("below", True)]
    store.add([1])
    assert store.states() == [("below", False)]
    store.add([0.4])
    assert store.states() == [("below", False), ("below", True)]
    assert store.states(after=25 * HOUR) == [("below", False)] * 2


@pytest.mark.parametrize("text", ["policy", "=1", "policy=high", "policy=nan", "a=1,a=2"])
def test_a_bad_floor_is_refused_by_name(text):
    with pytest.raises(SettingError, match="EVALUATOR_ALERT_BELOW"):
        Settings.read(environ={"EVALUATOR_ALERT_BELOW": text})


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


def test_silence_opens_when_a_steady_agent_stops_and_resolves_when_it_sends(store):
    store.add([1] * 300, step=6 * MINUTE)
    assert store.states() == store.states(after=HOUR) == []
    assert store.states(after=2 * HOUR) == store.states(after=DAY) == [("silence", True)]
    store.add([1])
    assert store.states() == [("silence", False)]


def test_sessions_that_await_their_results_are_no_silence(store):
    store.add([1] * 300, step=6 * MINUTE)
    store.check()
    store.now += 3 * HOUR
    put(store.db, ended("waiting", (store.now - START) / SECOND - 5))
    assert store.states() == []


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
