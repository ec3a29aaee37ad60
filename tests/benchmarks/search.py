"""A search that finds nothing, the metadata on offer, and a line appended to a watched file."""

import threading

from evaluator.dispatch.watcher import Watcher
from evaluator.store import metadata, open_store, search

from ..support.data import line, ndjson, put
from .harness import Row, rate, seconds, span, timed, write_sessions

SESSIONS = 20_000


def measure(folder):
    db, path = open_store(folder / "store.db"), write_sessions(folder / "log.jsonl", SESSIONS)
    watcher, megabytes = Watcher(db, "default", [str(path)]), path.stat().st_size / 1e6

    def poll():
        watcher._catch_up(watcher._scan(), threading.Event())

    first = seconds(poll)
    with path.open("ab") as file:
        file.write(ndjson([line("late", "agent_start")]))
    name = f"A line appended to a watched {megabytes:.0f} MB file"
    yield Row(name, span(seconds(poll)), f"all of it {span(first)}")

    with db.read() as tx:
        keys = [key for (key,) in tx.all("SELECT id FROM sessions")]
        for name, words in (("", "no such words"), (", but is a field's name", "session_id")):
            (took,) = timed(lambda words=words: search.matching(tx, keys, words))
            beside = f"{megabytes / took:.0f} MB/s of input"
            yield Row(f"`--text` that finds nothing{name}, sessions", rate(SESSIONS / took), beside)

    def offers(org, count):
        put(db, [line(f"s{n}", "agent_start", n, user=n, tier=n % 3) for n in range(count)], org)

        def ask():
            with db.read() as tx:
                return [metadata.common_values(tx, org, it) for it in metadata.names(tx, org)]

        return ask

    few, many = timed(offers("few", 1000), offers("many", 100_000), rounds=7)
    yield Row(
        "Metadata on offer, 100,000 sessions",
        span(many),
        f"1,000: {span(few)}",
        many / few,
        at_most=2,
    )
