import random

import pytest

from evaluator.store import where
from evaluator.store.reports import aggregate
from evaluator.times import DAY

from ..support.data import START, ended, line, put
from ..support.operator import finish


@pytest.fixture
def scored_twice(db):
    """300 sessions, a third of them evaluated twice, beside another organization's."""
    rng = random.Random(9)
    for org in ("default", "other"):
        lines = [
            event
            for n in range(300)
            for event in ended(
                f"s{n}", n * 900, agent=rng.choice("abc"), environment=rng.choice("xy")
            )
        ]
        put(db, lines, org)

    def scores(_):
        rare = {"rare": rng.uniform(-50, 50)} if rng.random() < 0.3 else {}
        return {"common": rng.randrange(5) / 4, **rare} if rng.random() < 0.9 else None

    finish(db, scores, START + 10 * DAY, "1")
    put(db, [line(f"s{n}", "error", n * 900 + 2, "a", environment="x") for n in range(200, 300)])
    finish(db, scores, START + 11 * DAY, "2")
    return db


@pytest.fixture(params=["few", "many"])
def either_plan(request, monkeypatch):
    """Queries pick a plan by how much matches. Both must give the same answers."""
    monkeypatch.setattr(where, "_FEW", 10**6 if request.param == "few" else 0)
    monkeypatch.setattr(aggregate, "is_narrow", lambda tx, count: request.param == "few")
