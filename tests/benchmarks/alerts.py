"""What checks for alerts cost, in CPU time."""

import random
import time

from evaluator.dispatch.alerting import check
from evaluator.dispatch.worker import Dispatcher
from evaluator.settings import Settings
from evaluator.store import open_store
from evaluator.times import SECOND, now
from evaluator.web.client import HttpClient

from ..support.data import START, ended, put
from .harness import Row, span
from .service import host

COUNT = 6000
AGENTS = 3


def cpu_secs(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def measure(folder):
    db, rng = open_store(folder / "alerts.db"), random.Random(1)
    settings = Settings(settle_secs=0, alert_below=(("quality", 0),))
    last = (now() - START) / SECOND - 5
    with host("uvicorn", "floor:trivial") as target:
        client = HttpClient(target.url, None, timeout=30)

        def costs(names, spread_secs):
            sessions = (
                ended(name, last - rng.random() * spread_secs, agent=f"a{rng.randrange(AGENTS)}")
                for name in map(str, names)
            )
            put(db, (event for session in sessions for event in session))
            dispatch = cpu_secs(lambda: Dispatcher(db, client, settings).run(drain=True))
            return cpu_secs(lambda: check(db, settings)), dispatch

        ours, dispatch = costs(range(COUNT), 80_000)
        name = f"Check after {COUNT:,} new results"
        yield Row(
            name, span(ours), f"their dispatch {span(dispatch)}", ours / dispatch, at_most=0.1
        )
        time.sleep(6)  # Until a check no longer takes those for new.
        check(db, settings)
        yield Row("Check after 30 more", span(costs(range(COUNT, COUNT + 30), 5)[0]))
