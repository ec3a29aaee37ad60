from evaluator.store.reports import recent

from ...support.data import ended, put
from ...support.operator import finish


def test_recent_scores_are_bounded(db, monkeypatch):
    monkeypatch.setattr(recent, "MAX_RESULTS", 4)
    monkeypatch.setattr(recent, "MAX_SERIES", 3)
    put(db, [line for n in range(9) for line in ended(f"s{n}")])
    finish(db, lambda name: {"shared": 1.0, name: 0.0})
    with db.read() as tx:
        assert [it.sessions for it in recent.recent_scores(tx, "default")] == [4, 1, 1]
