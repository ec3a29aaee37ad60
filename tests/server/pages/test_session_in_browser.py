"""A session's page while it stays open, in Chromium."""

import shutil

import pytest

from evaluator.store import sessions
from evaluator.store.removal import remove_sessions

from ...support.data import line, put
from ...support.processes import serving
from ...support.stubs import Stub

pytestmark = pytest.mark.browser

REASON = "Wrong: see #2, not order #3 or #1001."
DONE = {"status": "done", "scores": {"quality": 0.25}, "reasoning": {"quality": REASON}}


@pytest.fixture
def site(location, db):
    start = line("s", "agent_start", tier="gold")
    put(db, [start, line("s", "tool_use", 1, tool_name="look", tries=0), line("s", "note", 2)])
    with Stub(DONE) as stub:
        env = {
            "EVALUATOR_ADMIN_KEY": "key",
            "EVALUATOR_ENDPOINT": stub.url,
            "EVALUATOR_SETTLE_SECS": 0,
        }
        with serving("--db", location, env=env) as server:
            server.evaluator = stub
            yield server


@pytest.fixture
def page(site):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(base_url=site.url), []
        page.on("pageerror", lambda it: faults.append(it))
        page.goto("/session?id=s&event=2#e2")
        page.get_by_label("API key").fill("key")
        page.keyboard.press("Enter")
        page.locator("#e2:target").wait_for()
        yield page
        browser.close()
    assert faults == []


def finish(page, db):
    put(db, [line("s", "tool_result", 3, output="found it"), line("s", "agent_end", 4)])
    page.locator("#panel .verdict").wait_for()


def test_the_trace_and_scores_change_together_and_folds_and_typing_stay(page, db):
    page.locator("#e2 summary").click()
    page.locator("#labels").get_by_label("Note").fill("a note")
    page.get_by_label("Find in this trace").fill("half typed")
    finish(page, db)
    text = page.locator("main").inner_text()
    assert "found it" in text and "no result" not in text and "not ended" not in text
    assert '"tries": 0' in text
    assert page.evaluate("document.activeElement.value") == "half typed"
    assert page.locator("#labels").get_by_label("Note").input_value() == "a note"


def test_a_failed_rerun_leaves_the_reasons_and_their_links(page, db, site):
    finish(page, db)
    site.evaluator.answer = {"status": "error", "error": "the judge broke"}
    page.get_by_role("button", name="Run evaluation").click()
    page.get_by_text("Older scores").wait_for()
    assert page.locator("#panel > .verdict a").all_inner_texts() == ["#2"]
    page.get_by_text("Earlier results (1)").click()
    page.locator("#earlier li summary").click()
    assert REASON in page.locator("#earlier").inner_text()


def test_it_says_when_it_is_no_longer_up_to_date(page, db):
    page.context.set_offline(True)
    page.get_by_text("The server is not answering").wait_for()
    assert page.get_by_text("It has not ended").count() == 0
    page.context.set_offline(False)
    page.get_by_text("It has not ended").wait_for()
    assert page.get_by_text("The server is not answering").count() == 0
    cookies = page.context.cookies()
    page.context.clear_cookies()
    page.get_by_text("You are signed out").wait_for()
    with db.write() as tx:
        remove_sessions(tx, "default", [sessions.find(tx, "default", "s").key])
    page.context.add_cookies(cookies)
    page.get_by_text("This session was deleted").wait_for()
    assert page.locator(".timeline").count() == 0
