import gzip
import http.client
import json
import re
import threading
from contextlib import closing
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from evaluator.server.application import Operator
from evaluator.settings import SettingError, Settings
from evaluator.store import keys
from evaluator.times import format_time
from evaluator.web.client import HttpClient
from evaluator.web.httpd import Server

from ..support.data import START, ended, line, ndjson, put
from ..support.operator import export, finish
from ..support.processes import EVALUATOR, EXAMPLES, Process, hosted, serving, wait_for

ODD = "a/b?c#d 日本/export"
ROUTES = {
    "POST /v1/events": "events:add",
    "GET /v1/events": "events:read",
    "GET /v1/events/summary": "events:read",
    "GET /v1/events/agent_ids": "events:read evaluations:read",
    "GET /v1/events/environments": "events:read evaluations:read",
    "GET /v1/sessions": "evaluations:read",
    "GET /v1/sessions/mine/export": "events:read",
    "GET /v1/sessions/mine/evaluation-history": "evaluations:read",
    "GET /v1/evaluations": "evaluations:read",
    "GET /v1/evaluations/aggregate": "evaluations:read",
    "GET /v1/evaluations/score_keys": "evaluations:read",
    "GET /v1/evaluations/environments": "evaluations:read",
    "POST /v1/sessions/mine/re-evaluate": "evaluations:trigger",
    "GET /v1/labels": "evaluations:read",
    "GET /v1/evaluation-jobs": "evaluations:read",
    "GET /metrics": "evaluations:read",
}
PAGES = [
    "/",
    "/evaluations",
    "/usage",
    "/queue",
    "/session?id=mine",
    "/session/state?id=mine",
    "/session/trace?id=mine",
    "/session/event?id=mine&event=1",
    "/session/export?id=mine",
]


@pytest.fixture
def call(db):
    """Calls a real server as the admin, or with `key`."""
    server = Server(
        "127.0.0.1", 0, Operator(db, Settings(admin_key="admin", orgs=("default", "other")))
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def call(route, body=None, key="admin", **headers):
        method, _, path = route.rpartition(" ")
        sent = {name.replace("_", "-"): value for name, value in headers.items()}
        if key:
            sent["Authorization"] = f"Bearer {key}"
        with closing(
            http.client.HTTPConnection("127.0.0.1", server.server_port, timeout=30)
        ) as link:
            link.request(method or "GET", path, body, sent)
            reply = link.getresponse()
            reply.text = reply.read().decode()
        if reply.headers["Content-Type"] == "application/json":
            reply.json = json.loads(reply.text)
        return reply

    yield call
    server.shutdown()
    server.server_close()


def new_key(db, name, org="default", permissions=keys.PERMISSIONS):
    with db.write() as tx:
        return keys.create(tx, org, name, permissions)


def test_events_in(call):
    body = ndjson(ended("s")) + b'\r\nnope\n{"type": "x", "agent_id": "a", "timestamp": 1}\n\xff\n'
    reply = call("POST /v1/events", gzip.compress(body), Content_Encoding="gzip").json
    assert reply == {
        "accepted": 2,
        "skipped": 3,
        "errors": ["line 4: not a JSON object", "line 5: session_id: missing", "line 6: not UTF-8"],
    }
    assert call("POST /v1/events", ndjson(ended("s"))).json == {"accepted": 2, "skipped": 0}
    assert call("POST /v1/events").json == {"accepted": 0, "skipped": 0}
    assert [
        row["payload"] for row in call("/v1/events?order=asc&limit=99999").json["events"]
    ] == ended("s")
    assert call("POST /v1/events", gzip.compress(body)[:-5]).status == 400
    assert call("POST /v1/events", body, Content_Encoding="br").status == 415


def test_the_body_limits(call):
    full = b" " * 32 * 2**20
    assert call("POST /v1/events", gzip.compress(full, 1)).status == 200
    for body in (full + b" ", gzip.compress(full, 1) * 100, b"x\n" * 500_001):
        assert call("POST /v1/events", body).status == 413


def test_rows_and_session_routes(call, db):
    failure = line(ODD, "error", 0.5, "child", error_type="Boom", message="it\nbroke")
    put(db, [*ended(ODD), failure])
    finish(db, at=START)
    path = f"/v1/sessions/{quote(ODD, safe='')}"
    (session,) = call(f"/v1/sessions?session_id={quote(ODD)}&status=done,error").json["sessions"]
    assert session["agents"] == [
        {"agent_id": "root", "event_count": 2},
        {"agent_id": "child", "event_count": 1},
    ]
    result = session["latest_evaluation"]
    assert call(f"{path}/evaluation-history").json == {
        "evaluations": [{**result, "finished_at": result["completed_at"]}]
    }
    (summary,) = call("/v1/events/summary?errored=true").json["events"]
    assert (summary["summary"], summary["error_type"], "payload" in summary) == (
        "Boom: it broke",
        "Boom",
        False,
    )
    download = call(f"{path}/export")
    assert download.text.encode() == export(db, ODD) and download.headers.get_filename().startswith(
        "session-a"
    )

    queued = call(f"POST {path}/re-evaluate")
    assert (queued.status, queued.json) == (202, {"session_id": ODD, "status": "queued"})
    assert call(f"POST {path}/re-evaluate").status == 409
    assert call("POST /v1/sessions/none/re-evaluate").status == 404
    assert call(f"POST {path}/re-evaluate", X_AgentEye_Org="gated").status == 403
    assert [
        len(call(f"/v1/evaluation-jobs?status={it}").json["jobs"]) for it in ("pending", "polling")
    ] == [1, 0]

    instant = format_time(START)
    assert call(f"/v1/evaluations?ts_from={instant}&ts_to={instant}").json["evaluations"] == [
        result
    ]
    assert call(f"/v1/events?ts_from={instant}&ts_to={instant}").json == {
        "events": [],
        "next_cursor": None,
    }
    families = {it.name: it.samples for it in text_string_to_metric_families(call("/metrics").text)}
    assert [it.value for it in families["evaluator_queue_depth"]] == [1, 0]
    assert [it.value for it in families["evaluator_results"]] == [1, 0, 0]
    assert families["evaluator_call_latency_seconds"][0].value == 0.001


def test_a_filter_that_cannot_be_applied_is_refused(call):
    for query in (
        "score_filters=k",
        "search=x",
        "status=fine",
        "limit=0",
        "limit=x",
        "cursor=1",
        "ts_from=noon",
        "latest_per_session=maybe",
        "limit=1&limit=2",
    ):
        reply = call(f"/v1/evaluations?{query}")
        assert reply.status == 400 and reply.json["error"]


def test_every_route_needs_a_key_with_its_permission(call, db):
    put(db, ended("mine"))
    holders = {it: new_key(db, it, permissions=[it]) for it in keys.PERMISSIONS}
    for route, needs in ROUTES.items():
        assert call(route, key=None).status == call(route, key="wrong").status == 401
        for permission, key in holders.items():
            assert call(route, key=key).status in ((200, 202) if permission in needs else (403,))
    assert {call(page, key=None).status for page in PAGES} == {303}
    assert {
        call(path, key=None).status for path in ("/health", "/v1/health", "/ready", "/sign-in")
    } == {200}
    assert "The trace is hidden" in call("/session?id=mine", key=holders["evaluations:read"]).text


def test_no_route_or_page_shows_another_organizations_data(call, db):
    secret = {"agent": "private-agent", "environment": "private-env"}
    put(
        db,
        [
            *ended("mine", **secret),
            line("mine", "model_response", 0.5, **secret, model="private-model"),
        ],
    )
    finish(db, lambda _: {"private-key": 1})
    call("POST /v1/sessions/mine/re-evaluate")
    put(db, ended("theirs"), "other")
    outsider = new_key(db, "outsider", "other")
    for route in [
        *ROUTES,
        *PAGES,
        "/v1/events?session_id=mine",
        "/v1/evaluations?score_filters=private-key:..",
    ]:
        reply = call(route, key=outsider)
        assert reply.status == (404 if "mine" in route and "session_id" not in route else 200), (
            route
        )
        assert "private-" not in reply.text and (reply.status == 404 or "mine" not in reply.text)
    assert call("/v1/sessions", key=outsider, X_AgentEye_Org="default").status == 403
    assert "theirs" in call("/v1/sessions", X_AgentEye_Org="other").text


def test_sign_in_csrf_and_sign_out(call, db):
    put(db, ended("mine"))
    key = new_key(db, "person")

    def sign_in(form, **headers):
        return call("POST /sign-in", form, key=None, **headers)

    assert sign_in("key=wrong").status == 401
    assert sign_in(f"key={key}", Origin="http://elsewhere.example").status == 403
    assert sign_in(f"key={key}&org=other").status == 403
    assert sign_in(f"key={key}&next=//elsewhere.example").headers["Location"] == "/"
    for leave in ("sign out", "revoke"):
        reply = sign_in(f"key={key}&next=/queue")
        cookie = reply.headers["Set-Cookie"]
        assert (
            reply.headers["Location"] == "/queue"
            and "HttpOnly; SameSite" in cookie
            and key not in cookie
        )
        browser = {"key": None, "Cookie": f'odd="; {cookie.split(";")[0]}'}
        page = call("/session?id=mine", **browser)
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        form = "csrf=" + re.search(r'name="csrf" value="(\w+)"', page.text)[1]
        assert call("/v1/sessions", **browser).status == 401
        assert call("POST /session/evaluate?id=mine", "csrf=guess", **browser).status == 403
        assert (
            call(
                "POST /session/evaluate?id=mine", form, **browser, Sec_Fetch_Site="same-site"
            ).status
            == 403
        )
        assert call("POST /session/evaluate?id=mine", form, **browser).status == 303
        if leave == "sign out":
            call("POST /sign-out", form, **browser)
        else:
            with db.write() as tx:
                keys.revoke(tx, "default", "person")
        assert call("/", **browser).headers["Location"] == "/sign-in"


def test_pages_cope_with_nothing_and_with_extremes(call, db):
    assert "evaluator ingest" in call("/").text and "evaluation is off" in call("/queue").text
    assert all("No sessions yet" in call(page).text for page in ("/evaluations", "/usage"))
    junk = dict.fromkeys(
        ("tool_name", "messages", "content", "goal", "parent_id", "duration_ms"), ("\0\ud800", {})
    )
    kinds = (
        "agent_start",
        "model_request",
        "model_response",
        "tool_use",
        "tool_result",
        "human_wait",
        "new",
    )
    put(db, [*ended("mine", 9), *(line("mine", kind, n, **junk) for n, kind in enumerate(kinds))])
    for name, year in (("first", "0001-01-01"), ("last", "9999-12-31")):
        put(db, [{**it, "timestamp": f"{year}T12:00:00Z"} for it in ended(name)])
    finish(db, lambda name: {"huge": 1.7e308 if name == "mine" else -1.7e308, "tiny": 5e-324})
    for page in [
        *PAGES,
        "/evaluations?split=none",
        "/evaluations?from=2020-01-01&to=2030-01-01&split=env",
    ]:
        reply = call(page)
        assert reply.status == 200 and not re.search(r'"-?(nan|inf)', reply.text)
    assert "unpriced" in call("/usage").text and "$0" not in call("/usage").text
    assert "Nothing matches" in call("/?agent=nobody").text
    assert call("/?min=1").status == 400


def test_a_long_session_is_paged_and_any_event_can_be_reached(call, db):
    put(db, [line("mine", "error", n, message=f"step {n}.") for n in range(10_000)])
    assert len(call("/session?id=mine").text) < 200_000
    assert "step 9999." in call("/session?id=mine&page=999").text
    assert 'id="e7777"' in call("/session?id=mine&event=7777").text


@pytest.mark.parametrize("content", ["{", "[]", '{"m": 1}', '{"m": {"input": 1}}'])
def test_a_bad_price_file_stops_the_start(tmp_path, content):
    (tmp_path / "prices.json").write_text(content)
    with pytest.raises(SettingError, match=r"EVALUATOR_PRICES.*prices\.json"):
        Operator(None, Settings(prices=str(tmp_path / "prices.json")))


def listed(url, key):
    return json.loads(
        HttpClient(url, key, timeout=30).request("GET", "/v1/evaluations/aggregate").body
    )["total"]


def test_serve_makes_one_first_key_and_keeps_what_it_acknowledged(tmp_path):
    with serving(cwd=tmp_path) as first:
        key = wait_for(lambda: re.search(r"evk_\w+", first.log))[0]
        assert "evaluation is off" in first.log
        assert (
            HttpClient(first.url, key, timeout=30)
            .request("POST", "/v1/events", ndjson(ended("s")))
            .status
            == 200
        )
    with serving("--app", "evaluator:app", EXAMPLES, cwd=tmp_path) as second:
        wait_for(lambda: listed(second.url, key) == 130)
        second.terminate()
        assert second.wait(10) == 0 and "evk_" not in second.log


@pytest.mark.parametrize(
    "server", [("waitress",), ("gunicorn", "-w2", "--preload")], ids=lambda it: it[0]
)
def test_in_production_beside_a_dispatcher(location, server):
    env = {"EVALUATOR_DB": location, "EVALUATOR_ADMIN_KEY": "admin", "EVALUATOR_SETTLE_SECS": 0}
    with (
        hosted(server[0], "evaluator.server:app", *server[1:], env=env) as api,
        Process([*EVALUATOR, "dispatch", "--app", "evaluator:app"], env),
    ):
        client = HttpClient(api.url, "admin", timeout=30)
        client.request("POST", "/v1/events", ndjson(ended(ODD)))
        wait_for(lambda: listed(api.url, "admin") == 1)
        assert client.request("GET", f"/v1/sessions/{quote(ODD, safe='')}/export").status == 200
        assert b"Healthy" in client.request("GET", "/queue").body
