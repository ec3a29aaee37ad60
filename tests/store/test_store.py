import json
import random
import statistics
from dataclasses import replace

import pytest

from evaluator.ingest import gather, read_paths
from evaluator.store import erasure, events, filter_values, sessions, where
from evaluator.store.evaluations import list_evaluations
from evaluator.store.filters import Filter, FilterError
from evaluator.store.intake import ingest
from evaluator.store.reports import aggregate, scores, usage
from evaluator.times import DAY, HOUR, SECOND, parse_time

from ..support.data import START, ended, line, put, realistic
from ..support.listings import all_pages, keeps, random_filter
from ..support.operator import export, finish, results, without_ids
from ..support.processes import EXAMPLES

EVERYTHING = Filter("default")


def test_the_store_sends_what_score_sends_and_a_second_ingest_changes_nothing(db, tmp_path):
    untimed = tmp_path / "chat.json"
    untimed.write_text(json.dumps({"id": "chat", "m": [{"role": "user", "content": "yes"}] * 2}))

    def read():
        return read_paths([EXAMPLES, untimed], pytest.fail)

    assert ingest(db, "default", read(), pytest.fail).added > 1000
    finish(db)
    before = len(results(db)), export(db, "chat")
    assert ingest(db, "default", read(), pytest.fail).added == 0
    finish(db)
    assert (len(results(db)), export(db, "chat")) == before
    for header, body in gather(read_paths([EXAMPLES], pytest.fail), pytest.fail):
        assert without_ids(export(db, header.session_id)) == without_ids(body)


def test_any_order_batching_and_replay_gives_the_same_session(db):
    rng = random.Random(8)
    for number in range(25):
        kinds = [
            rng.choice(
                [
                    ("agent_start", {}),
                    ("agent_start", {"parent_id": "a"}),
                    ("agent_end", {}),
                    ("error", {}),
                ]
            )
            for _ in range(12)
        ]
        lines = [
            line(f"s{number}", kind, at, rng.choice("ab"), **more)
            for at, (kind, more) in enumerate(kinds)
        ]
        put(db, lines, org="ordered")
        arriving = rng.sample(lines, 12) + [
            dict(reversed(it.items())) for it in rng.sample(lines, 5)
        ]
        assert sum(put(db, arriving[at : at + 4]) for at in range(0, 17, 4)) == 12
        assert without_ids(export(db, f"s{number}")) == without_ids(
            export(db, f"s{number}", "ordered")
        )


def test_awkward_values_are_stored_and_exported_with_their_batch(db):
    odd = line(
        "s\0\ud800",
        "tool_result",
        0.5,
        "a\0",
        tool_name="\ud800\0",
        output=["\0", "\ud800", float("nan")],
        input_tokens=10**30,
    )
    assert put(db, [odd, *ended("s\0\ud800"), *ended("other")]) == 5
    payload = json.loads(export(db, "s\0\ud800"))["events"][1]["payload"]
    assert payload["output"] == ["\0", "\ud800", None]


@pytest.fixture
def populated(db):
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


def test_listings_and_statistics_agree_with_plain_python(populated, either_plan):
    rng, everything = random.Random(10), results(populated)
    latest = {row["session_id"]: row for row in reversed(everything)}
    assert (len(everything), len(latest)) == (400, 300)
    for _ in range(40):
        wanted = random_filter(rng)
        rows = [
            it
            for it in everything
            if keeps(wanted, it) and (not wanted.latest or it is latest[it["session_id"]])
        ]
        of_sessions = replace(
            wanted, since=None, agent_ids=(), environments=(), current_scores=True
        )
        with populated.read() as tx:
            assert all_pages(tx, list_evaluations, wanted, 70) == rows
            totals = aggregate.aggregate(tx, wanted)
            listed = all_pages(tx, sessions.list_sessions, of_sessions, 70)
        assert [it["latest_evaluation"] for it in listed] == [
            latest[f"s{n}"] for n in reversed(range(300)) if keeps(of_sessions, latest[f"s{n}"])
        ]
        assert totals["total"] == len(rows)
        assert totals["status_counts"]["error"] == sum(it["status"] == "error" for it in rows)
        assert {it["key"] for it in totals["score_stats"]} == {
            key for it in rows for key in it["scores"] or ()
        }
        for stat in totals["score_stats"]:
            values = [
                it["scores"][stat["key"]] for it in rows if stat["key"] in (it["scores"] or ())
            ]
            expected = [
                len(values),
                statistics.fmean(values),
                min(values),
                max(values),
                statistics.median(values),
            ]
            assert list(stat.values())[1:] == pytest.approx([*expected, 0])


def test_trends_use_the_time_when_sessions_ran(populated, either_plan):
    rows = [it for it in results(populated, latest=True) if int(it["session_id"][1:]) >= 50]
    with populated.read() as tx:
        found = scores.trends(
            tx, replace(EVERYTHING, started_from=START + 50 * 900 * SECOND), ["rare"], "agent_id"
        )
    assert found.buckets.start + found.buckets.count * found.buckets.size < START + 4 * DAY
    assert found.changes == [(START + 200 * 900 * SECOND, "1", "2")]
    scored = sorted(
        (it["scores"]["rare"], it["session_id"], it["agent_id"])
        for it in rows
        if "rare" in (it["scores"] or ())
    )
    (trend,) = found.keys
    assert trend.worst == [(name, value) for value, name, _ in scored[:5]]
    for agent, series in [*trend.groups.items(), (None, trend.overall)]:
        values = [value for value, _, its in scored if agent in (its, None)]
        assert (series.totals.count, series.sessions) == (
            len(values),
            sum(agent in (it["agent_id"], None) for it in rows),
        )
        assert (series.mean, series.median) == pytest.approx(
            (statistics.fmean(values), statistics.median(values))
        )


def test_a_timelines_weeks_start_on_monday(db):
    days = [0, 3, 4, 200]
    for day in days:
        put(db, ended(f"s{day}"))
        finish(db, at=START + day * DAY)
    with db.read() as tx:
        timeline = aggregate.aggregate(tx, EVERYTHING)["timeline"]
    mondays = [parse_time(it["bucket"]) for it in timeline["points"]]
    assert (timeline["bucket_unit"], {it.weekday() for it in mondays}) == ("week", {0})
    assert [it["count"] for it in timeline["points"]] == [3, *[0] * 27, 1]


def test_extreme_scores_add_up(db, either_plan):
    put(db, ended("a") + ended("b") + ended("c"))
    finish(db, lambda name: {"k": 5e-324 if name == "c" else 1.5e308})
    with db.read() as tx:
        (stat,) = aggregate.aggregate(tx, EVERYTHING)["score_stats"]
    assert (stat["avg"], stat["p50"]) == pytest.approx((1e308, 1.5e308))


def test_event_filters(db):
    put(
        db,
        [*ended("a"), line("a", "tool_result", 0.5, "child", error="x"), *ended("b", 5, "failed")],
    )
    with db.read() as tx:

        def kinds(**wanted):
            return [
                it["event_type"]
                for it in all_pages(tx, events.list_events, Filter("default", **wanted), 2)
            ]

        assert kinds(session_ids=["a"]) == ["agent_end", "tool_result", "agent_start"]
        assert kinds(errored=True) == ["agent_end", "tool_result"]
        assert (
            kinds(agent_ids=["child"])
            == kinds(since=START + 1, until=START + SECOND)
            == ["tool_result"]
        )
        assert [
            it["session_id"]
            for it in sessions.list_sessions(tx, Filter("default", agent_ids=["child"]), 9).rows
        ] == ["a"]


def test_usage_pairs_calls_across_batches_and_prices_only_what_it_can(db):
    tokens = {"input_tokens": 1000, "output_tokens": 100}
    put(db, [line("s", "agent_start"), line("s", "model_request", 1, model="listed")])
    put(
        db,
        [
            line("s", "model_response", 3, **tokens),
            line("s", "model_response", 4, model="listed", cost_usd=1, duration_ms=4000, **tokens),
            line("s", "model_response", 5, model="unlisted", **tokens),
            line("s", "tool_result", 6, tool_name="t", duration_ms=7, error="x"),
            line("s", "agent_end", 10),
        ],
    )
    with db.read() as tx:
        found = usage.usage(tx, EVERYTHING, {"listed": usage.Price(2, 10, 2, 2)})
    models = found.by("name", "model")
    assert (models["listed"].cost, models["listed"].latency(0.5)) == (pytest.approx(1.003), 3000)
    assert (
        models["unlisted"].cost,
        models["unlisted"].unpriced,
        models["unlisted"].latency(0.5),
    ) == (None, 1, None)
    assert found.by("name", "tool")["t"].errors == 1
    assert found.by("agent", "session")["root"].latency(0.5) == 10_000


def test_removal_leaves_no_trace_and_spares_the_rest(db):
    def counts():
        with db.read() as tx:
            tables = (
                "sessions",
                "events",
                "payloads",
                "calls",
                "tags",
                "evaluations",
                "scores",
                "jobs",
            )
            return [tx.all(f"SELECT COUNT(*) FROM {table}") for table in tables]

    put(db, realistic("old", 10), "other")
    put(db, realistic("new", 10, 7200))
    finish(db)
    before = counts()
    put(
        db,
        [event for n in range(250) for event in realistic(f"old{n}", 6)]
        + realistic("named", 10, 7200),
    )
    finish(db)
    assert erasure.prune(db, "default", START + HOUR, "me") == 250
    assert erasure.delete(db, "default", ["named"], "me") == 1
    assert counts() == before


def test_score_filters():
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
