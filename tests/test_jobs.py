import json
import random
import signal
import threading
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from evaluator import EvalError, EvalResponse, JobPending
from evaluator.db import Database
from evaluator.jobs import SCHEMA, Jobs
from evaluator.scoring import Judge, Scorecard
from evaluator.store import open_store
from evaluator.testing import ask, request
from evaluator.web.client import HttpClient

from .support.data import ended, ndjson, put
from .support.operator import dispatching, results
from .support.processes import hosted, wait_for
from .support.stubs import Stub, completion

DONE = EvalResponse({"k": 1})


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr("evaluator.jobs.backoff", lambda *arguments: 0)


def collect(jobs, pending):
    def final():
        reply = jobs.lookup(pending.job_id)
        return not isinstance(reply, JobPending) and reply

    return wait_for(final, interval=0.005)


def test_a_repeat_runs_once_but_a_later_evaluation_runs_again(location):
    runs = []
    with closing(Jobs(lambda it: runs.append(it) or DONE, location)) as jobs:
        session = request(ask("\0\ud800"))
        first = jobs.submit(session)
        wait_for(lambda: runs)
        assert jobs.submit(session).job_id == first.job_id and len(first.job_id) == 32
        assert collect(jobs, first) == collect(jobs, first) == DONE
        assert runs == [session]
        assert collect(jobs, jobs.submit(session)) == DONE and len(runs) == 2
        assert jobs.lookup("0" * 32) is jobs.lookup("\0") is None


def test_failures_are_retried_and_then_reported(location):
    tries = []

    async def handler(session):
        tries.append(session.session_id)
        if session.session_id == "hopeless" or tries.count("shaky") < 3:
            raise RuntimeError("private")
        return DONE

    with closing(Jobs(handler, location, max_attempts=3)) as jobs:
        assert collect(jobs, jobs.submit(request(session_id="shaky"))) == DONE
        failed = collect(jobs, jobs.submit(request(session_id="hopeless")))
    assert failed == EvalError("the job failed 3 times; at last it raised RuntimeError")
    assert len(tries) == 6


def test_a_rate_limited_judge_is_tried_again_until_it_is_back(location):
    session = request(ask("hello"))
    with Stub([(429, {})] * 5 + [completion('{"reason": "r", "score": 0.5}')]) as stub:
        card = Scorecard(k=lambda _: 1, j=Judge("Good?", url=stub.url, model="m", retries=0))
        with closing(Jobs(card, location, max_attempts=3)) as jobs:
            partial = collect(jobs, jobs.submit(session))
            assert (partial.scores, partial.retry, len(stub.calls)) == ({"k": 1}, True, 3)
            assert "429" in partial.errors["j"]
            whole = collect(jobs, jobs.submit(session))
    assert (whole.scores, whole.errors, whole.retry) == ({"k": 1, "j": 0.5}, None, False)


def test_a_slow_job_keeps_its_lease_and_a_hung_one_times_out(location):
    runs = []

    def handler(session):
        runs.append(None)
        time.sleep(float(session.session_id))
        return DONE

    with closing(Jobs(handler, location, lease_secs=0.6, timeout=2, max_attempts=1)) as jobs:
        slow, hung = (jobs.submit(request(session_id=secs)) for secs in ("1.5", "9"))
        assert collect(jobs, slow) == DONE and "ran for over 2 s" in collect(jobs, hung).error
    assert len(runs) == 2


def test_a_burst_drops_none_and_stays_bounded(location):
    gate, inside, peaks = threading.Event(), [], []

    def handler(session):
        inside.append(None)
        peaks.append(len(inside))
        gate.wait()
        time.sleep(0.005)
        inside.pop()
        return EvalResponse({"n": int(session.session_id)})

    with closing(Jobs(handler, location, workers=5)) as jobs:
        pending = [jobs.submit(request(session_id=str(n))) for n in range(1000)]
        gate.set()
        assert [collect(jobs, it).scores["n"] for it in pending] == list(range(1000))
    assert (max(peaks), len(peaks)) == (5, 1000)


def test_the_transcript_is_gone_once_there_is_a_reply(location):
    with closing(Jobs(lambda _: DONE, location)) as jobs:
        collect(jobs, jobs.submit(request(ask("confidential " * 999))))
    with closing(Database(location, SCHEMA)) as db, db.read() as tx:
        assert tx.all("SELECT request FROM ticket_work") == []
    assert "://" in location or b"confidential" not in Path(location).read_bytes()


def test_names_keep_evaluators_that_share_a_database_apart(location):
    with (
        closing(Jobs(lambda _: DONE, location)) as one,
        closing(Jobs(lambda _: EvalError("two"), location, name="two")) as two,
    ):
        first, second = one.submit(request()), two.submit(request())
        assert (collect(one, first), collect(two, second)) == (DONE, EvalError("two"))
        assert two.lookup(first.job_id) is None


def test_a_job_survives_sigkill_and_another_process_answers(location):
    def host(secs):
        return hosted(
            "gunicorn",
            "tests.support.apps:slow_jobs()",
            env={"JOBS_DB": location, "JOB_SECS": secs},
        )

    with host(60) as doomed:
        reply = HttpClient(doomed.url, timeout=20).request(
            "POST", "/evaluate", ndjson([request().to_dict()])
        )
        wait_for(lambda: "running" in doomed.log)
    with host(0) as heir:
        client, path = (
            HttpClient(heir.url, timeout=20),
            f"/evaluate/{json.loads(reply.body)['job_id']}",
        )
        assert wait_for(lambda: json.loads(client.request("GET", path).body).get("scores")) == {
            "ran": 1
        }


def test_the_judged_example_completes_every_session_while_its_workers_are_killed(tmp_path):
    def model(call):
        time.sleep(0.2)
        return completion('{"reason": "resolved", "score": 0.75}')

    db, rng = open_store(tmp_path / "operator.db"), random.Random(11)
    put(db, [event for n in range(80) for event in ended(f"s{n}", summary="Refunded.")])
    with Stub(model) as judge:
        env = {"JUDGE_URL": f"{judge.url}/v1", "JOBS_DB": tmp_path / "jobs.db"}
        with (
            hosted(
                "gunicorn", "examples.judged:app", "-w2", "--threads=8", "--preload", env=env
            ) as server,
            dispatching(db, server.url),
        ):
            for calls in (5, 20, 35, 50):
                wait_for(lambda calls=calls: len(judge.calls) >= calls)
                rng.choice(wait_for(psutil.Process(server.pid).children)).send_signal(
                    signal.SIGKILL
                )
            wait_for(lambda: len(results(db)) == 80, 120, 0.2)
    assert [row["scores"] for row in results(db)] == [{"completion": 1, "helpful": 0.75}] * 80
    assert len(judge.calls) > 80, "no job was cut short, so the kills proved nothing"
