"""What Queue, /ready, /metrics and `check` say of a real server's evaluator."""

import json
import re
from contextlib import contextmanager

from evaluator.web.client import HttpClient

from ..support.data import ended, ndjson
from ..support.processes import serving, wait_for
from ..support.stubs import DONE, Stub


@contextmanager
def watching(stub, tmp_path):
    """Gives a function that posts sessions, and one that says what each route reports."""
    env = {"EVALUATOR_ENDPOINT": stub.url, "EVALUATOR_ADMIN_KEY": "k", "EVALUATOR_SETTLE_SECS": 0}
    with serving(env=env, cwd=tmp_path) as server:
        client = HttpClient(server.url, "k", timeout=10)

        def post(*names):
            client.request("POST", "/v1/events", ndjson(it for name in names for it in ended(name)))

        def reports():
            ready, metrics, page = (
                client.request("GET", it) for it in ("/ready", "/metrics", "/queue")
            )
            return (
                ready.status,
                json.loads(ready.body)["dispatch"],
                re.search(rb'dispatch_state\{state="(\w+)"\} 1', metrics.body)[1].decode(),
                re.search(rb"Evaluator</dt><dd>(\w+)", page.body)[1].decode().lower(),
                client.request("GET", "/v1/ready").status,
            )

        yield post, reports


def test_every_report_follows_the_evaluator(tmp_path):
    with Stub((500, {})) as stub, watching(stub, tmp_path) as (post, reports):
        wait_for(lambda: reports() == (200, *["healthy"] * 3, 200))
        post("a")
        wait_for(lambda: reports() == (200, *["failing"] * 3, 200))
        post("b")
        wait_for(lambda: reports() == (503, *["held"] * 3, 200))
        stub.answer = DONE
        wait_for(lambda: reports() == (200, *["healthy"] * 3, 200))


def test_an_idle_evaluator_that_dies_is_noticed(tmp_path):
    stub = Stub()
    with watching(stub, tmp_path) as (_, reports):
        with stub:
            wait_for(lambda: reports()[1] == "healthy")
        wait_for(lambda: reports()[1] == "held", timeout=20, interval=0.2)


def test_check_fails_on_a_scorer_that_fails(cli):
    with Stub({**DONE, "errors": {"judge": "it is down"}, "retry": True}) as stub:
        assert "a scorer failed: judge (it is down)" in cli("check", stub.url, status=1).out
