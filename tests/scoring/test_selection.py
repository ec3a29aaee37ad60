from evaluator.scoring import (
    sampled,
    when,
)

from ..support.sessions import session


def test_when():
    scorer = when(lambda _: 1, agents="agent", environments=["prod"])
    assert scorer(session(environment="prod")) == 1
    assert scorer(session(environment="dev")) is None
    assert scorer(session(environment="prod", agent_id="age")) is None


def test_a_sample_is_stable_and_grows_by_adding():
    def chosen(share):
        scorer = sampled(lambda _: 1, share)
        return {n for n in range(2000) if scorer(session(session_id=f"s{n}"))}

    assert 160 < len(chosen(0.1)) < 240
    assert set() == chosen(0) < chosen(0.1) < chosen(0.5) < chosen(1) == set(range(2000))
