"""A store of results whose time a test controls."""

from evaluator.dispatch.alerting import check
from evaluator.settings import Settings
from evaluator.store import alerts, status
from evaluator.store.recording import Finished, add_results
from evaluator.store.results import Result
from evaluator.store.sessions import SNAPSHOT_COLUMNS, Snapshot
from evaluator.times import MINUTE, SECOND, now

from ...support.data import START, ended, put

GOOD, BAD = [1] * 9 + [0], [0, 1, 0, 0, 1]


class Store:
    """Records results directly, on a clock that the test moves."""

    def __init__(self, db, monkeypatch):
        self.db, self.now, self.count, self.settings = db, now(), 0, Settings()
        begin = db._begin

        def on_the_clock(write):
            connection = begin(write)
            connection.now = self.now
            return connection

        monkeypatch.setattr(db, "_begin", on_the_clock)

    def add(self, values, ago=0, step=SECOND, version=None, names=None):
        """Sessions that ran `step` apart until `ago`. Text is a scorer's failure."""
        self.now += MINUTE if ago else len(values) * step + MINUTE
        last = self.now - ago - 2 * SECOND
        if names is None:
            names = [f"s{self.count + number}" for number in range(len(values))]
            times = range(last - (len(values) - 1) * step, last + 1, step)
            pairs = zip(names, times, strict=True)
            put(self.db, [it for name, at in pairs for it in ended(name, (at - START) / SECOND)])
        with self.db.write() as tx:
            sql = f"SELECT id, {SNAPSHOT_COLUMNS} FROM sessions"
            sessions = {it.header.session_id: it for it in map(Snapshot.of, tx.all(sql))}
            for name, value in zip(names, values, strict=True):
                self.count += 1
                part = "errors" if isinstance(value, str) else "scores"
                result = Result("done", version=version, **{part: {"resolved": value}})
                add_results(tx, [Finished(self.count, sessions[name], tx.now, result)])
        return names

    def check(self, after=0):
        self.now += after
        check(self.db, self.settings)
        return stored(self.db)

    def states(self, after=0):
        return [(it.kind, it.resolved_at is None) for it in self.check(after)]

    def beat(self, hold):
        with self.db.write() as tx:
            status.beat(tx, "one", None, status.Heartbeat(tx.now, "url", hold, None, tx.now))


def stored(db):
    with db.read() as tx:
        return alerts.find_alerts(tx, "default")[::-1]
