import random
from collections import Counter

import pytest

from evaluator.store import review_pool, review_turns
from evaluator.store.filters import Filter

from ..support.data import ended, put


@pytest.mark.parametrize("most_listed", [100, 2])
def test_the_draw_is_uniform_across_gaps_in_the_keys(db, monkeypatch, most_listed):
    monkeypatch.setattr(review_pool, "MAX_COUNTED", most_listed)
    monkeypatch.setattr(review_pool, "random", random.Random(1))
    for n in range(4):
        put(db, [it for other in range(n**3) for it in ended(f"{n}-{other}")], "other")
        put(db, ended(f"s{n}"))
    reviews = (
        review_pool.Review(f"{n:032x}", "me", "me", f"{n}", Filter("default")) for n in range(240)
    )
    drawn = Counter(review_turns.current(db, it).session_id for it in reviews)
    assert sorted(drawn) == ["s0", "s1", "s2", "s3"]
    assert sum((count - 60) ** 2 / 60 for count in drawn.values()) < 16.3  # Chi-squared, p = 0.001.
