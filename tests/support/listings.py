"""Listings read whole, and filters checked in plain Python."""

import random

from evaluator.store.filters import Filter, ScoreRange
from evaluator.times import DAY, parse_time, to_micros

from .data import START
from .operator import results


def all_pages(tx, query, wanted, size):
    rows, cursor = [], None
    while True:
        page = query(tx, wanted, size, cursor)
        rows, cursor = rows + page.rows, page.next_cursor
        if cursor is None:
            return rows


def random_filter(rng):
    options = {
        "agent_ids": rng.sample("abc", 2),
        "environments": ["x"],
        "statuses": [rng.choice(["done", "error"])],
        "scores": [ScoreRange("common", 0.25, rng.choice([None, 0.75]))],
        "session_ids": ["s1", "s250", "nobody"],
        "since": START + 11 * DAY,
        "latest": True,
    }
    return Filter("default", **{name: it for name, it in options.items() if rng.random() < 0.25})


def keeps(wanted, row):
    scores = row["scores"] or {}
    return (
        row["agent_id"] in (wanted.agent_ids or [row["agent_id"]])
        and row["environment"] in (wanted.environments or [row["environment"]])
        and row["status"] in (wanted.statuses or [row["status"]])
        and row["session_id"] in (wanted.session_ids or [row["session_id"]])
        and to_micros(parse_time(row["completed_at"])) >= (wanted.since or 0)
        and all(
            key in scores and low <= scores[key] <= (high or 9) for key, low, high in wanted.scores
        )
    )


def random_selections(db):
    """Random filters, each with the results that it should select, newest first."""
    rng, everything = random.Random(10), results(db)
    latest = {row["session_id"]: row for row in reversed(everything)}
    assert (len(everything), len(latest)) == (400, 300)
    for _ in range(40):
        wanted = random_filter(rng)
        rows = [it for it in everything if not wanted.latest or it is latest[it["session_id"]]]
        yield wanted, [it for it in rows if keeps(wanted, it)]
