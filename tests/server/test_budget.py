import gzip
import json
import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from evaluator.server import budget, event_routes
from evaluator.server.application import Operator
from evaluator.server.pages.whole_session import reading
from evaluator.settings import Settings
from evaluator.store import sessions
from evaluator.web.client import HttpClient
from evaluator.web.local import LocalClient
from evaluator.web.messages import HttpError

from ..support.data import ended, line, ndjson, put
from ..support.processes import hosted, serving

MIB = 2**20


@pytest.fixture
def call(db):
    return LocalClient(Operator(db, Settings(admin_key="key")), "key").request


def fill(stack):
    for _ in range(2):
        stack.enter_context(budget.share())(budget.TOTAL_BYTES // 2)


def test_a_full_budget_puts_off_what_takes_from_it_and_nothing_else(db, call, monkeypatch):
    monkeypatch.setattr(budget, "WAIT_SECS", 0.01)
    put(db, ended("s"))
    requests = [
        ("POST", "/v1/events", ndjson(ended("t"))),
        ("POST", "/v1/traces", b"{}", {"Content-Type": "application/json"}),
        ("GET", "/v1/events"),
        ("GET", "/v1/events/summary"),
        ("GET", "/v1/sessions/s/export"),
    ]
    with ExitStack() as stack:
        fill(stack)
        for request in requests:
            reply = call(*request)
            assert (reply.status, reply.header("retry-after")) == (503, "2")
        assert call("GET", "/health").status == 200
    assert [call(*request).status for request in requests] == [200] * 5


@pytest.mark.parametrize(
    "path", ["/session?id=s", "/session/trace?id=s", "/session/event?id=s&event=1&format=json"]
)
def test_a_full_budget_puts_off_a_page_even_if_its_session_is_kept(db, call, monkeypatch, path):
    monkeypatch.setattr(budget, "WAIT_SECS", 0.01)
    put(db, ended("s", goal="x " * MIB))
    assert call("GET", path).status == 200
    with ExitStack() as stack:
        fill(stack)
        assert call("GET", path).status == 503


@pytest.mark.parametrize("output", [[{}] * 2000, [[[]]] * 2000, "word " * 2000])
def test_a_trace_counts_as_no_less_than_it_takes(db, output):
    put(db, [line("s", "tool_result", n, output=output) for n in range(50)])
    tracemalloc.start()
    with db.read() as tx, reading(tx, sessions.find(tx, "default", "s")) as read:
        peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < read.weight


def test_a_request_goes_on_when_room_is_made():
    stack = ExitStack()
    fill(stack)
    threading.Timer(0.05, stack.close).start()
    with budget.share() as hold:
        hold(1)


def test_the_heaviest_requests_run_singly_with_light_ones_beside_them(monkeypatch):
    monkeypatch.setattr(budget, "WAIT_SECS", 0.01)
    with budget.share() as first, budget.share() as second:
        first(10**12)
        second(100 * MIB)
        with pytest.raises(HttpError, match="busy"):
            second(10**12)


def test_a_body_of_too_many_values_is_refused_unparsed(call):
    reply = call("POST", "/v1/events", gzip.compress(b"[" + b"{}," * 10_000_000))
    assert reply.status == 413 and b"8,000,000 keys and values" in reply.body


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_a_full_page_ends_early_and_its_cursor_loses_nothing(db, call, monkeypatch, order):
    monkeypatch.setattr(event_routes, "MAX_PAGE_BYTES", 3000)
    chance = random.Random(1)
    sizes = [chance.choice([1, 1, 900, 4000]) for _ in range(60)]
    put(
        db,
        [line(chance.choice("abcd"), "note", n, n=n, x="é" + "x" * sizes[n]) for n in range(60)],
    )
    seen, cursor = [], ""
    while cursor is not None:
        reply = call("GET", f"/v1/events?limit=25&order={order}&cursor={cursor}")
        page = json.loads(reply.body)
        assert len(reply.body) < 3100 or len(page["events"]) == 1
        seen += [it["payload"]["n"] for it in page["events"]]
        cursor = page["next_cursor"]
    assert seen == sorted(range(60), reverse=order == "desc")


def test_summaries_hold_one_payload_at_a_time(db, call):
    put(db, [line(f"s{n}", "tool_result", n, output="x" * 200_000) for n in range(100)])
    tracemalloc.start()
    reply = call("GET", "/v1/events/summary?limit=1000")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(json.loads(reply.body)["events"]) == 100 and peak < 4 * MIB


@pytest.mark.parametrize("server", ["serve", "waitress"])
def test_many_small_gzips_that_parse_large_stay_within_the_budget(tmp_path, server):
    env = {"EVALUATOR_ADMIN_KEY": "key"}
    body = gzip.compress(b'{"x":[' + b"{}," * 1_000_000 + b"{}]}")
    with (
        serving(env=env, cwd=tmp_path)
        if server == "serve"
        else hosted(server, "evaluator.server:app", "--threads=32", env=env, cwd=tmp_path)
    ) as process:
        request = HttpClient(process.url, "key", timeout=60).request
        with ThreadPoolExecutor(32) as pool:
            replies = pool.map(lambda _: request("POST", "/v1/events", body), range(32))
            assert {reply.status for reply in replies} == {200, 503}
        status = Path(f"/proc/{process.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 250 * 1024
