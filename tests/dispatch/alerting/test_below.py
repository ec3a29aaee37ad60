import pytest

from evaluator.settings import SettingError, Settings
from evaluator.times import HOUR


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
