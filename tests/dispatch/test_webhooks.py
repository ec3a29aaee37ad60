"""Webhooks, against a real server."""

import json
import re
import threading
import time

import pytest

from evaluator.dispatch import webhooks
from evaluator.settings import SettingError, Settings
from evaluator.store import alerts, erasure
from evaluator.times import DAY, SECOND

from ..store.test_alerts import cause, queued, raise_alert
from ..support.data import ended, put
from ..support.processes import free_port
from ..support.stubs import Stub

OK, DOWN = {}, (503, {})


def send(db, url, orgs=None):
    """One round of a process that has just started."""
    webhooks.sending(db, url, orgs).run()


def resolve(db, alert):
    with db.write() as tx:
        alerts.resolve_alert(tx, alert)


def let_pass(db, span):
    with db.write() as tx:
        tx.run("UPDATE webhooks SET due_at = due_at - :it, queued_at = queued_at - :it", it=span)
        tx.run("UPDATE webhook_senders SET seen_at = seen_at - :it", it=span)


def bodies(stub):
    return [json.loads(call.body) for call in stub.calls]


def test_the_body_is_the_row_with_its_organization_and_a_text(db):
    put(db, ended("s1"), "acme")
    raise_alert(db, "acme", agent_id="bot", key="ok", causes=[cause("c", "s1")], sessions=["s1"])
    with db.read() as tx:
        (row,) = [it.to_json() for it in alerts.find_alerts(tx, "acme")]
    with Stub(OK) as stub:
        send(db, stub.url)
    text = (
        "Alert (acme): fell\n• 50% of it goes with sessions where `customer` is 'c'.\n"
        "• Examples: s1"
    )
    assert bodies(stub) == [row | {"org": "acme", "event": "opened", "text": text, "mrkdwn": False}]


@pytest.mark.parametrize("target", ["/hooks/a/", "/a//b/?sig=x%2Fy&z=/", "/?k=1", "/a?", "//a"])
def test_the_url_is_used_exactly_as_given(cli, monkeypatch, target):
    with Stub(OK) as stub:
        monkeypatch.setattr("http.server.BaseHTTPRequestHandler.log_request", _keep_line)
        monkeypatch.setenv("EVALUATOR_ALERT_URL", stub.url + target)
        assert "took the test" in cli("alerts", "--test").out
    assert stub.line == f"POST {target} HTTP/1.1"


def _keep_line(handler, *arguments):
    handler.server.line = handler.requestline


def test_a_failure_shows_no_part_of_the_url(cli, monkeypatch):
    with Stub((404, {"error": "no /hush"})) as stub:
        for base, said in (
            (stub.url, "404"),
            (f"http://127.0.0.1:{free_port()}", "cannot connect"),
        ):
            monkeypatch.setenv("EVALUATOR_ALERT_URL", f"{base}/hush?key=hush")
            error = cli("alerts", "--test", status=1).err
            assert said in error and not re.search("hush|127", error + repr(Settings.read()))
    with pytest.raises(SettingError, match=r"^EVALUATOR_ALERT_URL(?!.*hush)"):
        Settings.read(environ={"EVALUATOR_ALERT_URL": "hush"})


def test_after_an_outage_and_a_restart_the_opening_still_comes_first(db):
    resolve(db, raise_alert(db))
    with Stub([DOWN, OK]) as stub:
        send(db, stub.url)
        send(db, stub.url)
        assert len(stub.calls) == 1
        let_pass(db, 3 * SECOND)
        send(db, stub.url)
    seen = [(it["event"], it["resolved_at"] is None) for it in bodies(stub)]
    assert seen == [("opened", True), ("opened", True), ("resolved", False)]
    assert queued(db) == []


def test_the_wait_doubles_and_heeds_retry_after(db):
    raise_alert(db)
    with Stub([DOWN, DOWN, DOWN, (429, {}, {"Retry-After": "90"})]) as stub:
        for expected in (2, 4, 8, 90):
            send(db, stub.url)
            with db.read() as tx:
                wait = tx.all("SELECT due_at FROM webhooks")[0][0] - tx.now
            assert wait / SECOND == pytest.approx(expected, rel=0.35)
            let_pass(db, wait)


def test_a_refused_message_holds_up_no_other_alert(db):
    first, _ = raise_alert(db), raise_alert(db)
    with Stub([(400, {}), OK]) as stub:
        send(db, stub.url)
    assert queued(db) == [(first, "opened")]


def test_it_gives_up_after_a_day(db, caplog):
    raise_alert(db)
    let_pass(db, DAY + SECOND)
    with Stub(OK) as stub:
        send(db, stub.url)
    assert (stub.calls, queued(db)) == ([], [])
    assert "gave up on 1 webhook after 1 day" in caplog.text


def test_of_several_hosts_one_sends_each_and_in_order(db):
    opened = [raise_alert(db) for _ in range(8)]
    for alert in opened:
        resolve(db, alert)
    with Stub(lambda call: time.sleep(0.005) or OK) as stub:
        hosts = [threading.Thread(target=send, args=(db, stub.url)) for _ in range(4)]
        for step in (threading.Thread.start, threading.Thread.join):
            for host in hosts:
                step(host)
    for alert in opened:
        assert [it["event"] for it in bodies(stub) if it["id"] == alert] == ["opened", "resolved"]


def test_a_host_sends_only_for_its_organizations(db):
    other, _ = raise_alert(db, "other"), raise_alert(db)
    with Stub(OK) as stub:
        send(db, stub.url, ("default",))
    assert queued(db) == [(other, "opened")]


def test_a_host_with_no_url_empties_the_queue_unless_another_has_one(db):
    with Stub(OK) as stub:
        send(db, stub.url)
    raise_alert(db)
    send(db, None)
    assert len(queued(db)) == 1
    let_pass(db, DAY + SECOND)
    raise_alert(db)
    send(db, None)
    assert queued(db) == []


def test_a_queued_webhook_says_nothing_of_a_session_erased_since(db):
    put(db, ended("gone", customer="ann"))
    raise_alert(db, causes=[cause("ann", "gone")], sessions=["gone"])
    erasure.delete(db, "default", ["gone"], "me")
    with Stub(OK) as stub:
        send(db, stub.url)
    assert not re.search(b"gone|ann", stub.calls[0].body)


def test_users_text_mentions_nobody_and_links_nowhere():
    said = "<!channel> @all <http://a.test|b> ![c](//d.test) [e][f] ~town www.g.test &commat;here"
    causes = [cause(f"{said}\n# Big", "s")]
    alert = alerts.Alert(1, "drop", None, None, None, 0, None, 0, said, causes, [said])
    text = webhooks.message("default", alert, "opened")["text"]
    assert not re.search(r"[<>]|[@~]\w|\][(\[]|://|www\.|&(?!amp;|lt;|gt;)|\n[^•]", text)
    readable = text.replace("\u200b", "").replace("&lt;", "<").replace("&gt;", ">")
    assert readable.replace("&amp;", "&").count(said) == 3


def test_drain_retries_before_it_exits_and_sends_no_old_news(db, location, cli, monkeypatch):
    monkeypatch.setattr(webhooks, "_FLUSH_PAUSES_SECS", (0, 0, 0))
    with Stub() as evaluator, Stub([DOWN, DOWN, OK]) as stub:
        monkeypatch.setenv("EVALUATOR_ENDPOINT", evaluator.url)
        raise_alert(db, kind="test")
        cli("dispatch", "--drain", "--db", location)
        monkeypatch.setenv("EVALUATOR_ALERT_URL", stub.url)
        new = raise_alert(db, kind="test")
        cli("dispatch", "--drain", "--db", location)
    assert ([it["id"] for it in bodies(stub)], queued(db)) == ([new] * 3, [])
