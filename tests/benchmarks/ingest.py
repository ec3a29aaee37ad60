"""Ingest beside a bare loop, by command and over HTTP."""

import itertools
import sys
from functools import partial

from evaluator.web.client import HttpClient

from ..support.data import ndjson, tau_bench_as_events
from ..support.processes import EVALUATOR, last_release, run, serving
from .harness import Row, medians, peak_mib, rate, seconds, span, write_sessions

EVENTS = 400_000


def sizes(folder):
    log, db = folder / "tau-bench.jsonl", folder / "tau-bench.db"
    log.write_bytes(ndjson(tau_bench_as_events()))
    run(*EVALUATOR, "ingest", log, "--db", db)
    stored, given = db.stat().st_size / 2**20, log.stat().st_size / 2**20
    name = "tau-bench as event lines, stored"
    return Row(name, f"{stored:.1f} MiB", f"the input {given:.1f} MiB", stored / given, at_most=0.2)


def measure(folder):
    yield sizes(folder)
    large = write_sessions(folder / "large.jsonl", EVENTS // 20)
    small = write_sessions(folder / "small.jsonl", EVENTS // 200)
    lines = large.read_bytes().splitlines(keepends=True)
    bodies = [b"".join(lines[at : at + 16_000]) for at in range(0, EVENTS, 16_000)]
    files = (folder / f"{number}.db" for number in itertools.count())

    def by_command(**options):
        return seconds(lambda: run(*EVALUATOR, "ingest", large, "--db", next(files), **options))

    def by_http():
        with serving("--db", next(files), env={"EVALUATOR_ADMIN_KEY": "key"}) as server:
            client = HttpClient(server.url, "key", timeout=60)

            def send():
                for body in bodies:
                    assert client.request("POST", "/v1/events", body).status == 200

            return seconds(send)

    bare_loop = (sys.executable, "-m", "tests.benchmarks.peers.bare_ingest", large)
    release = last_release(folder)
    command, bare, http, before = (
        EVENTS / took
        for took in medians(
            by_command,
            lambda: seconds(lambda: run(*bare_loop, next(files))),
            by_http,
            lambda: by_command(cwd=release, env={"PYTHONPATH": ""}),
        )
    )
    yield Row("Ingest, events", rate(command), f"bare loop {rate(bare)}", command / bare)
    yield Row("Ingest, events", rate(command), f"0.1.0 {rate(before)}", command / before, 0.8)
    yield Row(
        "Ingest over HTTP, events", rate(http), f"command {rate(command)}", http / command, 0.8
    )
    load = partial(run, *EVALUATOR, "ingest", large, "--db", next(files))
    first, second = seconds(load), seconds(load)
    yield Row("Ingest again", span(second), f"first {span(first)}", second / first, at_most=1)
    more, less = (
        peak_mib(*EVALUATOR, "ingest", path, "--db", next(files)) for path in (large, small)
    )
    beside = f"a tenth of them {less:.0f} MiB"
    yield Row("Ingest memory, 400,000 events", f"{more:.0f} MiB", beside, more / less, at_most=1.2)
