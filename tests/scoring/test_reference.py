import pytest

from evaluator.scoring import Session, Unscored, expected_calls
from evaluator.testing import request, tool

from ..support.sessions import result, use


def score(expected, *made, **options):
    return expected_calls(lambda _: expected, **options)(Session(request(*made)))


def test_no_reference_is_no_score_but_an_empty_one_is():
    assert score(None, tool("a")) is None
    assert (score([]).value, score([], tool("a")).value) == (1, 0)


@pytest.mark.parametrize(
    ("wanted", "given", "value"),
    [
        ({"a": {"b": [{"c": 1}]}}, {"a": {"b": [{"c": 1.0, "d": 2}], "e": 3}, "f": 4}, 1),
        (None, {"a": 1}, 1),
        ({}, None, 1),
        ({"a": (1, 2)}, {"a": [1, 2]}, 1),
        ({"a": [1]}, {"a": [1, 2]}, 0),
        ({"a": 1}, {"a": True}, 0),
        ({"a": None}, {}, 0),
        ({"a": 1}, {"a": {"b": 1}}, 0),
    ],
)
def test_arguments_match_as_a_subset(wanted, given, value):
    assert score([("t", wanted)], tool("t", given)).value == value


def test_repeats_count_and_failed_calls_do_not():
    found = score(
        [("a", {"x": 1})] * 2, tool("a", {"x": 1}), tool("a", {"x": 1}, error="no"), tool("b")
    )
    assert found.value == 1 / 3
    assert found.reason == '1 of 2 expected calls matched. Missing: a({"x": 1}). Extra: b (#5).'


def test_options():
    wanted, made = [("read", None), ("a", None), ("b", None)], [tool("b"), tool("a"), tool("look")]
    assert score(wanted, *made, only=["a", "b"]).value == 1
    assert score(wanted[1:], *made, allow_extra=True).value == 1
    swapped = score(wanted, *made, only=["a", "b"], ordered=True)
    assert swapped.value == 0.5 and "Out of order" in swapped.reason


def test_a_call_with_no_name_could_be_one_of_only():
    with pytest.raises(Unscored, match="name was not recorded"):
        score([], use(None, "1"), result("x", None, "1"), only="cancel")


@pytest.mark.parametrize(
    "made", [[use("a", "1"), result("x", "a", "1")], result("x", "a"), tool("a", '{"x": 1, "y…')]
)
def test_arguments_that_are_unknown_neither_match_nor_differ(made):
    assert score([("a", {"x": 1})], made) is None
    assert score([("a", None)], made).value == 1
