import json
import random

import pytest

from evaluator import EvaluatorConfig
from evaluator.dispatch.policy import Pending, Transient, Undelivered, classify, decide
from evaluator.settings import SettingError, Settings
from evaluator.store.queue import Progress
from evaluator.store.results import Result
from evaluator.times import SECOND
from evaluator.web.messages import Response


def reply(document, status=200, polled=None, **headers):
    body = document if isinstance(document, bytes) else json.dumps(document).encode()
    return classify(
        Response(status, body, [(k.replace("_", "-"), v) for k, v in headers.items()]), polled
    )


def step(outcome, *progress, now=0, jitter=0.5, config=None, **settings):
    return decide(
        Progress(*progress),
        outcome,
        now,
        Settings(**settings),
        EvaluatorConfig(None, config),
        jitter,
    )


@pytest.mark.parametrize(
    ("document", "status", "cause"),
    [
        ({"status": "error", "error": "why"}, 200, "why"),
        ({"status": "pending"}, 200, "job_id"),
        ({"status": "maybe"}, 200, "status"),
        ([], 200, "object"),
        (b"<html>", 200, "not JSON"),
        (b"", 204, "not JSON"),
        *(
            ({"status": "done", "scores": {"k": it}}, 200, "'k'")
            for it in (float("nan"), True, None, "1", 10**400)
        ),
        (b'{"status": "done", "scores": {"k": 1e999}}', 200, "finite"),
        ({"status": "done", "scores": {"k" * 257: 1}}, 200, "limit"),
        ({"error": "bad field"}, 422, "HTTP 422: bad field"),
        (b"", 302, "redirects"),
    ],
)
def test_final_errors(document, status, cause):
    outcome = reply(document, status)
    assert (outcome.status, outcome.scores) == ("error", None) and cause in outcome.error


def test_done_keeps_the_version_and_cuts_between_characters():
    done = reply(
        {"status": "done", "scores": {"k\0": 2}, "summary": "語" * 9000}, X_Evaluator_Version="7"
    )
    assert (done.scores, done.version, done.summary) == ({"k\\x00": 2}, "7", "語" * 2730)
    assert reply({"status": "error", "error": "語" * 999}).error == "語" * 682


def test_pending():
    assert reply({"status": "pending", "job_id": "a/b", "next_poll_secs": 3}) == Pending(
        "/evaluate/a%2Fb", 3
    )
    assert reply({"status": "pending"}, polled="/evaluate/a%2Fb") == Pending(
        "/evaluate/a%2Fb", None
    )


@pytest.mark.parametrize("status", [429, 500, 503])
def test_transient_replies_honour_retry_after(status):
    assert step(reply({}, status, Retry_After="90")).due_at == 90 * SECOND


def test_backoff_doubles_with_jitter_up_to_its_cap():
    waits = [step(Transient("x"), n, n, max_attempts=99).due_at / SECOND for n in (0, 1, 2, 20)]
    assert waits == [2, 4, 8, 1800]
    assert step(Transient("x"), jitter=0).due_at < step(Transient("x"), jitter=1).due_at


def test_the_last_attempt_is_final():
    result = step(Transient("HTTP 503"), 4, 4)
    assert (result.status, result.attempt_count) == ("error", 5) and "HTTP 503" in result.error


@pytest.mark.parametrize(
    ("asked", "configured", "secs"),
    [(5, 7, 5), (None, 7, 7), (None, None, 10), (0, 7, 1), (10**400, 7, 3600)],
)
def test_poll_cadence(asked, configured, secs):
    assert (
        step(Pending("/j", asked), config=configured, max_poll_duration_secs=9999).due_at
        == secs * SECOND
    )


def test_any_run_of_outcomes_ends_and_never_posts_after_a_pending():
    rng = random.Random(7)
    for _ in range(500):
        state, now, spent = Progress(), 0, 0
        while True:
            outcome = rng.choice(
                [Pending("/j", 900), Transient("x"), Transient("x"), Undelivered("down")]
            )
            spent += isinstance(outcome, Transient) or (
                isinstance(outcome, Pending) and not state.poll_path
            )
            decision = step(outcome, *state, now=now, jitter=rng.random())
            if isinstance(decision, Result):
                break
            assert decision.progress.poll_path or not state.poll_path
            assert state.poll_deadline in (None, decision.progress.poll_deadline)
            state, now = decision.progress, decision.due_at
        assert decision.attempt_count == spent
        assert (decision.status == "timeout") == (now == state.poll_deadline)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("WORKERS", "0"),
        ("MAX_ATTEMPTS", "many"),
        ("SETTLE_SECS", "nan"),
        ("ENDPOINT", "host:80"),
        ("TOKEN", ""),
        ("TOKEN", "a\nb"),
        ("ORGS", ","),
        ("CA_FILE", "/missing"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(SettingError, match=f"EVALUATOR_{name}"):
        Settings.read(environ={f"EVALUATOR_{name}": value})


def test_settings():
    settings = Settings.read(
        environ={"EVALUATOR_SETTLE_SECS": "0", "EVALUATOR_ORGS": "a, b", "EVALUATOR_TOKEN": "hush"}
    )
    assert (settings.settle_secs, settings.orgs, settings.workers) == (0, ("a", "b"), 2)
    assert "hush" not in repr(settings)
