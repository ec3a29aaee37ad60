"""Every figure, point, colour and link of the Evaluations page, against plain Python."""

import json
import random
import re
from collections import Counter, defaultdict
from datetime import datetime, timedelta, timezone
from statistics import fmean, median
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import pytest

from evaluator.store import alerts
from evaluator.times import DAY, HOUR, SECOND, format_time, now

from ...support.dashboard import Dashboard, having, percent, text
from ...support.data import START, ended, line, put
from ...support.operator import finish, jobs
from ...support.processes import ROOT, SHARED

SPANS = {"min": timedelta(minutes=1), "h": timedelta(hours=1), "day": timedelta(days=1)}
TIP = re.compile(
    r"(.*): (\S+), (\d+) sessions?(?:, scored by (.*))? \((\d+) (min|h|day)s? from (.*)\)"
)


class Run(NamedTuple):
    id: str
    at: datetime
    agent: str
    env: str
    tier: str | None
    scores: dict
    version: str | None = None


def moment(stamp):
    return datetime.fromisoformat(stamp.removesuffix("Z")).replace(tzinfo=timezone.utc)


def about(value):
    """What a figure of two decimals may be."""
    return pytest.approx(value, abs=0.00501)


def query(link):
    return dict(parse_qsl(urlsplit(link.get("href")).query))


def link_named(card, words):
    (link,) = (it for it in card.iter("a") if text(it) == words)
    return link


def points(card):
    return [it for it in card.iter("a") if it.find("circle") is not None]


def store(db, runs):
    """Each run has a sub-agent named like another root, and ends hours after it starts."""
    for version in dict.fromkeys(it.version for it in runs):
        lines = []
        for it in (it for it in runs if it.version == version):
            second = it.at.timestamp() - START / SECOND
            own = {"agent": it.agent, "environment": it.env}
            lines += [
                line(it.id, "agent_start", second, **own, **({"tier": it.tier} if it.tier else {})),
                line(it.id, "tool_use", second + 1, "b", environment=it.env, input=f"for {it.env}"),
                line(it.id, "agent_end", second + 9000, **own, outcome="success"),
            ]
        put(db, lines)
        finish(db, {it.id: it.scores for it in runs}.get, version=version)


def invent(days, count=70):
    rng, runs = random.Random(days), []
    for number in range(count):
        scores = {"quality": rng.randrange(4, 21) / 20, "cost": rng.uniform(2, 9)}
        runs.append(
            Run(
                f"s{number}",
                moment("2026-03-04T05:07:00") + timedelta(seconds=rng.randrange(int(days * 86400))),
                rng.choice(["a", "b", "c, d"]),
                rng.choice(["prod", "test"]),
                rng.choice(["gold", "1", None]),
                dict(rng.sample(sorted(scores.items()), rng.choice([0, 1, 2, 2, 2]))),
                rng.choice(["1", "2", None]),
            )
        )
    return runs


def check_card(site, card, key, runs, group_of):
    scored = [it for it in runs if key in it.scores]
    values = [it.scores[key] for it in scored]
    assert float(text(having(card, "figure")[0])) == about(fmean(values))
    assert [float(text(it)) for it in having(card, "worst")[0].iter("b")] == about(
        sorted(values)[:5]
    )
    by_id = {it.id: it.scores[key] for it in scored}
    assert [by_id[text(it)] for it in having(card, "id")] == sorted(values)[:5]
    below = link_named(card, "All at or below the mean").get("href")
    assert site.listed(below) == {name for name in by_id if by_id[name] <= fmean(values) + 1e-12}

    colours = {}
    for name, mean, middle, coverage in card.find(".//tbody"):
        members = [it for it in runs if text(name) in ("All", group_of(it))]
        own = [it.scores[key] for it in members if key in it.scores]
        assert text(coverage) == f"{len(own)} of {len(members)}"
        if own:
            assert [float(text(mean)), float(text(middle))] == about([fmean(own), median(own)])
        colours |= {text(name): it.get("class").split()[1] for it in having(name, "swatch")}
    assert len(set(colours.values())) == len(colours)

    levels = {float(text(it)): percent(it, "y") for it in having(card, "axis")[0].findall("text")}
    assert (levels[0], levels[max(levels)]) == (100, 0)
    seen, places = [], defaultdict(list)
    for link in points(card):
        dot = link.find("circle")
        name, mean, count, versions, size, unit, when = TIP.fullmatch(text(dot)).groups()
        start, step = moment(when), int(size) * SPANS[unit]
        inside = [it for it in scored if group_of(it) == name and start <= it.at < start + step]
        expected = fmean(it.scores[key] for it in inside)
        assert (float(mean), int(count)) == (about(expected), len(inside))
        assert percent(dot, "cy") == about(100 - 100 * expected / max(levels))
        assert dot.get("class") == colours[name]
        assert site.listed(link.get("href")) == {it.id for it in inside}
        assert step < timedelta(days=7) or start.weekday() == 0
        counts = Counter(f"version {it.version}" if it.version else "no version" for it in inside)
        said = {f"{it} ({n})" if len(counts) > 1 else it for it, n in counts.items()}
        assert set((versions or "no version").split(", ")) == said
        seen += inside
        places[start].append((percent(dot, "cx"), percent(dot, "cy")))
    assert sorted(it.id for it in seen) == sorted(it.id for it in scored if group_of(it))

    def bucket(at):
        return (at - min(places)) // step

    first = bucket(min(it.at for it in runs))
    width = 100 / (bucket(max(it.at for it in runs)) - first + 1)
    for start, spots in places.items():
        assert len(set(spots)) == len(spots)
        assert fmean(x for x, _ in spots) == pytest.approx(
            (bucket(start) - first + 0.5) * width, abs=0.02
        )


SPLITS = {
    "agent": lambda it: it.agent,
    "env": lambda it: it.env,
    "meta.tier": lambda it: it.tier,
    "none": lambda it: "All",
}
FIRST, LAST = "2026-03-05T07:31:10Z", "2026-03-08T13:14:15Z"
FILTERS = {
    f"from={FIRST}&to={LAST}": lambda it: moment(FIRST) <= it.at <= moment(LAST),
    "agent=b&agent=c,+d&env=prod": lambda it: it.agent != "a" and it.env == "prod",
    "meta=tier=gold&meta=tier=1": lambda it: it.tier,
    "text=FOR+prod&scored_since=1h": lambda it: it.env == "prod",
    "score=cost:..6&status=done": lambda it: it.scores.get("cost", 9) <= 6,
    "id=s1&id=s2&id=s3&id=s4&id=s5&id=s6": lambda it: it.id in [f"s{n}" for n in range(1, 7)],
}


@pytest.mark.parametrize("days", [0.1, 6, 200])
def test_every_figure_point_and_link(db, days):
    store(db, runs := invent(days))
    site = Dashboard(db)
    for key, card in site.cards("/evaluations").items():
        check_card(site, card, key, runs, SPLITS["agent"])


@pytest.mark.parametrize("split", SPLITS)
def test_under_each_filter_and_split(db, split):
    store(db, runs := invent(6, 50))
    site = Dashboard(db)
    for words, keeps in FILTERS.items():
        card = site.cards(f"/evaluations?key=quality&split={split}&{words}")["quality"]
        check_card(site, card, "quality", [*filter(keeps, runs)], SPLITS[split])


def test_a_recent_span_has_the_sessions_of_the_command(db, location, cli):
    edge = moment(format_time(now() - 7 * DAY))
    offsets = [*range(-55, 60, 10), 9000]
    runs = [
        Run(f"s{n}", edge + timedelta(minutes=n), "a", "prod", None, {"quality": (n % 7 + 1) / 7})
        for n in offsets
    ]
    store(db, runs)
    site, recent = Dashboard(db), [it for it in runs if it.at > edge]
    card = site.cards("/evaluations?since=7d")["quality"]
    check_card(site, card, "quality", recent, SPLITS["agent"])
    totals = cli("evals", "--since=7d", "--aggregate", "--json", "--db", location).json
    (stat,) = totals["score_stats"]
    assert (stat["count"], stat["avg"]) == (7, about(float(text(having(card, "figure")[0]))))
    cli("re-evaluate", "--since=7d", "--db", location)
    assert {it["session_id"] for it in jobs(db)} == {it.id for it in recent}


def check_real_input(db, location, cli, path):
    cli("ingest", path, "--db", location)
    sessions = map(
        json.loads, cli("export", "--since=all", "--db", location).out.encode().splitlines()
    )
    runs = [
        Run(
            it["session_id"],
            moment(it["started_at"]),
            it["agent_id"],
            it["environment"],
            None,
            {"size": len(it["events"]) % 9 / 8},
        )
        for it in sessions
        if it["ended_at"]
    ]
    finish(db, {it.id: it.scores for it in runs}.get)
    site = Dashboard(db)
    check_card(site, site.cards("/evaluations?split=env")["size"], "size", runs, SPLITS["env"])
    return runs


def test_what_the_sdk_wrote(db, location, cli):
    assert len(check_real_input(db, location, cli, ROOT / "tests/data/spool")) == 11


@pytest.mark.shared
@pytest.mark.parametrize(
    "name", ["langgraph-openinference", "openai-agents", "pydantic-ai", "vercel-ai"]
)
def test_what_instrumentations_sent(db, location, cli, name):
    assert check_real_input(db, location, cli, SHARED / "otlp" / name)


def test_a_score_that_only_a_seventh_agent_has_is_drawn(db):
    put(db, [it for n in range(13) for it in ended(f"s{n}", n, agent=f"agent-{n // 2}")])
    finish(db, lambda name: {"rare": 0.25} if name == "s12" else {"common": 1})
    site = Dashboard(db)
    (point,) = points(site.cards("/evaluations")["rare"])
    assert text(point).startswith("agent-6: 0.25, 1 session")
    assert site.listed(point.get("href")) == {"s12"}


@pytest.mark.parametrize("score", [0.8, 0.1, 1 / 3, 0, -0.7])
def test_equal_scores_are_all_at_the_mean(db, score):
    put(db, [it for n in range(30) for it in ended(f"s{n}", n * 60)])
    finish(db, lambda _: {"k": score})
    for turned, side in (((), "below"), (("k",), "above")):
        site = Dashboard(db, lower_is_better=turned)
        link = link_named(site.cards("/evaluations")["k"], f"All at or {side} the mean")
        assert len(site.listed(link.get("href"))) == 30


def test_min_and_max_go_by_the_score_that_is_shown(db):
    scores = {"zero": 0, "tiny": 0.001, "third": 1 / 3, "over": 0.336, "two": 2 / 3, "near": 0.999}
    put(db, [it for name in scores for it in ended(name)])
    finish(db, lambda name: {"k": scores[name]})
    site = Dashboard(db)
    for bounds, names in {
        "max=0.33": {"zero", "tiny", "third"},
        "max=0": {"zero"},
        "max=0.333": {"zero", "tiny"},
        "min=0.67&max=0.99": {"two", "near"},
        "min=1": set(),
    }.items():
        assert site.listed(f"/?key=k&{bounds}") == names


@pytest.mark.parametrize("turned", [False, True])
def test_colours_and_the_worst_follow_a_keys_direction(db, turned):
    scores = {"low": 0.2, "half": 0.5, "high": 0.8}
    put(db, [it for name in scores for it in ended(name)])
    finish(db, lambda name: {"k": scores[name]})
    site = Dashboard(db, lower_is_better=("k",) if turned else ("other",))
    worst_first = [*scores][:: -1 if turned else 1]
    assert [text(it) for it in having(site.cards("/evaluations")["k"], "id")] == worst_first
    for name, grade in zip(worst_first, ("bad", "warn", "good"), strict=True):
        for path in ("/", "/session"):
            (bar,) = having(site.open(f"{path}?id={name}"), "bar")
            assert (bar.get("class"), percent(bar[0], "width")) == (
                f"bar {grade}",
                scores[name] * 100,
            )


@pytest.mark.parametrize("old", ["1", None])
@pytest.mark.parametrize("backfill", [None, "--session-id=s3", "--agent-id=a0", "--since=all"])
def test_a_backfill_neither_adds_nor_moves_a_version_mark(db, location, cli, old, backfill):
    for numbers, version in ((range(10), old), (range(10, 20), "2")):
        put(db, [it for n in numbers for it in ended(f"s{n}", n * 3600, agent=f"a{n % 2}")])
        finish(db, version=version)
    if backfill:
        cli("re-evaluate", backfill, "--db", location)
        finish(db, version="2")
    card = Dashboard(db).cards("/evaluations?env=dev")["quality"]
    redone = {None: [], "--session-id=s3": [3], "--agent-id=a0": range(0, 10, 2)}.get(
        backfill, range(10)
    )
    new = [it for it in points(card) if "scored by version 2" in text(it)]
    assert len(new) == 10 + len(redone)
    marks, sources = having(card, "mark"), text(having(card, "sources")[0][0])
    if backfill == "--since=all":
        assert (marks, sources) == ([], "Scored by version 2")
        return
    (mark,) = marks
    assert f"version 2 ({len(new)})" in sources
    sides = {"between": "version=1,2"} if old else {"at": format_time(START + 10 * HOUR)}
    assert query(mark) == {"env": "dev", "key": "quality", **sides}
    assert percent(mark.find("line"), "x1") == about((10 + START % HOUR / HOUR) / 20 * 100)


def test_a_rollback_has_two_marks(db):
    for number, version in enumerate("121"):
        put(db, ended(f"s{number}", number * 3600))
        finish(db, version=version)
    marks = having(Dashboard(db).open("/evaluations"), "mark")
    assert {query(it)["between"] for it in marks} == {"version=1,2", "version=2,1"}
    assert "quality" in text(Dashboard(db).open(marks[0].get("href")))


def test_the_middle_and_each_date_lead_to_compare(db):
    put(db, [it for n in range(20) for it in ended(f"s{n}", n * 3600)])
    finish(db)
    card = Dashboard(db).cards("/evaluations?agent=root&split=env")["quality"]
    middle = format_time(START - START % HOUR + 10 * HOUR)
    link = link_named(card, "Compare the two halves")
    assert link.get("href").startswith("/compare?")
    assert query(link) == {"agent": "root", "key": "quality", "at": middle}
    dates = {text(it): query(it[0])["at"][5:16] for it in having(card, "date")}
    assert dates == {"18:00": "09-21T18:00", "Sep 22": "09-22T00:00", "06:00": "09-22T06:00"}


def test_compare_opens_from_every_link_to_it(db):
    store(db, invent(6))
    site = Dashboard(db)
    card = site.cards("/evaluations?env=prod&meta=tier=gold&since=all&split=env")["quality"]
    links = [it.get("href") for it in card.iter("a") if it.get("href").startswith("/compare")]
    assert len(links) > 2
    assert all(text(site.open(it).find(".//h1")) == "Compare" for it in links)


def test_alerts_are_marked_on_their_own_chart(db):
    put(db, [it for n in range(20) for it in ended(f"s{n}", n * 3600)])
    finish(db, lambda _: {"k": 1, "other": 1})
    with db.write() as tx:
        for kind, agent, hours in (
            ("drop", "root", 5),
            ("below", "root", 9),
            ("drop", "x", 7),
            ("drop", "root", 99),
        ):
            about_it = {
                "agent_id": agent,
                "environment": "dev",
                "key": "k",
                "text": "It fell\nquoted",
            }
            number = alerts.open_alert(
                tx, "default", kind, began_at=START + hours * HOUR, **about_it
            )
            if kind == "below":
                alerts.resolve_alert(tx, number)
    cards = Dashboard(db).cards("/evaluations?agent=root")
    below, drop = having(cards["k"], "mark")
    assert having(cards["other"], "mark") == []
    assert (below.get("class"), below.get("href")) == ("mark warn", "/alerts")
    assert (drop.get("class"), text(drop.find("title"))) == ("mark bad", "Open alert: It fell")
    assert query(drop) == {
        "agent": "root",
        "env": "dev",
        "key": "k",
        "at": format_time(START + 5 * HOUR),
    }
    assert percent(drop.find("line"), "x1") == about((5 + START % HOUR / HOUR) / 20 * 100)
