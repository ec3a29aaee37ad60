import pytest

from evaluator.store import filter_values
from evaluator.store.filters import FilterError


def test_a_key_may_hold_a_colon_or_a_comma_and_a_bound_may_be_left_out():
    assert filter_values.parse_scores(["a:b,c:..1, d:-1.5..", "e:.."], "score") == [
        ("a:b,c", None, 1),
        ("d", -1.5, None),
        ("e", None, None),
    ]


@pytest.mark.parametrize(
    "text", ["k", "k:1", ":0..1", "k:a..b", "k:nan..", "k:2..1", "k:0..1..2", "k:0..1," * 21]
)
def test_an_unreadable_score_filter_is_refused(text):
    with pytest.raises(FilterError):
        filter_values.parse_scores([text], "score")
