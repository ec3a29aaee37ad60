import json
import signal
import threading
import time

import pytest

from evaluator.dispatch import policy, worker
from evaluator.dispatch.worker import Held
from evaluator.store import queue, schedule
from evaluator.store.results import Result
from evaluator.times import HOUR, SECOND, now

from .support.data import START, ended, line, put
from .support.operator import (
    AT_ONCE,
    attempts,
    dispatching,
    drain,
    export,
    jobs,
    results,
    why_stalled,
)
from .support.processes import EVALUATOR, Process, free_port, run, wait_for
from .support.stubs import DONE, Stub

PENDING = {"status": "pending", "job_id": "j/1", "next_poll_secs": 1}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(policy, "_FIRST_RETRY_SECS", 0.01)
    monkeypatch.setattr(worker, "_PROBE_RETRY_SECS", 0.05)
    monkeypatch.setattr(worker, "_TICK_SECS", 0.02)


def count_events(call):
    return {"status": "done", "scores": {"events": len(json.loads(call.body)["events"])}}


def outcomes(db):
    return [(row["status"], row["attempt_count"]) for row in results(db)]


def test_a_sub_agents_end_does_not_end_the_session(db):
    with Stub(count_events) as stub, dispatching(db, stub.url, settle_secs=0.1):
        put(
            db,
            [
                line("s", "agent_start"),
                line("s", "agent_start", 1, "child", parent_id="root"),
                line("s", "agent_end", 2, "child"),
            ],
        )
        time.sleep(0.4)
        put(db, [line("s", "tool_use", 3), line("s", "agent_end", 4)])
        wait_for(lambda: results(db))
    assert [row["scores"] for row in results(db)] == [{"events": 5}]
    assert [call.body for call in stub.calls] == [export(db, "s")]


def test_a_session_settles_before_it_is_sent(db):
    put(db, ended("s"))
    with db.write() as tx:
        schedule.schedule(tx, AT_ONCE._replace(settle=HOUR))
        assert queue.claim(tx, 1, HOUR, None) == []
        assert schedule.has_work(tx, AT_ONCE._replace(settle=HOUR))


def test_an_event_during_an_evaluation_brings_another_but_a_replay_does_not(db):
    def late_event(call):
        put(db, [line("s", "error", 0.5)])
        return 503, {}

    put(db, ended("s"))
    with Stub([late_event, count_events]) as stub:
        drain(db, stub.url)
        put(db, ended("s"))
        drain(db, stub.url)
    assert [row["scores"]["events"] for row in results(db)] == [3, 2]
    assert stub.calls[0].body == stub.calls[1].body


def test_a_worker_that_stalls_past_its_lease_records_nothing(db):
    put(db, ended("s"))
    with db.write() as tx:
        schedule.schedule(tx, AT_ONCE)
        (stalled,) = queue.claim(tx, 1, 0, None)
    with db.write() as tx:
        (current,) = queue.claim(tx, 1, HOUR, None)
    for job, score in ((stalled, 1), (current, 2), (stalled, 3)):
        with db.write() as tx:
            queue.record(tx, [queue.Step(job, Result("done", {"by": score}), 1)])
    assert [row["scores"] for row in results(db)] == [{"by": 2}]


@pytest.mark.parametrize(
    "failure", [(503, {}), (429, {}), b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"]
)
def test_a_transient_failure_then_success(db, failure):
    put(db, ended("s"))
    with Stub([failure, DONE]) as stub:
        drain(db, stub.url)
    assert (outcomes(db), attempts(db, "s")) == ([("done", 2)], ["retry", "done"])


def test_attempts_run_out(db):
    put(db, ended("s"))
    with Stub(lambda call: time.sleep(0.5)) as stub:
        drain(db, stub.url, max_attempts=2, request_timeout_ms=200)
    assert outcomes(db) == [("error", 2)] and "no reply within" in results(db)[0]["error"]


def test_an_outage_spends_no_attempts(db):
    port = free_port()
    with dispatching(db, f"http://127.0.0.1:{port}", max_attempts=2):
        with Stub(port=port):
            put(db, ended("first"))
            wait_for(lambda: results(db))
        put(db, [event for n in range(30) for event in ended(f"s{n}")])
        wait_for(lambda: "unreachable" in (why_stalled(db) or ""))
        time.sleep(0.5)  # Many times the sum of the backoffs.
        with Stub(port=port):
            wait_for(lambda: len(results(db)) == 31 and why_stalled(db) is None)
    assert outcomes(db) == [("done", 1)] * 31


@pytest.mark.parametrize(
    ("status", "cause", "spent"), [(401, "EVALUATOR_TOKEN", 0), (502, "unavailable", 1)]
)
def test_a_changed_token_or_a_dead_upstream_holds_the_backlog(db, status, cause, spent):
    def turn_bad(call):
        stub.config = (status, {})
        return stub.config

    put(db, [event for n in range(30) for event in ended(f"s{n}")])
    with Stub(turn_bad) as stub, pytest.raises(Held, match=cause):
        drain(db, stub.url)
    assert results(db) == [] and len(jobs(db)) == 30 and len(stub.calls) <= 8
    assert max(job["attempt_count"] for job in jobs(db)) == spent


@pytest.mark.parametrize("config", [(404, {}), (500, {}), {"inactivity_timeout_secs": "x"}])
def test_a_missing_or_broken_config_stops_nothing(db, config):
    put(db, ended("s"))
    with Stub((403, {"error": "not this one"}), config=config) as stub:
        drain(db, stub.url)
    assert results(db)[0]["error"] == "HTTP 403: not this one"


def test_one_dropped_probe_does_not_end_a_drain(db):
    put(db, ended("s"))

    def drop():
        stub.config = {}
        yield b""

    with Stub(config=drop()) as stub:
        drain(db, stub.url)
    assert outcomes(db) == [("done", 1)]


def test_polling_costs_no_attempt_and_never_repeats_the_post(db):
    put(db, ended("s"))
    with Stub([PENDING, (500, {}), {"status": "pending", "next_poll_secs": 1}, DONE]) as stub:
        drain(db, stub.url)
    assert [call.path for call in stub.calls] == ["/evaluate"] + ["/evaluate/j%2F1"] * 3
    assert (outcomes(db), attempts(db, "s")) == ([("done", 2)], ["pending", "retry", "done"])


def test_an_endless_pending_times_out_even_across_a_restart(db):
    put(db, ended("s"))
    with Stub(PENDING) as stub:
        with dispatching(db, stub.url, max_poll_duration_secs=1):
            wait_for(lambda: [job for job in jobs(db) if job["status"] == "polling"])
        drain(db, stub.url)
    assert outcomes(db) == [("timeout", 1)] and "still pending" in results(db)[0]["error"]


@pytest.mark.parametrize(("timeout", "sent"), [(None, 0), (0, 0), (1800, 1), (10**30, 0)])
def test_inactivity_counts_from_the_last_events_time(db, timeout, sent):
    put(db, [line("idle", "agent_start"), line("busy", "agent_start", (now() - START) / SECOND)])
    with Stub(config={"inactivity_timeout_secs": timeout}) as stub:
        drain(db, stub.url)
    requests = [json.loads(call.body) for call in stub.calls]
    assert [(it["session_id"], it["ended_at"]) for it in requests] == [("idle", None)] * sent


def test_an_oversized_session_gets_an_error_with_its_size(db):
    put(db, [*ended("s"), line("s", "error", message="x" * 26_214_400)])
    with Stub() as stub:
        drain(db, stub.url)
    assert stub.calls == [] and f"{len(export(db, 's')):,} bytes" in results(db)[0]["error"]


def test_only_the_listed_organizations_are_evaluated(db):
    put(db, ended("s"), "in")
    put(db, ended("s"), "out")
    with Stub() as stub:
        drain(db, stub.url, orgs=("in",))
    assert (len(results(db, "in")), results(db, "out"), jobs(db, "out")) == (1, [], [])


def test_calls_in_flight_are_workers_times_batch(db):
    barrier, inside, peaks = threading.Barrier(6, timeout=10), [], []

    def together(call):
        inside.append(None)
        peaks.append(len(inside))
        barrier.wait()
        inside.pop()
        return DONE

    put(db, [event for n in range(18) for event in ended(f"s{n}")])
    with Stub(together) as stub:
        drain(db, stub.url, workers=2, claim_batch=3)
    assert max(peaks) == 6 and outcomes(db) == [("done", 1)] * 18


def test_sigterm_finishes_quick_calls_and_releases_slow_ones(db, location):
    def slowly(call):
        time.sleep(0.5 if b"quick" in call.body else 9)
        return DONE

    put(db, ended("quick") + ended("slow"))
    with Stub(slowly) as stub:
        env = {"EVALUATOR_DB": location, "EVALUATOR_ENDPOINT": stub.url, "EVALUATOR_SETTLE_SECS": 0}
        with Process([*EVALUATOR, "dispatch"], env) as process:
            wait_for(lambda: len(stub.calls) == 2)
            process.send_signal(signal.SIGTERM)
            assert process.wait(8) == 0
        assert [row["session_id"] for row in results(db)] == ["quick"]
        stub.answer = DONE
        drain(db, stub.url)
    assert outcomes(db) == [("done", 1)] * 2


def test_a_job_that_kills_its_dispatcher_is_stopped(db, location):
    put(db, ended("s"))
    env = {"EVALUATOR_DB": location, "EVALUATOR_SETTLE_SECS": 0, "EVALUATOR_MAX_ATTEMPTS": 1}
    command = (*EVALUATOR, "dispatch", "--drain", "--app", "tests.support.apps:kills_its_parent")
    assert run(*command, env=env, check=False).returncode == -9
    with db.write() as tx:
        tx.run("UPDATE jobs SET due_at = 0")  # The lease runs out.
    run(*command, env=env)
    assert "dispatcher died" in results(db)[0]["error"]
