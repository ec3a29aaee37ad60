"""`compare` over 100,000 stored sessions, of which the later half has a region that broke."""

import json
import random

from evaluator.store import open_store
from evaluator.times import SECOND, format_time

from ..support.data import START, ended, line, put
from ..support.operator import finish
from ..support.processes import EVALUATOR, run
from .harness import Row, seconds, span

SESSIONS = 100_000


def measure(folder):
    path, rng, half = folder / "store.db", random.Random(1), SESSIONS // 2
    db, regions = open_store(path), rng.choices(["eu", "us", "asia"], k=SESSIONS)

    def lines(n):
        about = {"region": regions[n], "build": n // half, "task": n % half, "user": n % 997}
        return [*ended(str(n), n, **about), line(str(n), "model_response", n + 0.5, model="m-1")]

    def scores(name):
        rate = 0.4 if int(name) >= half and regions[int(name)] == "eu" else 0.9
        return {"passed": float(rng.random() < rate), "helpful": rng.random(), "tools": 1}

    put(db, [it for n in range(SESSIONS) for it in lines(n)])
    finish(db, scores)
    db.close()

    def compare(*split):
        done = run(*EVALUATOR, "compare", "--db", path, "--json", *split, check=False)
        causes = {it["key"]: it["causes"] for it in json.loads(done.stdout)["keys"]}
        assert causes["passed"][0]["value"] == "eu"

    for name, split in {
        "--at": ("--at", format_time(START + half * SECOND)),
        "--between --pair-by": ("--between", "build=0,1", "--pair-by", "task"),
    }.items():
        took = seconds(lambda split=split: compare(*split))
        yield Row(f"`compare {name}`, 100,000 sessions, with causes", span(took))
