"""Run `serve` under ingest, dispatch, alerts and page reads: python -m tests.soak [MINUTES]

The database grows throughout. Half of the sessions come as spans, whose tool starts to fail after
a third of the time.
"""

import itertools
import json
import random
import sys
import tempfile
import threading
import time
from pathlib import Path
from urllib.request import Request, urlopen

import psutil

from evaluator.times import SECOND, now

from .support import spans
from .support.data import START, ndjson, realistic
from .support.processes import serving

PAGES = (
    "/",
    "/?text=invoice",
    "/session?id=events-0",
    "/evaluations",
    "/usage",
    "/alerts",
    "/queue",
    "/metrics",
    "/v1/evaluations/aggregate",
    "/v1/events",
)
SESSIONS_AT_ONCE = 5


def traced(number, is_broken):
    turn = spans.turn(f"spans-{number}", 3, (now() - spans.START) // 1000)
    if is_broken and random.random() < 0.5:
        turn[2].error = f"lock timeout on row {number}"
    return turn


def main(minutes):
    started, statuses = time.monotonic(), []

    def elapsed():
        return (time.monotonic() - started) / 60 / minutes

    def call(path, body=None):
        headers = {"Authorization": "Bearer key", "Content-Type": "application/json"}
        with urlopen(Request(server.url + path, body, headers), timeout=120) as reply:
            statuses.append(reply.status)
            return reply.read()

    def send():
        for first in itertools.takewhile(
            lambda _: elapsed() < 1, itertools.count(0, SESSIONS_AT_ONCE)
        ):
            numbers = range(first, first + SESSIONS_AT_ONCE)
            lines = (realistic(f"events-{n}", 20, (now() - START) / SECOND) for n in numbers)
            call("/v1/events", ndjson(itertools.chain(*lines)))
            sent = [span for n in numbers for span in traced(n, elapsed() > 1 / 3)]
            call("/v1/traces", json.dumps(spans.document(sent)).encode())
            time.sleep(0.2)

    def read():
        time.sleep(2)
        while elapsed() < 1:
            for page in PAGES:
                call(page)
                time.sleep(0.2)

    with tempfile.TemporaryDirectory() as folder:
        db, log = Path(folder, "soak.db"), Path(folder, "soak.db-wal")
        with serving(
            "--app", "evaluator:app", "--db", db, env={"EVALUATOR_ADMIN_KEY": "key"}
        ) as server:
            process = psutil.Process(server.pid)
            threads = [threading.Thread(target=it) for it in (send, read, read)]
            for thread in threads:
                thread.start()
            print("minute  MiB  files  threads  database MiB  peak log MiB  requests")
            for minute in range(1, minutes + 1):
                peak = max(time.sleep(0.5) or log.stat().st_size for _ in range(119))
                assert all(thread.is_alive() for thread in threads) or elapsed() >= 1, (
                    "a call failed"
                )
                used = process.memory_info().rss >> 20, process.num_fds(), process.num_threads()
                sizes = db.stat().st_size >> 20, peak >> 20
                print(minute, *used, *sizes, len(statuses), sep="\t", flush=True)
            for thread in threads:
                thread.join()
            alerts = json.loads(call("/v1/alerts"))["alerts"]
            print(json.loads(call("/v1/evaluations/aggregate"))["status_counts"])
            print(*(alert["text"] for alert in alerts), sep="\n")
            assert "Traceback" not in server.log, server.log[-3000:]
    assert set(statuses) == {200}
    assert ("drop", "clerk") in {(alert["kind"], alert["agent_id"]) for alert in alerts}


if __name__ == "__main__":
    main(int((sys.argv[1:] or [10])[0]))
