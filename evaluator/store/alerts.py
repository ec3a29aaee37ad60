"""Alerts: one row for each incident, with its likely causes and example sessions.

Everyone who may read scores sees the first line of an alert's `text`, so that line holds only
figures and the names of agents, environments and keys. A quoted error goes on a later line.
Causes and session ids stay out of `text`: whoever shows an alert adds them.
"""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..db import Row, Transaction
from ..jsontext import dumps
from ..text import storable
from ..times import EARLIEST, LATEST, format_time
from . import webhooks
from .results import Json
from .session_keys import keys_by_id

KINDS = ("drop", "below", "stalled", "silence")
_FACETS_OF_RESULTS = ("agent", "environment", "version")


class Alert(NamedTuple):
    id: int
    kind: str
    agent_id: str | None
    environment: str | None
    key: str | None
    opened_at: int
    resolved_at: int | None
    began_at: int
    text: str
    causes: list[Json]
    sessions: list[str]

    def to_json(self) -> Json:
        return self._asdict() | {
            "opened_at": format_time(self.opened_at),
            "resolved_at": None if self.resolved_at is None else format_time(self.resolved_at),
            "began_at": format_time(self.began_at),
        }

    def without_quotes(self) -> "Alert":
        """Leave out error messages and metadata, for a reader who may not see events."""
        causes = [it for it in self.causes if it["facet"] in _FACETS_OF_RESULTS]
        return self._replace(text=self.text.partition("\n")[0], causes=causes)


_SELECT = f"SELECT {', '.join(Alert._fields)} FROM alerts"


def open_alert(
    tx: Transaction,
    org: str,
    kind: str,
    *,
    agent_id: str | None = None,
    environment: str | None = None,
    key: str | None = None,
    began_at: int,
    text: str,
    causes: Iterable[Json] = (),
    sessions: Iterable[str] = (),
) -> int:
    """Store the alert, queue its webhook, and return its id."""
    tx.exclude("alerts")  # The lock ensures that the highest id is this alert's.
    tx.insert(
        "alerts",
        "org, kind, agent_id, environment, key, opened_at, began_at, text, causes, sessions",
        [(org, kind, agent_id, environment, key, tx.now, began_at, "", "[]", "[]")],
    )
    ((alert_id,),) = tx.all("SELECT MAX(id) FROM alerts")
    update_alert(tx, alert_id, text=text, causes=causes, sessions=sessions)
    webhooks.enqueue(tx, alert_id, "opened")
    return int(alert_id)


def update_alert(
    tx: Transaction, id: int, *, text: str, causes: Iterable[Json], sessions: Iterable[str]
) -> None:
    """No webhook is sent. Examples that were erased since the caller read them are left out."""
    ((org,),) = tx.all("SELECT org FROM alerts WHERE id = :id", id=id)
    alert = get_alert(tx, id)._replace(text=text, causes=list(causes), sessions=list(sessions))
    _write(tx, org, alert, set(keys_by_id(tx, org, _examples(alert), lock=True)))


def resolve_alert(tx: Transaction, id: int) -> None:
    """Resolve the alert and queue its webhook, unless it was resolved already."""
    sql = "UPDATE alerts SET resolved_at = :now WHERE id = :id AND resolved_at IS NULL"
    if tx.run(sql, id=id, now=tx.now):
        webhooks.enqueue(tx, id, "resolved")


def get_alert(tx: Transaction, id: int) -> Alert:
    (row,) = tx.all(f"{_SELECT} WHERE id = :id", id=id)
    return _alert(row)


def open_alerts(tx: Transaction, org: str) -> list[Alert]:
    """List the open alerts, oldest first."""
    sql = f"{_SELECT} WHERE org = :org AND resolved_at IS NULL ORDER BY id"
    return [_alert(row) for row in tx.all(sql, org=org)]


def count_open(tx: Transaction, org: str) -> dict[str, int]:
    """Count the open alerts of each kind."""
    sql = "SELECT kind, COUNT(*) FROM alerts WHERE org = :org AND resolved_at IS NULL GROUP BY kind"
    return dict.fromkeys(KINDS, 0) | dict(tx.all(sql, org=org))


def find_alerts(
    tx: Transaction,
    org: str,
    *,
    since: int | None = None,
    until: int | None = None,
    only_open: bool = False,
    before: int = 2**62,
    limit: int = 200,
) -> list[Alert]:
    """List the alerts whose incident touches the period at any point, newest first.

    `before` is an id, for paging.
    """
    or_resolved = "" if only_open else " OR resolved_at >= :since"
    rows = tx.all(
        f"{_SELECT} WHERE org = :org AND began_at <= :until AND (resolved_at IS NULL{or_resolved})"
        f" AND id < :before ORDER BY id DESC LIMIT {limit:d}",
        org=org,
        before=before,
        since=EARLIEST if since is None else since,
        until=LATEST if until is None else until,
    )
    return [_alert(row) for row in rows]


def forget_sessions(tx: Transaction, org: str, names: Sequence[str]) -> None:
    """Take sessions that are being removed out of the alerts that name them."""
    rows = tx.all(
        f"{_SELECT} WHERE id IN (SELECT alert FROM alert_examples"
        " WHERE org = :org AND session_id IN :names) ORDER BY id {locked}",
        org=org,
        names=names,
    )
    for alert in map(_alert, rows):
        _write(tx, org, alert, _examples(alert).difference(names))


def _write(tx: Transaction, org: str, alert: Alert, kept: set[str]) -> None:
    """A cause quotes what its examples hold, so it lasts only as long as one of them does."""
    id, text, sessions = alert.id, alert.text, alert.sessions
    shown = [
        {**cause, "sessions": examples}
        for cause in alert.causes
        if (examples := [name for name in cause["sessions"] if name in kept])
    ]
    if not kept.issuperset(sessions):  # The later lines may quote the session that is gone.
        text = text.partition("\n")[0]
    tx.run(
        "UPDATE alerts SET text = :text, causes = :causes, sessions = :sessions WHERE id = :id",
        id=id,
        text=storable(text),
        causes=dumps(shown),
        sessions=dumps([name for name in sessions if name in kept]),
    )
    tx.run("DELETE FROM alert_examples WHERE alert = :id", id=id)
    tx.insert("alert_examples", "alert, org, session_id", [(id, org, name) for name in kept])


def _examples(alert: Alert) -> set[str]:
    return set(alert.sessions).union(*(cause["sessions"] for cause in alert.causes))


def _alert(row: Row) -> Alert:
    *plain, causes, sessions = row
    return Alert._make((*plain, json.loads(causes), json.loads(sessions)))
