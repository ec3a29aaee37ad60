import json
import random
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest

from evaluator import EvalError, EvalRequest, EvalResponse, EvaluatorConfig, JobPending
from evaluator.times import format_time, parse_span, parse_time, to_micros
from evaluator.wire import WireError, as_reply

from .support.data import as_request, realistic

NOON = datetime(2026, 5, 1, 12, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("text", "micros"),
    [
        ("2026-05-01T12:00:00Z", 0),
        ("2026-05-01t12:00:00z", 0),
        ("2026-05-01 12:00:00", 0),
        ("2026-05-01T12:00:00.5Z", 500_000),
        ("2026-05-01T12:00:00,25 UTC", 250_000),
        ("2026-05-01T12:00:00.000001+00:00", 1),
        ("2026-05-01T12:00:00.123456789Z", 123_456),
        ("2026-05-01T14:00:00+0200", 0),
        ("2026-05-01T07:00:00-05", 0),
        ("2026-05-01T11:59:60Z", -1),
    ],
)
def test_times(text, micros):
    moment = parse_time(text)
    assert moment == NOON + timedelta(microseconds=micros)
    assert moment.utcoffset() == timedelta(0)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "2026-05-01",
        "20260501T120000Z",
        "2026-W18-5T12:00:00.000000Z",
        "2026-02-30T12:00:00Z",
        "2026-05-01T24:00:00Z",
        "0001-01-01T00:00:00+01:00",
        "2026-05-01T12:00:00+25:00",
        "2026-05-01T12:00:00Z\n",
        "\u0662026-05-01T12:00:00Z",
    ],
)
def test_bad_times(text):
    with pytest.raises(ValueError, match="RFC 3339"):
        parse_time(text)


def test_any_time_survives_a_round_trip():
    rng = random.Random(1)
    for _ in range(2000):
        moment = NOON + timedelta(microseconds=rng.randrange(-6 * 10**16, 2 * 10**17))
        zone = timezone(timedelta(minutes=rng.randrange(-1400, 1400)))
        assert parse_time(moment.astimezone(zone).isoformat()) == moment
        assert parse_time(format_time(to_micros(moment))) == moment


def test_spans():
    assert [parse_span(it) / 1e6 for it in ("90 seconds", "1.5H", "1d12h")] == [90, 5400, 129_600]
    for unclear in ("3 months", "6M", "5", "-1d"):
        with pytest.raises(ValueError, match="duration"):
            parse_span(unclear)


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
