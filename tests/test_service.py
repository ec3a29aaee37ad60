import json
import logging
import threading
import time

import pytest

from evaluator import EvalError, EvalResponse, Evaluator, EvaluatorConfig, JobPending
from evaluator.testing import Client, StatusError, answer, ask, end, request, start, tool
from examples import minimal, pending


def from_peer(app, peer, **headers):
    statuses = []
    environ = {"REQUEST_METHOD": "GET", "PATH_INFO": "/config", "REMOTE_ADDR": peer, **headers}
    body = b"".join(app(environ, lambda status, _: statuses.append(int(status[:3]))))
    return statuses[0], body.decode()


@pytest.mark.parametrize("name", ["evaluator", "job_lookup", "config"])
def test_a_decorator_returns_its_function_and_works_once(name):
    register = getattr(Evaluator(), name)
    assert register(print) is print
    with pytest.raises(ValueError, match=name):
        register(print)


@pytest.mark.parametrize("token", ["", "  ", "secret\n"])
def test_an_unusable_token_is_refused_unshown(token):
    with pytest.raises(ValueError, match="token") as raised:
        Evaluator(token)
    assert "secret\n" not in str(raised.value)


def test_without_a_token_only_this_host_is_served():
    app = Evaluator()
    assert {from_peer(app, it)[0] for it in ("127.0.0.1", "::1", "::ffff:127.0.0.2")} == {200}
    for status, body in (
        from_peer(app, "203.0.113.9"),
        from_peer(app, ""),
        from_peer(app, "127.0.0.1", HTTP_X_FORWARDED_FOR="203.0.113.9"),
    ):
        assert status == 401 and "EVALUATOR_TOKEN" in body
    assert from_peer(Evaluator(allow_anonymous=True), "203.0.113.9") == (200, "{}")


def test_a_token_may_be_any_text():
    assert Client(Evaluator("合言葉")).config() == EvaluatorConfig()
    with pytest.raises(StatusError, match="401"):
        Client(Evaluator("合言葉"), token="other").config()


def test_pending_with_no_lookup_is_an_error_reply():
    app = Evaluator()
    app.evaluator(lambda _: JobPending("j"))
    reply = Client(app).submit(request())
    assert isinstance(reply, EvalError) and "job_lookup" in reply.error
    with pytest.raises(StatusError, match="404"):
        Client(app).poll("j")


def test_logs_have_fields_and_no_secrets(caplog):
    app = Evaluator("t0ken")
    app.evaluator(lambda _: JobPending("j"))
    app.job_lookup(lambda _: EvalResponse({"k": 1}))
    with caplog.at_level(logging.INFO, "evaluator"):
        Client(app).evaluate(request(ask("confidential")))
        Client(app).config()
        Client(app, "wr0ng").request("GET", "/config")
    received, responded, lookup, *_ = caplog.records
    assert caplog.messages == [
        "eval received",
        "eval responded",
        "job lookup",
        "config returned",
        "auth rejected",
    ]
    assert (received.session_id, received.event_count) == ("session-1", 1)
    assert (responded.status, lookup.job_id) == ("pending", "j")
    everything = str([vars(record) for record in caplog.records])
    assert not any(word in everything for word in ("t0ken", "wr0ng", "confidential"))
    assert logging.getLogger("evaluator").handlers == []


def test_only_a_few_large_requests_are_held_at_once():
    app, inside, peaks = Evaluator(), [], []

    @app.evaluator
    def count(_):
        inside.append(None)
        peaks.append(len(inside))
        time.sleep(0.1)
        inside.pop()
        return EvalResponse()

    body = json.dumps(request().to_dict()).encode().ljust(5 * 2**20)
    send = Client(app).request
    threads = [threading.Thread(target=send, args=("POST", "/evaluate", body)) for _ in range(9)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(peaks) == 9 and max(peaks) <= 4


def test_builders():
    built = request(start("go"), tool("t", {"a": 1}, error="no"), end())
    assert [(it.id, it.event_type) for it in built.events] == [
        (1, "agent_start"),
        (2, "tool_use"),
        (3, "tool_result"),
        (4, "agent_end"),
    ]
    assert built.ended_at == built.events[-1].ts
    assert request(start()).ended_at is None


def test_examples():
    assert Client(minimal.app).evaluate(request()).scores == {"error_free": 1.0}
    assert Client(pending.app).evaluate(request(answer("hi"))).scores == {"answered": 1.0}
