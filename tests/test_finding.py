"""Commands, the API and the pages select the same sessions as plain Python does."""

import html
import json
import random
import re
from dataclasses import dataclass
from urllib.parse import urlencode

import pytest

from evaluator.store import keys, labels, where
from evaluator.store.reports import aggregate
from evaluator.store.session_keys import keys_by_id
from evaluator.times import DAY, HOUR, SECOND, format_time

from .server.test_api import call  # noqa: F401
from .support.data import START, ended, line, put
from .support.operator import finish

SCORED = START + 10 * DAY
# The flag, the API's parameter and the pages' parameter.
NAMES = {
    "from": ("--from", "started_from", "from"),
    "to": ("--to", "started_to", "to"),
    "agent": ("--agent-id", "root_agent_id", "agent"),
    "env": ("--env", "session_environment", "env"),
    "meta": ("--meta", "meta", "meta"),
    "text": ("--text", "text", "text"),
    "error": ("--error", "error", "error"),
    "model": ("--model", "model", "model"),
    "version": ("--evaluator-version", "evaluator_version", "version"),
    "label": ("--label", "label", "label"),
    "id": ("--session-id", "session_id", "id"),
    "status": ("--status", "status", "status"),
    "score": ("--score", "score_filters", "score"),
    "scored_from": ("--scored-from", "scored_from", "scored_from"),
    "scored_to": ("--scored-to", "scored_to", "scored_to"),
}


@dataclass
class Run:
    name: str
    started: int
    agent: str
    env: str
    meta: dict
    said: str
    quality: float | None = None
    scored: int | None = None
    last_quality: float | None = None

    @property
    def fault(self):
        return ("stuck", "lost", None)[int(self.name[1:]) % 3]

    @property
    def opinions(self):
        return [[], [True], [False], [True, False], [1], [4, False], [2.5]][int(self.name[1:]) % 7]

    def has_label(self, test):
        numbers = [it for it in self.opinions if not isinstance(it, bool)]
        return {
            "ok": self.opinions,
            "ok=pass": any(it is True for it in self.opinions),
            "ok=fail": any(it is False for it in self.opinions),
            "ok=1": 1 in numbers,
            "ok=..2.5": any(it <= 2.5 for it in numbers),
        }[test]

    def passes(self, field, values, older=False):
        quality = self.last_quality if older else self.quality
        if field == "meta":
            pairs = [pair.split("=") for pair in values]
            return all([name, str(self.meta.get(name))] in pairs for name, _ in pairs)
        status = self.scored and ("error" if self.quality is None else "done")
        first = values[0]
        return {
            "from": lambda: format_time(self.started) >= first,
            "to": lambda: format_time(self.started) <= first,
            "agent": lambda: self.agent in values,
            "env": lambda: self.env in values,
            "text": lambda: first.lower() in self.said.lower(),
            "error": lambda: f"pay: row N, {self.fault}" in values,
            "model": lambda: f"m{int(self.name[1:]) % 4}" in values,
            "version": lambda: status == "done" and str(self.scored) in values,
            "label": lambda: any(map(self.has_label, values)),
            "id": lambda: self.name in values,
            "status": lambda: status in values,
            "score": lambda: quality is not None and quality <= float(first[10:]),
            "scored_from": lambda: self.scored and format_time(self.scored) >= first,
            "scored_to": lambda: self.scored and format_time(self.scored) <= first,
        }[field]()


@pytest.fixture
def runs(db):
    """Long sessions with sub-agents: scored twice, once or never. Some get their root late."""
    rng, made, late = random.Random(1), {}, []

    def score(at):
        def pick(name):
            made[name].quality, made[name].scored = rng.choice([None, 0.25, 0.5, 0.75, 1]), at
            made[name].last_quality = made[name].quality or made[name].last_quality
            return made[name].quality and {"quality": made[name].quality}

        finish(db, pick, at, str(at))

    def add(numbers):
        for n in numbers:
            meta = {"tier": rng.choice([1, 2, "gold"]), "release": rng.choice(["r1", "r2"])}
            said = rng.choice(["Refund please", "Возврат-ДЕНЕГ", "100% fine"])
            it = Run(f"s{n}", START + n * HOUR, rng.choice("abc"), rng.choice("xy"), meta, said)
            made[it.name], at, child = it, n * 3600, rng.choice("abc".replace(it.agent, ""))
            root = [
                line(it.name, "agent_start", at, it.agent, environment=it.env, metadata=meta),
                line(it.name, "agent_end", at + 20_000, it.agent, environment=it.env),
            ]
            rest = [
                line(it.name, "agent_start", at + 7200, child, environment="y"),
                line(it.name, "tool_result", at + 7201, child, environment="y", output=said),
                line(it.name, "agent_end", at + 7202, child, environment="y"),
                line(it.name, "model_response", at + 7201.7, child, model=f"m{n % 4}"),
            ]
            if it.fault:
                failed = {"tool_name": "pay", "error": f"row {n}, {it.fault}"}
                rest.append(line(it.name, "tool_result", at + 7201.5, child, **failed))
            late.extend(root if n % 7 == 0 else [])
            put(db, rest if n % 7 == 0 else root + rest)

    put(db, ended("s1", 3600, agent="a", environment="x", tier=1, goal="refund"), "other")
    finish(db, at=SCORED)
    add(range(30))
    score(SCORED)
    put(db, [line(f"s{n}", "note", n * 3600 + 7203, environment="y") for n in range(1, 7)])
    add(range(30, 40))
    score(SCORED + DAY)
    add(range(40, 45))
    put(db, late)
    with db.write() as tx:
        for name, key in keys_by_id(tx, "default", list(made)).items():
            labels.put(tx, "default", key, "another", True, "a")
            for author, value in zip("ab", made[name].opinions, strict=False):
                labels.put(tx, "default", key, "ok", value, author)
    return list(made.values())


def random_filter(rng):
    pairs = ["tier=1", "tier=gold", "release=r1", "release=r2"]
    options = {
        "from": [format_time(START + rng.randrange(25) * HOUR + rng.choice([0, 1]))],
        "to": [format_time(START + rng.randrange(20, 45) * HOUR - rng.choice([0, 1]))],
        "agent": rng.sample("abc", rng.randint(1, 2)),
        "env": [rng.choice("xy")],
        "meta": rng.sample(pairs, rng.randint(1, 3)),
        "text": [rng.choice(["REFUND", "возврат-денег", "0% f", "e"])],
        "error": rng.sample(["pay: row N, stuck", "pay: row N, lost", "pay: row N"], 2),
        "model": rng.sample(["m0", "m1", "m2", "pay"], 2),
        "version": [str(SCORED + rng.choice([0, DAY]))],
        "label": rng.sample(["ok", "ok=pass", "ok=fail", "ok=1", "ok=..2.5"], rng.randint(1, 2)),
        "id": [f"s{n}" for n in rng.sample(range(50), 25)],
        "status": rng.sample(["done", "error"], rng.randint(1, 2)),
        "score": [f"quality:..{rng.choice([0.5, 0.75])}"],
        "scored_from": [format_time(SCORED + rng.choice([0, SECOND]))],
        "scored_to": [format_time(SCORED + rng.choice([0, DAY]))],
    }
    return dict(rng.sample(sorted(options.items()), rng.randint(1, 3)))


def count(page, pattern):
    found = re.search(pattern, re.sub(r"<[^>]*>", " ", page))
    return int(found[1]) if found else 0


@pytest.mark.parametrize("plan", ["few", "many"])
def test_every_way_in_selects_the_same_sessions(runs, location, cli, call, plan, monkeypatch):  # noqa: F811
    monkeypatch.setattr(where, "_FEW", 10**6 if plan == "few" else 0)
    monkeypatch.setattr(aggregate, "is_narrow", lambda tx, count: plan == "few")

    def listed(name, query):
        found, cursor = [], ""
        while cursor is not None:
            page = call(f"/v1/{name}?{query}&limit=7&cursor={cursor}").json
            found, cursor = found + page[name], page["next_cursor"]
        return ids(found)

    def ids(rows):
        return sorted(row["session_id"] for row in rows)

    rng, sizes = random.Random(plan), set()
    for _ in range(30):
        wanted = random_filter(rng)
        chosen = [it for it in runs if all(it.passes(*field) for field in wanted.items())]
        names = sorted(
            it.name for it in runs if all(it.passes(*field, older=True) for field in wanted.items())
        )
        scored = sorted(it.name for it in chosen if it.scored)
        flags, api, pages = (
            [(NAMES[field][way], value) for field, values in wanted.items() for value in values]
            for way in range(3)
        )
        flags = [*(word for pair in flags for word in pair), "--db", location]
        api, pages = urlencode(api), urlencode(pages)
        latest = f"{api}&latest_per_session=true"
        sizes.add(len(names))

        assert ids(cli("sessions", "--json", *flags).json["sessions"]) == names, wanted
        assert ids(map(json.loads, cli("export", *flags).out.splitlines())) == names
        assert listed("sessions", api) == sorted(it.name for it in chosen)
        given = sorted(it.name for it in chosen for _ in it.opinions)
        assert listed("labels", f"{api}&name=ok") == given
        given = sorted(it.name for it in runs if it.name in names for _ in it.opinions)
        assert ids(cli("labels", "--name=ok", "--json", *flags).json["labels"]) == given
        links = re.findall(r'href="/session\?id=(\w+)"', call(f"/?{pages}").text)
        assert sorted(links) == names
        assert count(call(f"/usage?{pages}").text, r"Sessions +(\d+)") == len(names)

        assert ids(cli("evals", "--json", *flags).json["evaluations"]) == scored, wanted
        assert listed("evaluations", latest) == scored
        assert sum(cli("re-evaluate", "--json", *flags).json.values()) == len(scored)
        totals = cli("evals", "--aggregate", "--json", *flags).json
        values = [it.quality for it in chosen if it.quality]
        for found in (totals, call(f"/v1/evaluations/aggregate?{latest}").json):
            assert found["total"] == len(scored)
            assert sum(it["count"] * it["avg"] for it in found["score_stats"]) == pytest.approx(
                sum(values)
            )
        charts = call(f"/evaluations?{pages}&split=none").text
        assert count(charts, r"latest results of (\d+)") == len(scored)
        assert count(charts, r"(\d+) of \d+") == len(values)
    assert len(sizes) > 10


def test_a_split_by_metadata_links_each_point_to_its_sessions(runs, call):  # noqa: F811
    page = call("/evaluations?split=meta.tier&meta=tier=1&meta=tier=gold").text
    links = {html.unescape(it) for it in re.findall(r'href="(/\?[^"]*from=[^"]*)"', page)}
    for tier in (1, "gold"):
        group = [it for it in runs if it.meta["tier"] == tier and it.scored]
        valued = sorted(it.name for it in group if it.quality)
        assert f"{len(valued)} of {len(group)}" in page
        reached = "".join(call(it).text for it in links if f"tier%3D{tier}" in it)
        assert sorted(re.findall(r'href="/session\?id=(\w+)"', reached)) == valued


def test_v1_keeps_its_own_meanings(db, call):  # noqa: F811
    put(db, [*ended("s"), line("s", "note", 7200, "child", environment="late")])
    hour = format_time(START + HOUR)
    for old, new in (
        (f"ts_from={hour}", f"started_from={hour}"),
        ("agent_id=child", "root_agent_id=child"),
        ("environment=late", "session_environment=late"),
    ):
        assert [len(call(f"/v1/sessions?{it}").json["sessions"]) for it in (old, new)] == [1, 0]


def test_metadata_and_text_need_the_permission_to_read_events(db, call):  # noqa: F811
    put(db, ended("s", customer="c-7"))
    finish(db)
    with db.write() as tx:
        key = keys.create(tx, "default", "results", ["evaluations:read"])
    for path in (
        "/v1/sessions",
        "/v1/evaluations",
        "/v1/evaluations/aggregate",
        "/",
        "/evaluations",
    ):
        assert [
            call(f"{path}?{it}", key=key).status
            for it in ("meta=a=b", "text=a", "error=a", "model=a")
        ] == [403] * 4
    assert call("/evaluations?split=meta.customer", key=key).status == 403
    for path in ("/", "/evaluations"):
        assert "customer" not in call(path, key=key).text
        assert '<option value="customer=c-7">' in call(path).text


def test_score_reads_what_export_selects(db, location, cli, tmp_path):
    put(db, [*ended("a", tier=1), *ended("b", tier=1.0), *ended("c", tier=2)])
    (tmp_path / "set.jsonl").write_text(cli("export", "--meta", "tier=1", "--db", location).out)
    scored = cli("score", "set.jsonl", "--json").json["evaluations"]
    assert sorted(it["session_id"] for it in scored) == ["a", "b"]


@pytest.mark.parametrize("value", ["tier", "=gold", "tier="])
def test_a_metadata_filter_needs_a_name_and_a_value(cli, value):
    assert "--meta" in cli("sessions", "--meta", value, status=2).err
