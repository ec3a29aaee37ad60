import os
import signal

from ..support.data import ended, ndjson
from ..support.processes import (
    EVALUATOR,
    Process,
    run,
    wait_for,
)


def test_watch_reads_each_file_once_even_across_restarts(tmp_path, location):
    spool = tmp_path / "spool"

    def watch(name):
        with Process([*EVALUATOR, "ingest", "--watch", spool, "--db", location]) as watcher:
            wait_for(lambda: "watching" in watcher.log)
            spool.mkdir(exist_ok=True)
            (spool / f"{name}.tmp").write_bytes(ndjson(ended(name)) + b"oops\n")
            (spool / f"{name}.tmp").rename(spool / f"{name}.jsonl")
            wait_for(lambda: name in run(*EVALUATOR, "sessions", "--db", location).stdout)
            watcher.send_signal(signal.SIGTERM)
            assert watcher.wait(10) == 0
            return watcher.log

    assert watch("first").count("first.jsonl:3") == 1
    assert "first.jsonl" not in watch("second")
    assert sorted(os.listdir(spool)) == ["first.jsonl", "second.jsonl"]
