"""The SDK beside FastAPI + pydantic, and beside the standard library's floor. Needs wrk."""

import json
import re
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from evaluator.web.client import HttpClient

from ..support.data import as_request, realistic
from ..support.processes import ROOT, hosted, last_release, run
from .harness import Row, medians, span, timed
from .peers.handler import TOKEN

PEERS = "tests.benchmarks.peers"
QUIET = ("--no-access-log", "--log-level=warning")
SIZES = (20, 200, 2000)
SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("%s", "rb"):read("*a")
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Authorization"] = "Bearer %s"
"""
IMPORT = """
from time import process_time
started = process_time()
import evaluator
print(process_time() - started)
"""
CONTENDERS = {
    "FastAPI": ("uvicorn", "on_fastapi:app"),
    "FastAPI async": ("uvicorn", "on_fastapi:async_app"),
    "waitress": ("waitress", "ours:app"),
    "waitress floor": ("waitress", "floor:wsgi"),
    "uvicorn": ("uvicorn", "ours:app"),
    "uvicorn async": ("uvicorn", "ours:async_app"),
    "uvicorn floor": ("uvicorn", "floor:asgi"),
    "floor in a thread": ("uvicorn", "floor:threaded"),
}


def host(server, app):
    return hosted(server, f"{PEERS}.{app}", *(QUIET if server == "uvicorn" else ()))


def throughput(url, script):
    report = run("wrk", "-t1", "-c8", "-d2s", "-s", script, f"{url}/evaluate").stdout
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])


def measure(folder):
    rates = {name: [] for name in CONTENDERS}
    with ExitStack() as stack:
        urls = [stack.enter_context(host(*how)).url for how in CONTENDERS.values()]
        for size in SIZES:
            body, script = folder / "body.json", folder / "post.lua"
            body.write_text(json.dumps(as_request(realistic("s", size))))
            script.write_text(SCRIPT % (body, TOKEN))
            found = medians(
                *(lambda url=url, script=script: throughput(url, script) for url in urls)
            )
            for name, value in zip(CONTENDERS, found, strict=True):
                rates[name].append(value)

    def row(measure, ours, other, target=None):
        shown = [" / ".join(f"{value:,.0f}" for value in rates[name]) for name in (ours, other)]
        ratio = geometric_mean(rates[ours]) / geometric_mean(rates[other])
        return Row(measure, shown[0], f"{other} {shown[1]}", ratio, at_least=target)

    yield row("Requests/s, waitress", "waitress", "FastAPI", 2)
    yield row("Requests/s, waitress", "waitress", "waitress floor", 0.9)
    yield row("Requests/s, uvicorn", "uvicorn", "FastAPI", 2.5)
    yield row("Requests/s, uvicorn", "uvicorn", "uvicorn floor", 0.9)
    yield row("Requests/s, uvicorn", "uvicorn", "floor in a thread")
    yield row("Requests/s, uvicorn, async handler", "uvicorn async", "FastAPI async")
    yield row("Requests/s, uvicorn, async handler", "uvicorn async", "uvicorn floor")
    yield row("Requests/s, the floor under waitress", "waitress floor", "FastAPI")
    yield row("Requests/s, the floor under uvicorn", "uvicorn floor", "FastAPI")

    def start(name):
        with host(*CONTENDERS[name]) as server:
            assert HttpClient(server.url, timeout=9).request("GET", "/health").status == 200

    ours, theirs = timed(lambda: start("waitress"), lambda: start("FastAPI"), rounds=9)
    yield Row("Start to first /health", span(ours), f"FastAPI {span(theirs)}", theirs / ours, 3)

    def load(root):
        return float(run(sys.executable, "-c", IMPORT, env={"PYTHONPATH": root}, cwd=root).stdout)

    ours, old = medians(*(partial(load, it) for it in (ROOT, last_release(folder))), rounds=15)
    yield Row("`import evaluator`", span(ours), f"0.1.0 {span(old)}", ours / old, at_most=1.1)

    body = json.dumps(as_request(realistic("large", 49_000))).encode()
    with hosted("waitress", "evaluator:app") as server:
        assert HttpClient(server.url, timeout=60).request("POST", "/evaluate", body).status == 200
        status = Path(f"/proc/{server.pid}/status").read_text()
    peak, size = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024, len(body) / 2**20
    yield Row(
        "Peak memory, one request", f"{peak:.0f} MiB", f"its {size:.1f} MiB", peak / size, at_most=8
    )
