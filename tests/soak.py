"""Run `serve` under ingest, dispatch and page reads: python -m tests.soak [MINUTES]

Old sessions are pruned, so that the pages' work stays level and any growth is a leak.
"""

import itertools
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from evaluator.times import SECOND, now
from evaluator.web.client import HttpClient

from .support.data import START, ndjson, realistic
from .support.processes import EVALUATOR, run, serving

PAGES = (
    "/",
    "/evaluations",
    "/usage",
    "/queue",
    "/metrics",
    "/v1/evaluations/aggregate",
    "/v1/events",
)


def main(minutes):
    statuses, deadline = [], time.monotonic() + minutes * 60

    def send():
        for first in itertools.count(0, 10):
            if time.monotonic() > deadline:
                return
            sessions = (realistic(f"s{first + n}", 20, (now() - START) / SECOND) for n in range(10))
            statuses.append(
                client.request("POST", "/v1/events", ndjson(itertools.chain(*sessions))).status
            )
            time.sleep(0.1)

    def read():
        while time.monotonic() < deadline:
            statuses.extend(client.request("GET", page).status for page in PAGES)

    def prune():
        while time.monotonic() < deadline:
            run(*EVALUATOR, "prune", "--older-than", "90s", env=env)
            time.sleep(5)

    with tempfile.TemporaryDirectory() as folder:
        env = {"EVALUATOR_DB": f"{folder}/soak.db", "EVALUATOR_ADMIN_KEY": "key"}
        with serving("--app", "evaluator:app", env=env) as server:
            client, process = HttpClient(server.url, "key", timeout=60), psutil.Process(server.pid)
            threads = [threading.Thread(target=it) for it in (send, read, read, prune)]
            for thread in threads:
                thread.start()
            log = Path(f"{folder}/soak.db-wal")
            print("minute  MiB  files  threads  peak WAL MiB  requests")
            for minute in range(1, minutes + 1):
                sizes = [time.sleep(0.5) or log.stat().st_size for _ in range(120)]
                wal = max(sizes) >> 20
                figures = (
                    process.memory_info().rss >> 20,
                    process.num_fds(),
                    process.num_threads(),
                    wal,
                )
                print(minute, *figures, len(statuses), sep="\t", flush=True)
            for thread in threads:
                thread.join()
    assert set(statuses) == {200}


if __name__ == "__main__":
    main(int((sys.argv[1:] or [10])[0]))
