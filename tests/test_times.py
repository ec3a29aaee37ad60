import random
from datetime import datetime, timedelta, timezone

import pytest

from evaluator.times import format_time, parse_span, parse_time, to_micros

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
