import random

import pytest

from evaluator.scoring.session import Session
from evaluator.store import keys, schedule, search, selection, where
from evaluator.wire import EvalRequest

from ...support.dashboard import Dashboard, having, parse, text
from ...support.data import as_request, ended, line, put
from ...support.operator import finish
from ..test_api import call  # noqa: F401


def ids(page):
    return [text(it) for it in having(page, "id")]


def count(page):
    return text(having(page, "count")[0])


def in_order(site, link):
    page = site.open(link)
    onward = [it.get("href") for it in page.iter("a") if text(it) == "Next"]
    return ids(page) + (in_order(site, onward[0]) if onward else [])


def again(db, names, scores):
    with db.write() as tx:
        schedule.enqueue_named(tx, "default", names)
    finish(db, scores)


def asks(name, agent, words):
    return line(name, "model_request", 0.5, agent, messages=[{"role": "user", "content": words}])


def test_a_row_shows_the_goal_that_scorers_get(db, call):  # noqa: F811
    child = line("sub", "agent_start", 0.1, "child", parent_id="root")
    runs = {
        "Book <b>it</b>": ended("stated", goal="Book <b>it</b>"),
        "Mine": [*ended("sub"), child, asks("sub", "child", "Its"), asks("sub", "root", "Mine")],
        "Wrapped": [*ended("w"), {**child, "session_id": "w"}, asks("w", "child", "Wrapped")],
    }
    for goal, lines in runs.items():
        put(db, lines[:1])
        put(db, lines[1:])
        request = EvalRequest.from_dict(as_request(sorted(lines, key=lambda it: it["timestamp"])))
        assert Session(request).goal == goal
    put(db, ended("silent") + ended("long", goal="x" * 9000))
    shown = [text(it) for it in having(parse(call("/").text), "goal")]
    assert sorted(shown) == sorted([*runs, "x" * 159 + "…"])
    with db.write() as tx:
        key = keys.create(tx, "default", "results", ["evaluations:read"])
    assert not any("Wrapped" in call(path, key=key).text for path in ("/", "/v1/sessions"))


@pytest.mark.parametrize("few", [0, 10**6])
def test_sorting_and_counting_agree_with_plain_python(db, monkeypatch, few):
    monkeypatch.setattr(where, "_FEW", few)
    rng, names, last = random.Random(3), [f"s{n}" for n in range(220)], {}
    for n, name in enumerate(names):
        put(db, ended(name, n, agent="ab"[n % 2], goal="needle" if n % 3 else "hay"))

    def score(name):
        if rng.random() < 0.2:
            return None
        last[name] = rng.choice([0, 0, 1, 1e-7, -2.5e20, 2 + rng.random()])
        return {"k": last[name]}

    finish(db, score)
    for _ in range(2):
        again(db, rng.sample(names, 100), score)
    site = Dashboard(db)
    for query, keeps in {
        "": lambda name: True,
        "agent=a": lambda name: int(name[1:]) % 2 == 0,
        "max=1": lambda name: last[name] <= 1,
        "text=needle": lambda name: int(name[1:]) % 3,
    }.items():
        expected = sorted(filter(keeps, last))
        for order in ("lowest", "highest"):
            link = f"/?key=k&sort={order}&{query}"
            listed = in_order(site, link)
            values = [last[name] for name in listed]
            assert sorted(listed) == expected
            assert values == sorted(values, reverse=order == "highest")
        total = "At least 50 sessions" if "text" in query else f"{len(expected)} sessions"
        assert count(site.open(link)).startswith(total)


def test_neither_a_count_nor_a_search_reads_everything(db, monkeypatch):
    put(db, [it for n in range(120) for it in ended(f"s{n}", n, goal="needle")])
    finish(db)
    monkeypatch.setattr(selection, "_MOST_COUNTED", 119)
    assert count(Dashboard(db).open("/")) == "Over 119 sessions"
    seen, real = [], search.matching
    monkeypatch.setattr(
        search, "matching", lambda tx, it, words: seen.extend(it) or real(tx, it, words)
    )
    Dashboard(db).open("/?text=needle&key=quality&sort=lowest")
    assert len(seen) == 50


def test_the_last_scores_outlast_failures_but_not_new_scores(db, location, cli, call):  # noqa: F811
    put(db, ended("a") + ended("b"))
    finish(db, lambda _: {"k": 0.25})
    site = Dashboard(db)
    for _ in range(2):
        again(db, ["a"], lambda _: None)
        page = site.open("/?key=k&max=0.3")
        assert sorted(ids(page)) == ["a", "b"]
        assert [text(it) for it in having(page, "older")] == ["k0.25"]
    assert cli("sessions", "--score", "k:..0.3", "--db", location).out.count("older scores") == 1
    assert [
        it["session_id"] for it in call("/v1/sessions?score_filters=k:..1").json["sessions"]
    ] == ["b"]
    links = {it.get("href") for it in site.open("/evaluations").iter("a")}
    assert [site.listed(it) for it in links if it.startswith("/?")] == [{"b"}] * 2
    again(db, ["a"], lambda _: {"k": 1})
    again(db, ["a"], lambda _: None)
    assert (site.listed("/?key=k&max=0.3"), site.listed("/?key=k&min=1")) == ({"b"}, {"a"})


@pytest.mark.parametrize("few", [0, 10**6])
def test_an_id_is_found_whole_or_by_a_part(db, monkeypatch, few):
    monkeypatch.setattr(where, "_FEW", few)
    put(db, [it for name in ("run-1", "run-10", "Run_2", "5%!") for it in ended(name)])
    put(db, ended("run-11"), "other")
    site = Dashboard(db)
    for typed, found in {
        "run-1": {"run-1"},
        "run-1+": {"run-1"},
        "N-1": {"run-1", "run-10"},
        "n_": {"Run_2"},
        "%25!": {"5%!"},
        "%00": set(),
    }.items():
        assert site.listed(f"/?id={typed}") == found


@pytest.mark.parametrize(
    ("link", "message", "kept"),
    [
        ("/?max=0.5", "Choose the score", "0.5"),
        ("/?sort=lowest&min=", "Choose the score", "refund"),
        ("/?key=k&sort=lowest&cursor=1_2", "cursor: ", "refund"),
        ("/?key=a&key=b&min=3", "more than once", "3"),
        ("/evaluations?from=noon&key=k", "from: ", "k"),
        ("/usage?meta=tier", "NAME=VALUE", "tier"),
        ("/compare?at=noon", "at: ", "noon"),
    ],
)
def test_a_bad_filter_is_explained_by_the_form(call, link, message, kept):  # noqa: F811
    reply = call(f"{link}&text=refund")
    page = parse(reply.text)
    assert reply.status == 400 and message in text(page.find(".//*[@role='alert']"))
    assert {kept, "refund"} <= {it.get("value") for it in having(page, "filters")[0].iter("input")}


def test_long_keys_stay_apart_and_the_filtered_one_comes_first(db):
    long = ["k" * 40 + "a", "k" * 40 + "b", *("m" * 20 + it + "m" * 20 for it in "ab")]
    put(db, ended("s"))
    finish(db, lambda _: dict.fromkeys([*long, "z"], 1))
    headings = [text(it) for it in Dashboard(db).open("/?key=z").iter("th")][4:]
    assert headings[0] == "z" and len(set(headings)) == 5


def test_every_one_of_600_agents_is_offered(db):
    agents = {f"agent-{n}" for n in range(600)}
    put(db, [it for name in agents for it in ended(name, agent=name)])
    assert agents <= {it.get("value") for it in Dashboard(db).open("/").iter("option")}


def test_a_count_stops_sooner_where_each_match_is_looked_up(db, monkeypatch):
    put(db, [it for n in range(70) for it in ended(f"s{n}", n)])
    finish(db, lambda name: None)
    monkeypatch.setattr(selection, "_MOST_LOOKED_UP", 60)
    assert count(Dashboard(db).open("/?status=error")) == "Over 60 sessions"
