"""A session's page, against what its scorers are given."""

# ruff: noqa: F811

import html
import json
import random
import re

import pytest

from evaluator import EvalRequest
from evaluator.scoring import Session
from evaluator.server.pages import trace_view, whole_session
from evaluator.server.pages.values import direction_of
from evaluator.store import sessions
from evaluator.store.removal import remove_sessions

from ...support.data import ended, line, put
from ..test_api import call, new_key  # noqa: F401
from .test_metrics import Page, _database, get, plain  # noqa: F401

PAGE = "/session?id=s"


def main_of(reply):
    assert reply.status == 200
    return re.search(r"<main.*</main>", reply.text, re.DOTALL)[0]


def steps_in(text):
    """Each step's classes and markup."""
    return re.findall(
        r'<li(?: id="e\d+")? class="([^"]*)">(<div class="head">.*?)</li>', text, re.S
    )


def tangled(rng, in_messages):
    """Calls that overlap, share ids, have none, pause, fail, or are answered late or never."""
    lines = [line("s", "agent_start")]
    for n in range(1, 90):
        agent, name = rng.choice(["root", "root", "a", "b"]), rng.choice("xy")
        its_id, kind = rng.choice([None, "1", "2", str(n // 9)]), rng.random()
        named = {"tool_name": name, "tool_call_id": its_id}
        if kind < 0.1 and agent != "root":
            lines.append(line("s", "agent_start", n, agent, parent_id=rng.choice(["root", "a"])))
        elif kind < 0.15 and agent != "root":
            lines.append(line("s", "agent_end", n, agent))
        elif kind < 0.55 and in_messages:
            part = {"type": "tool_use", "id": its_id, "name": name, "input": {"n": f"in{n}"}}
            lines.append(line("s", "model_response", n, agent, content=[part]))
        elif in_messages:
            part = {"type": "tool_result", "tool_use_id": its_id, "content": f"out{n}"}
            sent = [{"role": "user", "content": [{**part, "is_error": rng.random() < 0.3}]}]
            lines.append(line("s", "model_request", n, agent, messages=sent))
        elif kind < 0.55:
            lines.append(line("s", "tool_use", n, agent, **named, input={"n": f"in{n}"}))
        else:
            how = rng.choice(
                [{}, {}, {"is_error": True}, {"outcome": "paused"}, {"outcome": "cancelled"}]
            )
            lines.append(line("s", "tool_result", n, agent, **named, output=f"out{n}", **how))
    return lines


@pytest.mark.parametrize("seed", range(12))
def test_every_call_on_every_page_has_the_result_that_scorers_get(get, db, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(trace_view, "STEPS_PER_PAGE", size := rng.randrange(3, 20))
    put(db, tangled(rng, in_messages=seed % 3 == 0))
    session = Session(EvalRequest.from_json(get("/v1/sessions/s/export").text))
    total = int(re.search(r"Steps 1 to \d+ of (\d+)", get(PAGE).text)[1])
    pages = "".join(main_of(get(f"{PAGE}&page={n + 1}")) for n in range(-(-total // size)))
    shown = [
        (re.findall(r"\b(?:in|out)\d+", step), "bad" in style, "no result" in step)
        for style, step in steps_in(pages)
        if style.startswith("tool")
    ]
    expected = [
        ([*(it.input or {}).values(), *filter(None, [it.output])], bool(it.error), not it.result)
        for it in session.tool_calls + session.stray_results
    ]
    assert len(expected) > 10 and sorted(shown) == sorted(expected)
    anchors = sorted(map(int, re.findall(r'id="e(\d+)"', pages)))
    assert anchors == sorted(event.id for event in session.events)
    for event in rng.sample(session.events, 5):
        assert f'id="e{event.id}"' in get(f"{PAGE}&event={event.id}").text


def test_a_sub_agent_stays_together_and_nested_on_a_later_page(get, db, monkeypatch):
    monkeypatch.setattr(trace_view, "STEPS_PER_PAGE", 4)
    starts = [line("s", "agent_start", 1, it, parent_id="root") for it in "ab"]
    notes = [line("s", "note", 2 + n, "ab"[n % 2], message=f"said{n}") for n in range(6)]
    put(db, [line("s", "agent_start"), *starts, *notes])
    second = main_of(get(f"{PAGE}&page=2"))
    assert re.findall(r"said\d|continued", second) == ["continued", "said4", "said1", "said3"]


@pytest.mark.parametrize("length", [7_000, 200_000])
def test_all_of_a_long_text_can_be_read(get, db, length):
    put(db, [line("s", "model_request", system=(text := "word " * (length // 5) + "END"))])
    page = main_of(get(PAGE))
    if rest := re.search(r'href="([^"]*)" class="rest"', page):
        page = main_of(get(html.unescape(rest[1])))
    assert text in page


def test_a_request_is_reachable_with_the_history_that_it_repeats(get, db):
    said = [
        {"role": it, "content": f"{it}{n}"} for n, it in enumerate(["user", "assistant", "user"])
    ]
    lines = [line("s", "model_request", n, messages=said[:n], seed=0) for n in (1, 3)]
    put(db, lines)
    assert main_of(get(PAGE)).count("user0") == 1
    assert "user0" in main_of(get("/session/event?id=s&event=2"))
    assert get("/session/event?id=s&event=2&format=json").json == lines[1]
    put(db, ended("other"))
    assert get("/session/event?id=s&event=3").status == 404


def test_small_fields_thinking_and_images_show(get, db):
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "u"}}]}
    thought = [{"type": "thinking", "thinking": "Hmm."}]
    put(
        db,
        [
            line("s", "model_request", 0, messages=[image]),
            line("s", "model_response", 1, content=thought, stop_reason="max_tokens"),
            line("s", "tool_use", 2, input={"dry": False}),
            line("s", "tool_result", 3, output=0, error="no", error_type="KeyError", retried=False),
            line("s", "span", 4, name="rerank", duration_ms=1500),
        ],
    )
    page = main_of(get(PAGE))
    assert ">image</a>" in page and "<pre>0</pre>" in page
    for text in (
        "Hmm.",
        "max_tokens",
        '"dry": false',
        "KeyError",
        '"retried": false',
        "rerank · 1.5 s",
    ):
        assert text in plain(page)


def test_a_traceback_in_json_has_its_lines_and_no_colour_codes(get, db):
    output = json.dumps({"log": "first\n\x1b[31msecond\x1b[0m"})
    put(db, [line("s", "tool_result", output=output)])
    assert '"log": "first\n    second"' in plain(main_of(get(PAGE)))


@pytest.mark.parametrize(
    ("text", "direction"),
    [("iPhone وصل إلى المستودع اليوم", "rtl"), ("مرحبا means hello here", "ltr"), ("12 €", "ltr")],
)
def test_text_runs_the_way_of_most_of_its_letters(text, direction):
    assert direction_of(text) == direction


def test_errors_and_search_cover_every_page(get, db):
    kinds = ["error" if n % 50 == 7 else "note" for n in range(700)]
    put(db, [line("s", kind, n, message=f"Item {n}.") for n, kind in enumerate(kinds)])

    def found(query):
        return [int(n) for n in re.findall(r"Item (\d+)\.", plain(main_of(get(PAGE + query))))]

    assert found("&show=errors") == list(range(7, 700, 50))
    assert "Errors 14" in get(PAGE).text
    assert found("&find=iTEM+65") == [65, *range(650, 660)]
    assert found("&find=item+65&show=errors") == [657]
    assert "Found in 0 steps" in get(f"{PAGE}&find=(").text


@pytest.mark.parametrize(("said", "typed"), [("Straße", "STRASSE"), ("cafe\u0301", "caf%C3%A9")])
def test_a_trace_finds_what_the_search_for_sessions_finds(get, db, said, typed):
    put(db, [line("s", "tool_use", tool_name="look", input=said)])
    assert "/session?id=s" in get(f"/?text={typed}").text
    assert "Found in 1 step" in get(f"{PAGE}&find={typed}").text


def test_bars_show_when_calls_ran(get, db):
    spans = {"a": (0, 10), "b": (2, 7)}
    for name, times in spans.items():
        kinds = zip(("tool_use", "tool_result"), times, strict=True)
        put(db, [line("s", kind, at, tool_name=name) for kind, at in kinds])
    bars = re.findall(r'<rect x="([\d.]+)%" width="([\d.]+)%"', main_of(get(PAGE)))
    assert bars == [("0.0", "100.0"), ("20.0", "50.0")]


def test_tokens_and_cost_are_those_of_metrics_and_metadata_leads_to_its_filter(get, db):
    used = {"model": "listed", "input_tokens": 1_000_000, "output_tokens": 50_000}
    paid = line("s", "tool_result", 0.6, cost_usd=0.25)
    put(db, [*ended("s", tier="a&b"), line("s", "model_response", 0.5, **used), paid])
    assert Page(get).tiles["Cost"][0] == "$2.75"
    put(db, [*ended("other", tier="c"), line("other", "model_response", 0.5, **used)])
    page = main_of(get(PAGE))
    assert "<li>tokens 1,000,000 in, 50,000 out</li><li>$2.75</li>" in page
    listed = get(re.search(r'href="(/\?meta=[^"]*)"', page)[1]).text
    assert re.findall(r'href="/session\?id=(\w+)', listed) == ["s"]


def test_the_view_without_scores_leads_only_to_such_views(get, db):
    put(db, [line("s", "note", n) for n in range(300)])
    page = main_of(get("/session/trace?id=s")) + main_of(
        get("/session/event?id=s&event=1&scores=hidden")
    )
    assert "/session/trace?id=s&amp;page=2" in page
    assert '"/session?' not in page and '"/session#' not in page and "Evaluation" not in page


def test_a_kept_reading_is_reused_but_never_outlives_its_session(get, db, monkeypatch):
    monkeypatch.setattr(whole_session, "_KEPT_FROM_BYTES", 0)
    reads, read = [], whole_session._read
    monkeypatch.setattr(whole_session, "_read", lambda *given: reads.append(1) or read(*given))
    put(db, [line("s", "note", message="secret")])
    assert "secret" in get(PAGE).text and "secret" in get(PAGE).text and len(reads) == 1
    with db.write() as tx:
        remove_sessions(tx, "default", [sessions.find(tx, "default", "s").key])
    assert get(PAGE).status == 404
    put(db, [line("s", "note", message="public")])
    assert "secret" not in get(PAGE).text and "public" in get(PAGE).text


def test_a_key_without_events_read_sees_nothing_recorded(get, db):
    put(db, ended("s", tier="gold"))
    key = new_key(db, "scores", permissions=["evaluations:read"])
    assert "gold" not in main_of(get(PAGE, key=key))
    for path in ("/session/trace?id=s", "/session/event?id=s&event=1"):
        assert get(path, key=key).status == 403
