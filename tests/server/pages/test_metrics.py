"""Every figure, point and link of the Metrics page, against counts made in plain Python."""

import html
import json
import random
import re
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

from evaluator.server import application
from evaluator.server.pages.parts import dollars
from evaluator.store.reports import usage
from evaluator.times import HOUR, SECOND, format_span, format_time, parse_time, to_micros

from ...ingest.otlp.test_captures import CAPTURES
from ...support.data import START, ended, line, put
from ...support.processes import SHARED
from ..test_api import call  # noqa: F401

NONE = "\N{EN DASH}"
FIRST_HOUR = START - START % HOUR + HOUR


@pytest.fixture
def get(monkeypatch, request):
    prices = {"listed": usage.Price(2, 10, 0.5, 3)}
    monkeypatch.setattr(application, "read_prices", lambda path: prices)
    return request.getfixturevalue("call")


@pytest.fixture(autouse=True)
def _database(db):
    """`get` asks for it too late to be run on each kind."""


def plain(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup)).strip()


class Page:
    def __init__(self, get, query=""):
        self._get, self._listed, text = get, {}, get(f"/usage?{query}").text
        tiles = re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd><dd[^>]*>(.*?)</dd>", text)
        self.tiles = {name: (plain(figure), plain(note)) for name, figure, note in tiles}
        self.cards = dict(re.findall(r"<h2>(.*?)</h2>(.*?)</section>", text, re.DOTALL))

    def rows(self, title):
        rows = re.findall(r"<tr>(<td.*?)</tr>", self.cards.get(title, ""))
        return [[plain(it) for it in re.findall(r"<td.*?</td>", row)] for row in rows]

    def links(self, title):
        return re.findall(r'<a href="(/\?[^"]*)"', self.cards[title])

    def sessions(self, link):
        if link not in self._listed:
            listed = self._get(html.unescape(link)).text
            self._listed[link] = set(re.findall(r'href="/session\?id=(\w+)["&]', listed))
        return self._listed[link]

    def points(self, title):
        """By series and hour: the figure with its note, the sessions, and the place."""
        found = {}
        for link, place, name, figure, hour in re.findall(
            r'<a href="([^"]*)"[^>]*><(?:circle|rect)([^>]*)>'
            r"<title>(.*?): (.*?) \(1 h from (.*?)\)</title>",
            self.cards[title],
        ):
            at = to_micros(parse_time(hour.replace(" ", "T") + ":00Z"))
            sides = {side: float(size) for side, size in re.findall(r'(\w+)="([\d.]+)%"', place)}
            found[name, at] = figure, self.sessions(link), sides
        return found


@dataclass
class Call:
    run: "Run"
    kind: str
    name: str
    ms: int | None
    error: str | None = None
    cost: float | None = None
    tokens: tuple = (None,) * 4  # In, read from the cache, written to it, and out.


@dataclass
class Run:
    id: str
    agent: str
    env: str
    started: int
    ms: int | None

    @property
    def hour(self):
        return self.started - self.started % HOUR


def invent(db):
    """Sessions whose calls overlap, fail, hang and use the cache, some in a sub-agent."""
    rng, runs, calls, lines = random.Random(1), [], [], []
    for n in range(45):
        started = FIRST_HOUR + n // 2 * HOUR + rng.randrange(3600) * SECOND
        took = rng.randrange(60, 900) * 1000 if n % 9 else None
        runs.append(run := Run(f"s{n}", rng.choice("abc"), rng.choice("xy"), started, took))

        def emit(kind, ms, agent, run=run, **fields):
            at = (run.started - START) / SECOND + ms / 1000
            lines.append(line(run.id, kind, at, agent, environment=run.env, **fields))

        emit("agent_start", 0, run.agent)
        for k in range(rng.randint(2, 5)):
            who, ms, at = rng.choice([run.agent, "child"]), rng.randrange(5, 900), k * 2000 + 1
            it = Call(run, "model", rng.choice(["listed", "billed", "unlisted"]), ms)
            emit("model_request", at, who, model=it.name, request_id=f"m{k}")
            calls.append(it)
            if rng.random() < 0.15:
                status = rng.choice([429, 500])
                it.error = f"HTTP {status} for request N"
                emit("error", at + ms, who, message=f"HTTP {status} for request r-{n}{k}")
                continue
            it.tokens = sent, read, written, out = [rng.randrange(m, 2 * m) for m in (90, 30, 9, 7)]
            used = {"cache_read_tokens": read, "cache_write_tokens": written}
            used |= {"input_tokens": sent, "output_tokens": out}
            if it.name == "billed":
                it.cost = used["cost_usd"] = rng.random() / 10
            elif it.name == "listed":
                it.cost = ((sent - read - written) * 2 + read / 2 + written * 3 + out * 10) / 1e6
            emit("model_response", at + ms, who, request_id=f"m{k}", **used)
        for k in range(rng.randint(1, 6)):
            it = Call(run, "tool", rng.choice(["ledger", "search"]), rng.randrange(9, 900))
            named, fate = {"tool_name": it.name, "tool_call_id": f"t{k}"}, rng.random()
            emit("tool_use", 20_000 + k, run.agent, **named)
            calls.append(it)
            result = {"output": "ok"}
            if fate < 0.1:
                it.ms, it.error = None, "never returned"
                continue
            if fate < 0.4:
                it.error, result = "<b>row</b> N, & more", {"error": f"<b>row</b> {n}, & more"}
            if it.name == "search":
                it.cost = result["cost_usd"] = rng.random() / 100
            emit("tool_result", 20_000 + k + it.ms, run.agent, **named, **result)
        if took:
            emit("agent_end", took, run.agent)
    put(db, lines)
    put(db, [*ended("s1"), line("s1", "tool_use", 0.5, tool_name="ledger")], "other")
    return runs, calls


def grouped(items, key):
    groups = defaultdict(list)
    for it in items:
        groups[key(it)].append(it)
    return groups


def times(items):
    known = [it.ms for it in items if it.ms is not None]
    if not known:
        return [None, None]
    cuts = statistics.quantiles(known * (1 if known[1:] else 2), n=20, method="inclusive")
    return [cuts[9], cuts[18]]


def span(ms):
    return NONE if ms is None else format_span(ms * 1000)


class Near:
    """Equals a duration that is rounded from `ms`, either way at a tie."""

    def __init__(self, ms, pattern="{}"):
        self.texts = {pattern.format(span(ms and ms + it)) for it in (-1e-6, 1e-6)}

    def __eq__(self, text):
        return text in self.texts

    def __repr__(self):
        return repr(self.texts)


def counted(items):
    return [f"{len(items):,}", *map(Near, times(items))]


def tokens(calls, *kinds):
    known = [it.tokens[kind] for it in calls for kind in kinds if it.tokens[kind] is not None]
    return sum(known) if known else None


def number(value):
    return NONE if value is None else f"{value:,}"


def failures(calls):
    return sum(it.error is not None for it in calls)


def unpriced(calls):
    return sum(it.kind == "model" and it.cost is None for it in calls)


def spent(calls):
    known = [it.cost for it in calls if it.cost is not None]
    return sum(known) if known else None


def cost(calls):
    if spent(calls) is None:
        return "unpriced" if unpriced(calls) else NONE
    return dollars(spent(calls)) + (f" + {unpriced(calls)} unpriced" if unpriced(calls) else "")


def of_kind(calls, kind):
    return [it for it in calls if it.kind == kind]


CUT = FIRST_HOUR + HOUR // 2, FIRST_HOUR + 21 * HOUR + HOUR // 2
VIEWS = {
    "all": ({}, lambda run: True),
    "parent": ({"agent": "a"}, lambda run: run.agent == "a"),
    "cut": (
        {"env": "x", "from": format_time(CUT[0]), "to": format_time(CUT[1]), "split": "agent"},
        lambda run: run.env == "x" and CUT[0] <= run.started <= CUT[1],
    ),
}


@pytest.fixture(params=VIEWS)
def view(request, db, get):
    (query, keeps), (runs, calls) = VIEWS[request.param], invent(db)
    page = Page(get, urlencode(query))
    page.by_agent = "split" in query
    return page, [*filter(keeps, runs)], [it for it in calls if keeps(it.run)]


def test_tiles_and_tables(view):
    page, runs, calls = view
    models, tools = of_kind(calls, "model"), of_kind(calls, "tool")
    for name, items in (("Sessions", runs), ("Model calls", models), ("Tool calls", tools)):
        figure, note = page.tiles[name]
        assert [figure, *re.fullmatch("p50 (.*) · p95 (.*)", note).groups()] == counted(items)
    note = f"{failures(models)} model · {failures(tools)} tool"
    assert page.tiles["Errors"] == (number(failures(calls)), note)
    note = f"{tokens(calls, 1):,} cached · {tokens(calls, 3):,} out"
    assert page.tiles["Tokens in"] == (number(tokens(calls, 0)), note)
    assert page.tiles["Cost"] == (dollars(spent(calls)), f"{unpriced(calls)} calls unpriced")

    def busiest(items, key):
        return sorted(grouped(items, key).items(), key=lambda pair: (-len(pair[1]), pair[0]))

    for kind, columns in (("model", range(4)), ("tool", ())):
        assert page.rows(f"By {kind}") == [
            [name, *counted(its), number(failures(its))]  # noqa: RUF005
            + [*(number(tokens(its, n)) for n in columns), cost(its)]
            for name, its in busiest(of_kind(calls, kind), lambda it: it.name)
        ]
    agents = busiest(runs, lambda it: it.agent)
    shown = zip(page.rows("By agent"), page.links("By agent"), agents, strict=True)
    for row, link, (name, own) in shown:
        its = [it for it in calls if it.run.agent == name]
        figures = [*counted(own), *counted(of_kind(its, "model")), *counted(of_kind(its, "tool"))]
        assert row == [name, *figures, number(failures(its)), number(tokens(its, 0, 3)), cost(its)]
        assert page.sessions(link) == {it.id for it in own}
    heads = [plain(it) for it in re.findall(r"<th .*?</th>", page.cards["By model"])]
    assert heads[1:5] == ["Calls", "p50", "p95", "Errors"]
    assert heads[5:] == ["Tokens in", "Cache reads", "Cache writes", "Tokens out", "Cost"]


def test_each_group_of_errors_links_to_its_sessions(view):
    page, _, calls = view
    groups = grouped([it for it in calls if it.error], lambda it: f"{it.name}: {it.error}")
    rows = page.rows("Errors")
    assert len(rows) == len(groups) > 3
    assert [int(row[2]) for row in rows] == sorted((int(row[2]) for row in rows), reverse=True)
    for (label, *figures), link in zip(rows, page.links("Errors"), strict=True):
        its = groups[label]
        ids, last = {it.run.id for it in its}, format_time(max(it.run.started for it in its))
        assert figures == [str(len(its)), str(len(ids)), its[0].kind, last[:16].replace("T", " ")]
        assert page.sessions(link) == ids


def test_latency_points(view):
    page, runs, calls = view
    for kind in ("session", "model", "tool"):
        items, noun = (runs, kind) if kind == "session" else (of_kind(calls, kind), "call")
        timed = [it for it in items if it.ms is not None]
        points, heights = page.points(f"{kind.capitalize()} latency"), []
        for hour, its in grouped(timed, lambda it: getattr(it, "run", it).hour).items():
            for name, ms in zip(("p50", "p95"), times(its), strict=True):
                figure, listed, place = points.pop((name, hour))
                assert figure == Near(ms, f"{{}}, {len(its)} {noun}{'s' * (len(its) > 1)}")
                assert listed == {it.id for it in runs if it.hour == hour}
                heights.append((ms, 100 - place["cy"]))
        assert not points
        assert_proportional(heights)


def test_bars(view):
    page, runs, calls = view
    groups = grouped(calls, lambda it: (it.run.agent if page.by_agent else it.name, it.run.hour))
    for title, measure in {
        "Tokens": lambda its: tokens(its, 0, 3),
        "Cost": spent,
        "Failed calls": lambda its: failures(its) or None,
        "Unpriced calls": lambda its: unpriced(its) or None,
    }.items():
        bars, heights = page.points(title), []
        for (name, hour), its in groups.items():
            if (value := measure(its)) is not None:
                figure, listed, place = bars.pop((name, hour))
                shown = float(figure.lstrip("$").replace("k", "e3"))
                assert shown == pytest.approx(value, rel=0.006)
                own = [it for it in runs if it.agent == name or not page.by_agent]
                assert listed == {it.id for it in own if it.hour == hour}
                heights.append((value, place["height"]))
        assert not bars
        assert_proportional(heights)


def assert_proportional(heights):
    top, tallest = max(heights)
    assert tallest > 30
    for value, height in heights:
        assert height == pytest.approx(value / top * tallest, abs=0.05)


def test_agents_past_the_fifth_share_a_bar_that_lists_them(db, get):
    put(db, [line(f"s{n}", "model_response", n * 7200, f"a{n}", cost_usd=9 - n) for n in range(8)])
    put(db, [line("t", "model_response", 7 * 7200, "a6", cost_usd=0.5)])
    bars = Page(get, "split=agent").points("Cost")
    others = [it[:2] for (name, _), it in sorted(bars.items()) if name == "other"]
    assert others == [("$4.00", {"s5"}), ("$3.00", {"s6"}), ("$2.50", {"s7", "t"})]


def test_a_step_that_the_filter_cuts_links_to_the_part_that_it_keeps(db, get):
    for name, minute in {"early": 10, "first": 40, "last": 1210, "late": 1240}.items():
        put(db, ended(name, (FIRST_HOUR - START) / SECOND + minute * 60))
    cut = {"from": format_time(CUT[0]), "to": format_time(CUT[0] + 20 * HOUR)}
    points = Page(get, urlencode(cut)).points("Session latency")
    assert [it[1] for _, it in sorted(points.items())] == [{"first"}, {"last"}] * 2


def test_a_filter_on_errors_lists_only_its_groups(db, get):
    put(db, [line("s", "tool_result", n, error=it) for n, it in enumerate(["row 1", "denied"])])
    page = Page(get, urlencode({"error": "(unnamed): row N"}))
    assert [row[0] for row in page.rows("Errors")] == ["(unnamed): row N"]
    (link,) = page.links("Errors")
    assert parse_qs(urlsplit(link).query) == {"error": ["(unnamed): row N"]}
    assert page.sessions(link) == {"s"}


@pytest.mark.parametrize("ids", [lambda n: None, lambda n: "one", str], ids=["none", "one", "own"])
def test_a_hundred_open_calls_keep_their_latency_and_price(db, get, ids):
    used, lines = {"input_tokens": 10**6, "output_tokens": 0}, []
    for n in range(100):
        tool = {"tool_name": "t", "tool_call_id": ids(n)}
        lines += [
            line("s", "model_request", n / 100, model="listed", request_id=ids(n)),
            line("s", "model_response", 5 + n / 100, request_id=ids(n), **used),
            line("s", "tool_use", 10 + n / 100, **tool),
            line("s", "tool_result", 12 + n / 100, **tool, output=n),
        ]
    put(db, lines)
    page = Page(get)
    assert page.rows("By model") == [
        ["listed", "100", "5 s", "5 s", "0", "100,000,000", "0", "$200.00"]
    ]
    assert page.rows("By tool") == [["t", "100", "2 s", "2 s", "0"]]


def test_a_response_before_its_request_keeps_its_model_and_price(db, get):
    put(db, [line("s", "model_response", 1, request_id="r", input_tokens=18, output_tokens=0)])
    put(db, [line("s", "model_request", 2, request_id="r", model="listed")])
    assert Page(get).rows("By model") == [["listed", "1", NONE, NONE, "0", "18", "0", "$0.000036"]]


def test_what_is_rare_has_its_own_latency(db, get):
    common = {"tool_name": "common", "output": 1}
    put(db, [line(f"s{n // 4}", "tool_result", n, duration_ms=n, **common) for n in range(2000)])
    rare = {"agent": "seldom", "tool_name": "rare", "output": 1}
    put(db, [line("r", "tool_result", 86_400 + n, duration_ms=9000 * n, **rare) for n in (1, 2, 3)])
    page = Page(get)
    usual, seldom = page.rows("By tool")
    assert seldom == ["rare", "3", "18 s", "26.1 s", "0"]
    assert page.rows("By agent")[1][7:10] == seldom[1:4]
    assert max(page.points("Tool latency").items())[1][0] == "26.1 s, 3 calls"
    assert usual[1] == "2,000" and usual[3] == "1.9 s"
    with db.read() as tx:
        whole = usage.usage(tx, usage.Filter("default"), {}).of("tool")
    assert whole.latency(0.5) == 1001


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "$0.00"),
        (3.6e-5, "$0.000036"),
        (0.125, "$0.125"),
        (0.99999, "$1.00"),
        (1234.5, "$1,234.50"),
    ],
)
def test_dollars(value, text):
    assert dollars(value) == text


def test_what_the_sdk_wrote(db, get):
    files = sorted((Path(__file__).parents[2] / "data" / "spool").iterdir())
    events = [json.loads(it) for path in files for it in path.read_bytes().splitlines()]
    put(db, events)
    page, kinds = Page(get), grouped(events, lambda it: it["type"])
    results = {it["tool_call_id"]: it for it in kinds["tool_result"]}
    expected = []
    for name, uses in grouped(kinds["tool_use"], lambda it: it["tool_name"]).items():
        ends = [results.get(it["tool_call_id"], {"error": "hung"}) for it in uses]
        calls = [Call(None, "tool", name, it.get("duration_ms"), it.get("error")) for it in ends]
        expected.append([name, *counted(calls), number(failures(calls))])
    assert sorted(page.rows("By tool")) == sorted(expected, key=lambda row: row[0])
    assert sum(int(row[1]) for row in page.rows("Errors")) == int(page.tiles["Errors"][0]) >= 3
    sent = sum(it.get("input_tokens", 0) for it in kinds["model_response"])
    assert (page.tiles["Sessions"][0], page.tiles["Tokens in"][0]) == ("12", number(sent))


@pytest.mark.shared
@pytest.mark.parametrize("capture", CAPTURES)
def test_what_an_instrumentation_sent(get, capture):
    for body in sorted((SHARED / "otlp" / capture).iterdir()):
        kind = "json" if body.suffix == ".json" else "x-protobuf"
        sent = get("POST /v1/traces", body.read_bytes(), Content_Type=f"application/{kind}")
        assert sent.status == 200
    sessions = json.loads((SHARED / "otlp" / f"{capture}.truth.json").read_bytes())["sessions"]
    page = Page(get, urlencode([("id", it["session_id"]) for it in sessions]))
    tools = [it for session in sessions for it in session["tool_calls"]]
    failed = Counter(it["name"] for it in tools if it["failed"])
    assert {row[0]: (int(row[1]), int(row[4])) for row in page.rows("By tool")} == {
        name: (count, failed[name]) for name, count in Counter(it["name"] for it in tools).items()
    }
    total = {
        name: sum(it[name] for it in sessions)
        for name in ("input_tokens", "output_tokens", "model_calls")
    }
    assert page.tiles["Tokens in"][0] == number(total["input_tokens"])
    assert page.tiles["Tokens in"][1].endswith(f"{total['output_tokens']:,} out")
    assert sum(int(row[1]) - int(row[4]) for row in page.rows("By model")) == total["model_calls"]
    errors = [row for row in page.rows("Errors") if row[3] == "tool"]
    assert sum(int(row[1]) for row in errors) == failed.total()


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "errors"), [("lg-denied", ["refund: denied"]), ("sdk-hung-tool", [])]
)
def test_a_refusal_is_an_error_and_a_cancelled_call_is_not(get, name, errors):
    get("POST /v1/events", (SHARED / "adapters" / f"{name}.jsonl").read_bytes())
    page = Page(get)
    assert int(page.tiles["Tool calls"][0]) > 0
    assert [row[0] for row in page.rows("Errors") if row[3] == "tool"] == errors
