import json

import pytest

from evaluator.trace.arguments import arguments_of, leaves_at, split

ARGS = {"shelf": 4}
TEXT = json.dumps(ARGS)


@pytest.mark.parametrize(
    ("given", "read"),
    [(TEXT, ARGS), (json.dumps(TEXT), ARGS), (" ", {}), ("{a", "{a"), ("1 2", "1 2"), (None, None)],
)
def test_json_in_a_string_is_decoded(given, read):
    assert arguments_of(given) == read


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({"a": 4, "b": [1]}, {"b": (1.0,), "a": 4}, True),
        ({"a": 1}, {"a": True}, False),
        ({"a": 1}, {"b": 1}, False),
        ([[1], 2], [1, [2]], False),
        ({}, [], False),
        ({"a": None}, {}, False),
    ],
)
def test_equal_arguments_split_alike(one, other, same):
    assert (split(one) == split(other)) is same


def test_arguments_are_cut_to_a_shape_that_they_have():
    shape, _ = split({"a": [0, {"b": 0}]})
    assert leaves_at({"a": ["x", {"b": "y", "c": 1}], "d": 2}, shape) == ("x", "y")
    assert leaves_at({"a": ["x", {"c": 1}]}, shape) is None
