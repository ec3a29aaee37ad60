from evaluator.times import DAY, HOUR, MINUTE, SECOND

from ...support.data import START, ended, put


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
