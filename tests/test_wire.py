import json
from decimal import Decimal

import pytest

from evaluator import EvalError, EvalRequest, EvalResponse, EvaluatorConfig, JobPending
from evaluator.wire import WireError, as_reply

from .support.data import as_request, realistic


def test_request_round_trip_ignores_unknown_fields():
    document = as_request(realistic("s", 6))
    noisy = {**document, "new": 1, "events": [{**it, "new": 1} for it in document["events"]]}
    assert EvalRequest.from_json(b"\xef\xbb\xbf" + json.dumps(noisy).encode()).to_dict() == document


def test_optional_fields():
    document = as_request(realistic("s", 2))
    document["events"][0]["payload"] = None
    del document["events"][1]["payload"], document["ended_at"]
    request = EvalRequest.from_dict(document)
    assert (request.ended_at, [event.payload for event in request.events]) == (None, [{}, {}])
    del document["events"]
    assert EvalRequest.from_dict(document).events == []


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("id", "SECRET"),
        ("id", True),
        ("ts", "SECRET"),
        ("ts", ["SECRET"]),
        ("ts", {}),
        ("event_type", 1),
        ("payload", ["SECRET"]),
    ],
)
def test_a_bad_field_is_named_but_not_echoed(field, value):
    document = as_request(realistic("s", 5))
    document["events"][3][field] = value
    with pytest.raises(WireError, match=rf"^events\[3\]\.{field}: expected") as raised:
        EvalRequest.from_dict(document)
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b"[" * 10**6, b"1" * 5000, b'{"a"'], ids=len)
def test_bad_bodies(body):
    with pytest.raises(WireError, match=r"^body: "):
        EvalRequest.from_json(body)


def test_scores_become_floats():
    scores = EvalResponse({"a": True, "b": -7, "c": Decimal("0.5")}).scores
    assert json.dumps(scores) == '{"a": 1.0, "b": -7.0, "c": 0.5}'


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 10**400, "1", None, Decimal("sNaN")])
def test_a_score_must_be_finite(value):
    with pytest.raises(ValueError, match="'tone'"):
        EvalResponse({"tone": value})


def test_a_score_added_later_is_checked_too():
    response = EvalResponse({})
    response.scores["late"] = True
    assert json.dumps(response.to_dict()) == '{"status": "done", "scores": {"late": 1.0}}'


def test_unset_fields_stay_off_the_wire():
    assert EvalResponse().to_dict() == {"status": "done"}
    assert JobPending("j").to_dict() == {"status": "pending", "job_id": "j"}
    assert EvaluatorConfig().to_dict() == {}
    assert as_reply({"status": "error", "error": "no"}) == EvalError("no")


@pytest.mark.parametrize(
    "reply",
    [
        None,
        {},
        {"status": "pending"},
        {"status": "error", "error": " "},
        {"status": "done", "scores": [1]},
        {"status": "done", "reasoning": {"k": 1}},
    ],
)
def test_bad_replies(reply):
    with pytest.raises(WireError):
        as_reply(reply)


@pytest.mark.oracle
def test_numpy_scalars_are_scores():
    import numpy

    given = {"a": numpy.float32(0.5), "b": numpy.bool_(True), "c": numpy.int64(3), "d": Decimal(2)}
    assert json.dumps(EvalResponse(given).scores) == '{"a": 0.5, "b": 1.0, "c": 3.0, "d": 2.0}'
    with pytest.raises(ValueError):
        EvalResponse({"a": numpy.str_("1")})
