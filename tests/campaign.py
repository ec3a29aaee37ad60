"""A seeded fault campaign: dispatchers are killed, the evaluator is flaky, events come late.

Some sessions kill the evaluator or hang it, its judge has an outage, and a backfill arrives.

At full size: python -m tests.campaign
"""

import json
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack

from evaluator.db import DatabaseError
from evaluator.store import open_store

from .support.data import ended, line, put
from .support.operator import results
from .support.postgres import Cluster
from .support.processes import Process, run
from .support.stubs import Stub

# The real command, with retries that take seconds in all and not hours.
DISPATCH = (
    sys.executable,
    "-c",
    "from evaluator import cli; from evaluator.dispatch import policy;"
    "policy._FIRST_RETRY_SECS, policy._LONGEST_RETRY_SECS = 0.05, 1; cli.run()",
    "dispatch",
)
TIMEOUT_SECS = 1
GUILTY = ("poison-1", "poison-2", "hang-1", "hang-2")


def campaign(location, sessions, kills, cluster=None, seed=1):
    """Asserts that no session is lost, doubled or stale, and no healthy one fails."""
    rng, flakiness = random.Random(seed), random.Random(seed)
    db, sent, seen = open_store(location), Counter(), Counter()

    judge_is_down = threading.Event()

    def flaky(call):
        time.sleep(flakiness.random() * 0.04)
        if b"poison-" in call.body:
            seen["crashes"] += 1
            stub.hang_up()
        if b"hang-" in call.body:
            time.sleep(TIMEOUT_SECS + 0.5)
        chance = flakiness.random()
        if chance < 0.08:
            seen["failed calls"] += 1
            return flakiness.choice([(500, {}), (503, {}), (429, {}), b"", b"HTTP/1.1 200 OK\r\n"])
        count = len(json.loads(call.body)["events"]) if call.body else int(call.path.split("/")[-1])
        if chance < 0.15:
            return {"status": "pending", "job_id": str(count), "next_poll_secs": 1}
        if judge_is_down.is_set():
            seen["replies without the judge"] += 1
            return {
                "status": "done",
                "scores": {"events": count},
                "errors": {"judge": "down"},
                "retry": True,
            }
        return {"status": "done", "scores": {"events": count, "judge": 1}}

    def deliver(lines):
        sent.update(event["session_id"] for event in lines)
        for _ in range(rng.choice([1, 1, 2])):
            try:
                put(db, lines)
            except DatabaseError:
                put(db, lines)

    with Stub(flaky) as stub, ExitStack() as stack:
        env = {
            "EVALUATOR_DB": location,
            "EVALUATOR_ENDPOINT": stub.url,
            "EVALUATOR_SETTLE_SECS": 0,
            "EVALUATOR_REQUEST_TIMEOUT_MS": TIMEOUT_SECS * 1000,
            "EVALUATOR_MAX_ATTEMPTS": 10,
        }

        def start():
            return stack.enter_context(Process(DISPATCH, env))

        dispatchers, share = [start() for _ in range(4)], sessions // kills
        for step in range(kills):
            deliver(
                [event for n in range(step * share, (step + 1) * share) for event in ended(f"s{n}")]
            )
            if step == 1:
                put(db, [event for name in GUILTY for event in ended(name)])
                judge_is_down.set()
            if step == kills // 2:
                deliver([event for n in range(sessions // 2) for event in ended(f"backfill{n}")])
                judge_is_down.clear()
            time.sleep(rng.uniform(0.1, 0.3))
            late = rng.sample(range(max(step - 1, 0) * share, (step + 1) * share), share // 5)
            deliver([line(f"s{n}", "error", 2 + step) for n in late])
            victim = rng.randrange(4)
            # One that starts while PostgreSQL is down exits, for its supervisor to start it again.
            log = dispatchers[victim].log
            assert dispatchers[victim].poll() is None or "dispatching to" not in log, log
            dispatchers[victim].kill()
            dispatchers[victim] = start()
            if cluster and step == kills // 2:
                cluster.crash()
                time.sleep(1)
                cluster.start()
        run(*DISPATCH, "--drain", env=env)

    rows = results(db)
    failed = sorted(row["session_id"] for row in rows if row["status"] != "done")
    assert failed == sorted(GUILTY), "a healthy session failed"
    done = [row for row in rows if row["status"] == "done"]
    covered = Counter((row["session_id"], *row["scores"].values()) for row in done)
    assert max(covered.values()) == 1, "recorded twice"
    latest = {
        row["session_id"]: row["scores"] for row in results(db, latest=True, statuses=["done"])
    }
    assert len(latest) == len(sent) == sessions + sessions // 2, "lost"
    assert latest == {name: {"events": count, "judge": 1} for name, count in sent.items()}, "stale"
    with db.read() as tx:
        seen["expired leases"] = tx.all("SELECT COUNT(*) FROM attempts WHERE detail LIKE '%died%'")[
            0
        ][0]
    return {"sessions": sessions, "kills": kills, "results": len(rows), **seen}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print("SQLite", campaign(f"{folder}/campaign.db", 10_000, 100))
    with Cluster() as postgres:
        print("PostgreSQL", campaign(postgres.new_database(), 10_000, 100, postgres))
