"""A seeded fault campaign: dispatchers are killed, the evaluator is flaky, events come late.

At full size: python -m tests.campaign
"""

import json
import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack

from evaluator.db import DatabaseError
from evaluator.store import open_store

from .support.data import ended, line, put
from .support.operator import results
from .support.postgres import Cluster
from .support.processes import EVALUATOR, Process, run
from .support.stubs import Stub


def campaign(location, sessions, kills, cluster=None, seed=1):
    """Asserts that no session is lost, recorded twice or left stale. Returns what happened."""
    rng, flakiness = random.Random(seed), random.Random(seed)
    db, sent, seen = open_store(location), Counter(), Counter()

    def flaky(call):
        time.sleep(flakiness.random() * 0.04)
        chance = flakiness.random()
        if chance < 0.08:
            seen["failed calls"] += 1
            return flakiness.choice([(500, {}), (503, {}), (429, {}), b"", b"HTTP/1.1 200 OK\r\n"])
        count = len(json.loads(call.body)["events"]) if call.body else int(call.path.split("/")[-1])
        if chance < 0.15:
            return {"status": "pending", "job_id": str(count), "next_poll_secs": 1}
        return {"status": "done", "scores": {"events": count}}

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
            "EVALUATOR_REQUEST_TIMEOUT_MS": 2000,
            "EVALUATOR_MAX_ATTEMPTS": 50,
        }

        def start():
            return stack.enter_context(Process([*EVALUATOR, "dispatch"], env))

        dispatchers, share = [start() for _ in range(4)], sessions // kills
        for step in range(kills):
            deliver(
                [event for n in range(step * share, (step + 1) * share) for event in ended(f"s{n}")]
            )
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
        run(*EVALUATOR, "dispatch", "--drain", env=env)

    rows = results(db)
    assert {row["status"] for row in rows} == {"done"}
    covered = Counter((row["session_id"], row["scores"]["events"]) for row in rows)
    assert max(covered.values()) == 1, "recorded twice"
    latest = results(db, latest=True)
    assert len(latest) == len(sent) == sessions, "lost"
    assert {row["session_id"]: row["scores"]["events"] for row in latest} == sent, "stale"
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
