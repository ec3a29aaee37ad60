import random
from statistics import fmean

from evaluator.dispatch.alerting import drop
from evaluator.store import alert_checks
from evaluator.times import DAY, HOUR, MINUTE, SECOND, now

from ...support.data import START, ended, put
from .clocked import BAD, GOOD, stored

APP = """
from evaluator import EvalResponse, Evaluator
app = Evaluator()

@app.evaluator
def run(request):
    return EvalResponse(scores={"resolved": request.events[-1].payload["score"]})
"""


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
