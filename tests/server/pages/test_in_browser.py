"""The dashboard in Chromium."""

import json
import shutil

import pytest

from evaluator.store import open_store

from ...support.data import ended, line, put
from ...support.nginx import certify, nginx
from ...support.operator import results
from ...support.processes import EXAMPLES, free_port, hosted, serving, wait_for
from ...support.stubs import Stub

pytestmark = pytest.mark.browser

MARKUP = '"><img src=x onerror=alert(1)><script>alert(1)</script>'
IDS = ["a/b?c=d#e f+%41 日本語", "..", MARKUP]
COMPARE = "/compare?agent=support-bot&at=2026-12-07"
PAGES = ["/", COMPARE, "/evaluations", "/usage", "/queue", "/session?id=research-1005"]


@pytest.fixture(
    scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]
)
def site(request, tmp_path_factory):
    """A server on each kind of database in turn, whose evaluator is reached over HTTP."""
    if request.param == "sqlite":
        path = tmp_path_factory.mktemp("site") / "site.db"
    else:
        path = request.getfixturevalue("cluster").new_database()
    db = open_store(path)
    for session_id in IDS:
        named = {"agent": MARKUP, "environment": MARKUP}
        call = {**named, "tool_name": MARKUP, "tool_call_id": "1"}
        steps = [
            line(
                session_id,
                "model_response",
                0.2,
                **named,
                model=MARKUP,
                content=MARKUP,
                input_tokens=1,
            ),
            line(session_id, "tool_use", 0.4, **call, input={MARKUP: MARKUP}),
            line(session_id, "tool_result", 0.6, **call, error=MARKUP),
        ]
        put(db, ended(session_id, **named) + steps)

    def evaluate(call):
        scores = {MARKUP: len(call.body) % 90 - 40, "quality": len(call.body) % 10 / 10}
        summary = f"call {len(stub.calls)} {MARKUP}"
        return {
            "status": "done",
            "scores": scores,
            "reasoning": {MARKUP: MARKUP},
            "summary": summary,
        }

    with Stub(evaluate) as stub:
        env = {
            "EVALUATOR_ADMIN_KEY": "key",
            "EVALUATOR_ENDPOINT": stub.url,
            "EVALUATOR_SETTLE_SECS": 0,
        }
        with serving(EXAMPLES, "--db", path, env=env) as server:
            server.evaluator, server.db = stub, db
            yield server
    db.close()


@pytest.fixture
def page(site):
    """Signed in by keyboard. Any console error, dialog or outside request fails the test."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(base_url=site.url), []
        page.on("console", lambda it: it.type in ("error", "warning") and faults.append(it.text))
        page.on("pageerror", lambda it: faults.append(it))
        page.on("dialog", lambda it: faults.append(it.message))
        page.on("request", lambda it: it.url.startswith(site.url) or faults.append(it.url))
        page.goto("/")
        page.get_by_label("API key").fill("key")
        page.keyboard.press("Enter")
        page.wait_for_url(f"{site.url}/")
        yield page
        browser.close()
    assert faults == []


def test_filter_open_and_run_an_evaluation(page, site):
    page.get_by_label("Agent").select_option("ops-bot")
    page.get_by_label("Environment").select_option("production")
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url("**agent=ops-bot**")
    assert set(page.locator("tbody .agent").all_inner_texts()) == {"ops-bot"}
    page.get_by_role("link", name="ops-export").click()
    page.get_by_text("systemctl restart search").wait_for()
    page.locator("#panel .verdict").first.wait_for()

    answer, site.evaluator.answer = (
        site.evaluator.answer,
        {"status": "pending", "job_id": "j", "next_poll_secs": 1},
    )
    page.get_by_role("button", name="Run evaluation").click()
    page.get_by_text("The evaluator is working on it.").wait_for()
    site.evaluator.answer = answer
    page.get_by_text("Earlier results (1)").wait_for()
    assert page.get_by_role("button", name="Run evaluation").is_enabled()


@pytest.mark.parametrize("session_id", IDS)
def test_any_id_works_in_every_link_and_markup_stays_text(page, session_id):
    page.get_by_label("Agent").select_option(MARKUP)
    page.get_by_role("button", name="Apply").click()
    page.get_by_role("link", name=session_id, exact=True).click()
    page.get_by_role("heading", name=session_id, exact=True).wait_for()
    page.locator("#panel .verdict").first.wait_for()
    assert page.locator("#panel").inner_text().count(MARKUP) == 3
    assert (
        page.locator(".timeline").inner_text().count(MARKUP) >= 4
        and page.locator("img").count() == 0
    )
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    assert json.loads(download.value.path().read_text())["session_id"] == session_id
    page.get_by_role("button", name="Run evaluation").click()
    page.get_by_text("Earlier results (1)").wait_for()


def test_charts_stay_in_their_frames_and_lead_to_sessions(page):
    for name in ("Metrics", "Evaluations"):
        page.get_by_role("link", name=name).click()
        page.get_by_role("heading", name=name, exact=True).wait_for()
        heights = page.locator(".chart circle").evaluate_all(
            "all => all.map(it => parseFloat(it.getAttribute('cy')))"
        )
        assert len(heights) > 10 and all(0 <= height <= 100 for height in heights)
        assert page.locator("img").count() == 0
    page.locator(".chart circle").last.click()
    page.locator("table.stacks tbody tr").first.wait_for()
    page.go_back()
    page.locator(".worst a").first.click()
    page.get_by_role("heading", name="Trace").wait_for()


def test_phone_width_both_themes_and_the_keyboard(page):
    page.set_viewport_size({"width": 360, "height": 700})
    backgrounds = set()
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        for path in PAGES:
            page.goto(path)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url("**/evaluations")


def test_a_heading_sorts_and_the_filtered_score_is_on_the_screen(page, site):
    name = "0f8fad5b-d9cb-469f-a165-70867728950e"
    put(site.db, ended(name, goal="A long request. " * 30))
    wait_for(lambda: results(site.db, session_ids=[name]))
    page.reload()
    page.get_by_role("link", name="quality", exact=True).click()
    page.wait_for_url("**sort=lowest**")
    cells = page.locator("tbody td:nth-child(5)")
    values = [float(it) for it in cells.locator("b").all_inner_texts()]
    assert values == sorted(values) and len(set(values)) > 1
    assert page.get_by_role("link", name=name).is_visible()
    assert cells.first.evaluate("it => it.getBoundingClientRect().right") < 1280 - 24


def test_forms_work_behind_nginx_with_tls(location, tmp_path):
    from playwright.sync_api import sync_playwright

    front, back = free_port(), free_port()
    env = {
        "EVALUATOR_ADMIN_KEY": "key",
        "EVALUATOR_SETTLE_SECS": 0,
        "EVALUATOR_TOKEN": "token",
        "EVALUATOR_ENDPOINT": f"https://127.0.0.1:{back}",
        "EVALUATOR_CA_FILE": certify(tmp_path),
    }
    inner, address = free_port(), f"https://127.0.0.1:{front}"
    with (
        hosted("waitress", "evaluator:app", env=env) as rules,
        nginx(tmp_path, front, inner, back, rules.port),
        serving(EXAMPLES, "--db", location, env=env, port=inner),
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(ignore_https_errors=True)  # Chromium does not know the test's CA.
        sign_in(tab, f"{address}/?id=ops-export")
        assert tab.url == f"{address}/?id=ops-export"
        assert [(it["secure"], it["httpOnly"]) for it in tab.context.cookies()] == [(True, True)]

        tab.get_by_label("Max").fill("1")
        tab.get_by_role("button", name="Apply").click()
        assert "Choose the score" in tab.get_by_role("alert").inner_text()
        assert tab.get_by_label("Max").input_value() == "1"
        tab.get_by_label("Max").clear()
        tab.get_by_role("button", name="Apply").click()

        tab.get_by_role("link", name="ops-export").click()
        tab.locator("#panel .verdict").first.wait_for()
        tab.get_by_role("button", name="Run evaluation").click()
        tab.get_by_text("Earlier results (1)").wait_for()
        tab.get_by_role("button", name="Sign out").click()
        tab.wait_for_url(f"{address}/sign-in")
        assert tab.context.cookies() == []


def sign_in(tab, address):
    tab.goto(address)
    tab.get_by_label("API key").fill("key")
    tab.keyboard.press("Enter")
    tab.get_by_role("button", name="Sign out").wait_for()


def test_signing_out_in_the_first_of_two_tabs(page, site):
    context = page.context.browser.new_context(base_url=site.url)
    first, second = context.new_page(), context.new_page()
    sign_in(first, "/")
    sign_in(second, "/sign-in")
    for tab in (first, second):
        tab.get_by_role("button", name="Sign out").click()
        tab.wait_for_url("**/sign-in")
        tab.goto("/queue")
        assert tab.title().startswith("Sign in")


def test_two_servers_on_one_host_keep_their_own_sign_ins(page, site, tmp_path):
    tab = page.context.browser.new_page()
    with serving("--db", tmp_path / "other.db", env={"EVALUATOR_ADMIN_KEY": "key"}) as other:
        sign_in(tab, site.url)
        sign_in(tab, other.url)
        tab.get_by_role("button", name="Sign out").click()
        tab.wait_for_url("**/sign-in")
    tab.goto(site.url)
    assert tab.title().startswith("Sessions")


def test_a_link_keeps_its_place_through_signing_in(page, site):
    tab, link = page.context.browser.new_page(), f"{site.url}/session?id=research-1005#main"
    sign_in(tab, link)
    assert tab.url == link


def test_an_admin_changes_organization_without_the_key(page, site):
    put(site.db, ended("only-in-acme"), "acme")
    page.get_by_role("link", name="Change organization").click()
    page.get_by_role("button", name="acme").click()
    page.get_by_role("link", name="only-in-acme").wait_for()
