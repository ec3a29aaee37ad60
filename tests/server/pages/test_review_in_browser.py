"""Review in Chromium."""

import shutil
from contextlib import contextmanager

import pytest

from evaluator.store import labels

from ...support.data import put, realistic
from ..test_access import started

pytestmark = pytest.mark.browser


@contextmanager
def reviewing(db, location, **options):
    """A page with a review under way. Any console error fails the test."""
    from playwright.sync_api import sync_playwright

    put(db, [line for n in range(22) for line in realistic(f"s{n}", 10)])
    with started(location, EVALUATOR_ADMIN_KEY="key") as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(base_url=server.url, **options), []
        page.on("console", lambda it: it.type == "error" and faults.append(it.text))
        page.on("pageerror", lambda it: faults.append(it))
        page.goto("/review")
        page.get_by_label("API key").fill("key")
        page.keyboard.press("Enter")
        page.get_by_label("Label to give").fill("good")
        press(page, "Enter")
        yield page
        browser.close()
    assert faults == []


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def stored(db):
    with db.read() as tx:
        rows = (labels.of_session(tx, key) for (key,) in tx.all("SELECT id FROM sessions"))
        return {it["session_id"]: (it["value"], it["note"]) for its in rows for it in its}


def test_twenty_runs_are_labelled_with_the_keys(db, location):
    expected = {}
    with reviewing(db, location) as page:
        for key in "pfp" * 6 + "sPf":
            shown = page.inner_text("#shown")
            if key != "s":
                expected[shown] = (key != "f", None)
            press(page, key)
        assert page.locator("#progress li").all_inner_texts() == ["20 done", "1 skipped", "1 left"]
        press(page, "b")
        page.keyboard.type("nfast, but sloppy")
        page.keyboard.press("Escape")
        page.evaluate(
            "document.body.dispatchEvent("
            "new KeyboardEvent('keydown', {key: 'f', repeat: true, bubbles: true}))"
        )
        press(page, "p")
    assert stored(db) == {**expected, shown: (True, "fast, but sloppy")}


def test_the_buttons_need_no_script_and_fit_a_phone(db, location):
    phone = {"width": 390, "height": 800}
    with reviewing(db, location, java_script_enabled=False, viewport=phone) as page:
        shown = page.inner_text("#shown")
        page.get_by_role("button", name="Pass").click()
        page.get_by_role("link", name="Back").click()
        page.get_by_role("button", name="Fail").click()
        page.wait_for_selector("#last")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert stored(db) == {shown: (False, None)}
