"""With sums, the pages must be what they are when every session is read."""

import random

import pytest

from evaluator.ingest.records import read_body
from evaluator.store import erasure, revisions
from evaluator.store.filters import Filter
from evaluator.store.intake import ingest
from evaluator.store.refresh import catch_up
from evaluator.store.reports import scores, sums, usage
from evaluator.times import DAY, HOUR, SECOND, format_time, now

from ...support.dashboard import Dashboard, text
from ...support.data import START, ended, line, ndjson, put
from ...support.operator import finish

QUERIES = (
    "",
    f"?from={format_time(START + 30 * HOUR)}&to={format_time(START + 99 * HOUR)}&env=prod",
    f"?from={format_time(START + 30 * HOUR)}&to={format_time(START + 400 * HOUR)}&agent=b",
)


@pytest.fixture(autouse=True)
def populated(db):
    rng, lines = random.Random(1), []
    for number in range(60):
        name, second = f"s{number}", number * 27_000
        own = {"agent": rng.choice("ab"), "environment": rng.choice(["prod", "test"])}
        call = {"tool_name": "t", "duration_ms": rng.randrange(999)}
        call |= rng.choice([{"output": 1}, {"error": "it broke"}])
        lines += [*ended(name, second, **own), line(name, "tool_result", second, **own, **call)]
    put(db, lines)
    finish(db, lambda _: {"quality": rng.randrange(65) / 64})


def pages(db):
    site = Dashboard(db)
    paths = (path + query for path in ("/evaluations", "/usage") for query in QUERIES)
    return [{title: text(card) for title, card in site.cards(it).items()} for it in paths]


def count(db, table):
    with db.read() as tx:
        return tx.all(f"SELECT COUNT(*) FROM {table}")[0][0]


def evaluate_again(db):
    put(db, ended("s8", 8 * 27_000 + 5))
    pages(db)
    finish(db, lambda _: {"quality": -3.0}, version="2")


CHANGES = {
    "a new result": evaluate_again,
    "a failed result": lambda db: (put(db, ended("s8", 216_005)), finish(db, lambda _: None)),
    "a late call": lambda db: put(db, [line("s8", "tool_result", 216_001, error="late")]),
    "an earlier start": lambda db: put(db, [line("s40", "agent_start", 200_000, "c")]),
    "a backfill": lambda db: put(db, ended("new", 200_000)),
    "an erasure": lambda db: erasure.delete(db, "default", ["s8"], "me"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_pages_follow(db, monkeypatch, change):
    before = pages(db)
    assert count(db, "sums")
    CHANGES[change](db)
    mended = pages(db)
    monkeypatch.setattr(sums, "_SERVED", set())
    monkeypatch.setattr(sums, "_GRACE", now())
    assert mended == pages(db) != before


def test_reading_in_batches_changes_no_figure(db, monkeypatch):
    monkeypatch.setattr(sums, "_SERVED", set())
    whole = pages(db)
    monkeypatch.setattr(sums, "_ROWS_AT_ONCE", 7)
    assert pages(db) == whole


def test_days_that_were_read_for_a_chart_by_week_serve_a_chart_by_day(db, monkeypatch):
    put(db, ended("much later", 60 * DAY // SECOND))
    pages(db)
    from_sums = pages(db)
    monkeypatch.setattr(sums, "_SERVED", set())
    assert from_sums == pages(db)


def test_a_second_reader_works_nothing_out(db):
    for is_first in (True, False):
        kept = sums.Sums()
        with db.read() as tx:
            scores.trends(tx, Filter("default"), ["quality"], None, sums=kept)
            usage.usage(tx, Filter("default"), {}, kept)
        assert (kept != sums.Sums()) == is_first
        kept.save(db)


def test_nothing_is_kept_of_erased_sessions_even_by_a_reader_who_saw_them(db):
    late = sums.Sums()
    with db.read() as tx:
        usage.usage(tx, Filter("default"), {}, late)
    pages(db)
    erasure.delete(db, "default", [f"s{number}" for number in range(60)], "me")
    late.save(db)
    assert count(db, "sums") == 0


def test_calls_that_are_worked_out_later_reach_the_sums(db):
    def tool_calls():
        kept = sums.Sums()
        with db.read() as tx:
            found = usage.usage(tx, Filter("default"), {}, kept)
        kept.save(db)
        return found.of("tool").count

    long = line("s8", "tool_result", 216_001, tool_name="t", output="word " * 500_000)
    put(db, [long])
    ingest(db, "default", read_body(ndjson([{**long, "output": 2}]), pytest.fail), pytest.fail)
    assert tool_calls() == 61
    catch_up(db)
    assert tool_calls() == 62


def test_a_failure_with_no_version_is_no_change_of_version(db):
    put(db, ended("first", 0) + ended("failed", 9000), "other")
    finish(db, {"first": {"k": 1}}.get, version="1")
    with db.read() as tx:
        assert scores.trends(tx, Filter("other"), ["k"], None).changes == []


def test_a_session_of_today_marks_nothing(db):
    before = count(db, "day_changes")
    put(db, ended("live", (now() - START) / SECOND + 60))
    finish(db)
    assert count(db, "day_changes") == before


def test_compacting_keeps_a_days_revision(db):
    with db.write() as tx:
        for _ in range(3):
            revisions.mark(tx, [("other", 5 * DAY)])
        assert revisions.compact(tx, "other", 5) == 3
        assert revisions.of_days(tx, "other", 0, 9) == {5: 3}
        assert tx.all("SELECT COUNT(*) FROM day_changes WHERE org = 'other'") == [(1,)]
