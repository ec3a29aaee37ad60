import json
import signal
import threading
import time
from itertools import pairwise
from pathlib import Path

import pytest

from evaluator.db import BadData
from evaluator.dispatch import policy, probing, worker
from evaluator.dispatch.worker import Held
from evaluator.store import queue, recording, schedule
from evaluator.store.results import Result
from evaluator.times import HOUR, SECOND, now

from ..support.data import START, ended, line, ndjson, put
from ..support.operator import (
    AT_ONCE,
    attempts,
    dispatching,
    drain,
    export,
    jobs,
    results,
    why_stalled,
)
from ..support.processes import EVALUATOR, Process, free_port, run, wait_for
from ..support.stubs import DONE, Stub

PENDING = {"status": "pending", "job_id": "j/1", "next_poll_secs": 1}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(policy, "_FIRST_RETRY_SECS", 0.01)
    monkeypatch.setattr(probing, "_RETRY_SECS", 0.05)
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
        assert queue.claim(tx, 1, HOUR, "default") == []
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
        (stalled,) = queue.claim(tx, 1, 0, "default")
    with db.write() as tx:
        (current,) = queue.claim(tx, 1, HOUR, "default")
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


def test_a_request_timeout_is_retried(db):
    put(db, ended("s"))
    with Stub([(408, {}), (408, {}), DONE]) as stub:  # The first may be an idle connection's.
        drain(db, stub.url)
    assert attempts(db, "s")[-2:] == ["retry", "done"]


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


@pytest.mark.parametrize(("status", "cause"), [(401, "EVALUATOR_TOKEN"), (502, "unavailable")])
def test_a_changed_token_or_a_dead_upstream_holds_the_backlog(db, status, cause):
    def turn_bad(call):
        stub.config = (status, {})
        return stub.config

    put(db, [event for n in range(30) for event in ended(f"s{n}")])
    with Stub(turn_bad) as stub, pytest.raises(Held, match=cause):
        drain(db, stub.url)
    assert results(db) == [] and len(jobs(db)) == 30 and len(stub.calls) <= 8
    assert max(job["attempt_count"] for job in jobs(db)) == 0


@pytest.mark.parametrize("config", [(404, {}), (500, {}), {"inactivity_timeout_secs": "x"}])
def test_a_missing_or_broken_config_stops_nothing(db, config):
    put(db, ended("s"))
    with Stub((422, {"error": "not this one"}), config=config) as stub:
        drain(db, stub.url)
    assert results(db)[0]["error"] == "HTTP 422: not this one"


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
def test_a_file_that_is_loaded_once_is_quiet_since_its_last_believable_event(
    db, location, cli, timeout, sent
):
    lines = [line("idle", "agent_start"), line("idle", "error", 10**9)]
    Path("log").write_bytes(ndjson([*lines, line("busy", "agent_start", just_now())]))
    cli("ingest", "log", "--db", location)
    put(db, [line("slow clock", "agent_start")])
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


def many(count, prefix="s", second=0):
    return [event for n in range(count) for event in ended(f"{prefix}{n}", second)]


def sent_to(stub):
    return [json.loads(call.body)["session_id"] for call in stub.calls]


def just_now():
    return (now() - START) / SECOND - 2


@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "EVALUATOR_TOKEN"), (403, "EVALUATOR_TOKEN"), (404, "base URL"), (500, "every session")],
)
@pytest.mark.parametrize("backlog", [2, 30])
def test_a_fault_of_the_endpoint_holds_the_backlog_until_it_is_mended(db, status, cause, backlog):
    put(db, many(backlog))
    with Stub((status, {}), config=(404, {})) as stub:
        with pytest.raises(Held, match=cause):
            drain(db, stub.url, max_attempts=1)
        assert results(db) == [] and cause in why_stalled(db)
        with dispatching(db, stub.url, max_attempts=1):
            wait_for(lambda: "is held" in (why_stalled(db) or ""))
            stub.answer = DONE
            wait_for(lambda: len(results(db)) == backlog and why_stalled(db) is None)
    assert outcomes(db) == [("done", 1)] * backlog


@pytest.mark.parametrize("poisoned", [1, 3])
@pytest.mark.parametrize("status", [500, 403])
def test_sessions_that_always_fail_are_to_blame(db, poisoned, status):
    put(db, many(poisoned, "poison"))
    with Stub(lambda call: (status, {}) if b"poison" in call.body else DONE) as stub:
        drain(db, stub.url, max_attempts=3)
    assert outcomes(db) == [("error", 3 if status == 500 else 1)] * poisoned


def test_a_hold_ends_if_only_the_sample_was_refused(db):
    put(db, many(8, "poison"))
    with (
        Stub(lambda call: DONE if b"good" in call.body else (500, {})) as stub,
        dispatching(db, stub.url),
    ):
        wait_for(lambda: "is held" in (why_stalled(db) or ""))
        put(db, ended("good", just_now()))
        wait_for(lambda: results(db))
    assert [row["session_id"] for row in results(db, statuses=["done"])] == ["good"]


def test_a_session_that_kills_the_evaluator_fails_alone_and_within_its_attempts(db):
    crashes = []

    def fragile(call):
        time.sleep(0.05 if b"poison" in call.body else 0.1)
        if b"poison" in call.body:
            crashes.append(call)
            stub.hang_up()
        return DONE

    put(db, ended("poison") + many(7))
    with Stub(fragile) as stub:
        drain(db, stub.url)
    assert sorted(outcomes(db)) == [("done", 1)] * 7 + [("error", 5)] and len(crashes) == 5


def test_a_live_session_goes_before_any_backfill(db):
    put(db, many(50, "old") + many(600, "bulk", just_now()))
    with db.write() as tx:
        schedule.schedule(tx, AT_ONCE)
    put(db, ended("live", just_now()))
    put(db, ended("elsewhere", just_now()), "other")
    with Stub() as stub, dispatching(db, stub.url, workers=1, claim_batch=1):
        wait_for(lambda: len(stub.calls) > 2)
    assert set(sent_to(stub)[:2]) == {"live", "elsewhere"}


def test_organizations_take_turns(db):
    for org in "ab":
        put(db, many(6, org), org)
    with Stub() as stub:
        drain(db, stub.url, workers=1, claim_batch=1)
    assert "".join(name[0] for name in sent_to(stub)) == "ab" * 6


def test_a_chat_waits_longer_after_each_turn_and_its_last_result_covers_all(db):
    patient = AT_ONCE._replace(waits_for_resumed=True)
    for turn in range(100):  # A turn every twenty seconds.
        put(db, ended("chat", turn * 20))
        with db.write() as tx:
            tx.now += 20 * SECOND
            schedule.schedule(tx, patient)
            for job in queue.claim(tx, 1, HOUR, "default"):
                queue.record(tx, [queue.Step(job, Result("done"), 1)])
    assert len(results(db)) == 5
    with Stub(count_events) as stub:
        drain(db, stub.url)
    assert [json.loads(call.body)["events"][-1]["id"] for call in stub.calls] == [200]


PARTIAL = {**DONE, "errors": {"judge": "it is down"}, "retry": True}
WHOLE = {"status": "done", "scores": {"quality": 0.5, "judge": 1}}


def test_a_passing_fault_is_retried_with_a_new_post(db):
    put(db, ended("s"))
    with Stub([PENDING, PARTIAL, WHOLE]) as stub:
        drain(db, stub.url)
    assert [call.method for call in stub.calls] == ["POST", "GET", "POST"]
    assert [(row["scores"], row["attempt_count"]) for row in results(db)] == [(WHOLE["scores"], 2)]


def test_a_long_outage_keeps_the_other_scores_and_the_rest_arrives_later(db):
    put(db, ended("s"))
    with Stub(PARTIAL) as stub, dispatching(db, stub.url, max_attempts=2):
        wait_for(lambda: len(stub.calls) > 4)
        assert [row["errors"] for row in results(db)] == [PARTIAL["errors"]]
        stub.answer = WHOLE
        wait_for(lambda: not jobs(db))
    assert [row["scores"] for row in results(db)] == [WHOLE["scores"], DONE["scores"]]


def test_a_follow_up_holds_up_neither_a_drain_nor_new_events(db, monkeypatch):
    monkeypatch.setattr(policy, "_FIRST_RETRY_SECS", 1000)
    put(db, ended("s"))
    with Stub([PARTIAL, PARTIAL, count_events]) as stub:
        for _ in range(2):
            drain(db, stub.url, max_attempts=1)
        put(db, [line("s", "error", 0.5)])
        drain(db, stub.url)
    assert [row["scores"] for row in results(db)] == [{"events": 3}, DONE["scores"]]
    assert jobs(db) == []


def test_a_reply_that_the_database_refuses_blocks_no_other(db, monkeypatch):
    def picky(tx, finished):
        if any(result.summary for *_, result in finished):
            raise BadData("no")
        real(tx, finished)

    real = recording.add_results
    monkeypatch.setattr(recording, "add_results", picky)
    put(db, many(7) + ended("odd"))
    with Stub(lambda call: {**DONE, "summary": "x"} if b"odd" in call.body else DONE) as stub:
        drain(db, stub.url)
    assert sorted(status for status, _ in outcomes(db)) == ["done"] * 7 + ["error"]


def test_text_goes_out_as_utf_8(db):
    text = "я" * 4_500_000 + "\ud800"
    put(db, ended("s", note=text)[:1] + ended("s")[1:])
    with Stub() as stub:
        drain(db, stub.url)
    (call,) = stub.calls
    assert len(call.body) < 10**7 and json.loads(call.body)["events"][0]["payload"]["note"] == text


def test_jobs_that_run_out_are_made_again_without_waiting_for_the_tick(db, monkeypatch):
    monkeypatch.setattr(worker, "_TICK_SECS", 1)
    monkeypatch.setattr(worker, "_FAST_CALL_SECS", 60)
    monkeypatch.setattr(schedule, "LIST_SIZE", 10)
    times, make_jobs = [], schedule.schedule
    monkeypatch.setattr(
        schedule, "schedule", lambda tx, timing: times.append(tx.now) or make_jobs(tx, timing)
    )
    put(db, [event for number in range(100) for event in ended(f"s{number}")])
    with Stub() as stub:
        drain(db, stub.url)
    assert len(results(db)) == 100
    assert sum(later - earlier < SECOND / 2 for earlier, later in pairwise(times)) > 3
