"""What a check for alerts reads, and the notes that it leaves for the next one."""

import json
from typing import NamedTuple

from ..db import Transaction
from ..jsontext import dumps
from ..times import DAY
from .results import Json

_MOST_SEARCHED = 20_000  # Without a limit, a rare key would cost a search of every result.
# Adding 0 or '' to a column keeps its index from being chosen over the one by time.
_OF_AGENT = "org = :org AND agent_id = :agent_id AND environment = :environment AND latest > 0"
_SCORED = (
    "FROM evaluations e CROSS JOIN scores s WHERE s.evaluation = e.id AND e.org = :org"
    " AND e.completed_at >= :since AND e.latest + 0 = 1"
)
_OF_SERIES = (
    "e.agent_id || '' = :agent_id AND e.environment || '' = :environment AND s.key = :key"
    " AND e.started_at >= :started_from"
)


class LastCheck(NamedTuple):
    """`revision` counts the checks that changed an alert or a note."""

    revision: int
    checked_at: int
    notes: Json


class Series(NamedTuple):
    org: str
    agent_id: str
    environment: str
    key: str


class Arrival(NamedTuple):
    """The new scores of a series from one version. The times are the starts of their sessions."""

    version: str
    first_recent: int | None
    last_old: int | None
    least: float
    most: float


class Point(NamedTuple):
    at: int
    value: float
    evaluation: int


class Breach(NamedTuple):
    session_id: str
    started_at: int
    completed_at: int


class Outcome(NamedTuple):
    """`error` is set if the whole result failed, and `errors` has the scorers that did."""

    session_id: str
    completed_at: int
    error: str | None
    scores: Json
    errors: Json


def last_check(tx: Transaction, org: str) -> LastCheck:
    sql = "SELECT revision, checked_at, notes FROM alert_checks WHERE org = :org"
    for revision, checked_at, notes in tx.all(sql, org=org):
        return LastCheck(revision, checked_at, json.loads(notes))
    return LastCheck(0, 0, {})


def save_check(tx: Transaction, org: str, check: LastCheck) -> None:
    tx.run("DELETE FROM alert_checks WHERE org = :org", org=org)
    row = (org, check.revision, check.checked_at, dumps(check.notes))
    tx.insert("alert_checks", "org, revision, checked_at, notes", [row])


def active_agents(tx: Transaction, org: str, since: int) -> dict[tuple[str, str], int]:
    """Find the last start among the new results of each agent and environment."""
    sql = (
        "SELECT agent_id, environment, MAX(started_at) FROM evaluations"
        " WHERE org = :org AND completed_at >= :since GROUP BY agent_id || '', 1, 2"
    )
    return {(agent, env): last for agent, env, last in tx.all(sql, org=org, since=since)}


def arrivals(tx: Transaction, org: str, since: int) -> dict[Series, list[Arrival]]:
    """Within a series, the version that scored last comes last."""
    rows = tx.all(
        "SELECT e.agent_id || '', e.environment, s.key, COALESCE(e.version, ''),"
        " MIN(CASE WHEN e.started_at >= :day_ago THEN e.started_at END),"
        " MAX(CASE WHEN e.started_at < :day_ago THEN e.started_at END), MIN(s.value), MAX(s.value)"
        f" {_SCORED} GROUP BY 1, 2, 3, 4 ORDER BY MAX(e.completed_at)",
        org=org,
        since=since,
        day_ago=tx.now - DAY,
    )
    found: dict[Series, list[Arrival]] = {}
    for agent_id, environment, key, *rest in rows:
        found.setdefault(Series(org, agent_id, environment, key), []).append(Arrival(*rest))
    return found


def points(
    tx: Transaction, series: Series, version: str, since: int, until: int, last: int | None = None
) -> list[Point]:
    """Read sessions' latest scores in order of start: all in the period, or only the `last`."""
    searched, kept = (f"LIMIT {_MOST_SEARCHED}", f"LIMIT {last:d}") if last else ("", "")
    rows = tx.all(
        "SELECT started_at, value, id FROM (SELECT started_at, id, (SELECT value FROM scores"
        " WHERE evaluation = e.id AND key = :key AND COALESCE(e.version, '') = :version) AS value"
        f" FROM evaluations e WHERE {_OF_AGENT} AND started_at >= :since AND started_at < :until"
        f" ORDER BY started_at DESC, id DESC {searched}) newest WHERE value IS NOT NULL"
        f" ORDER BY started_at DESC, id DESC {kept}",
        **series._asdict(),
        version=version,
        since=since,
        until=until,
    )
    return list(map(Point._make, reversed(rows)))


def session_ids(tx: Transaction, scored: list[Point]) -> list[str]:
    sql = "SELECT session_id FROM evaluations WHERE id IN :ids ORDER BY started_at DESC"
    ids = [point.evaluation for point in scored]
    return [name for (name,) in tx.all(sql, ids=ids)] if ids else []


def breaches(
    tx: Transaction, series: Series, since: int, floor: float, is_ceiling: bool
) -> list[Breach]:
    """Find the sessions of the last day that have newly scored beyond the floor or ceiling."""
    beyond = ">" if is_ceiling else "<"
    rows = tx.all(
        f"SELECT e.session_id, e.started_at, e.completed_at {_SCORED} AND {_OF_SERIES}"
        f" AND s.value + 0 {beyond} :floor AND NOT EXISTS (SELECT 1 FROM evaluations earlier"
        " CROSS JOIN scores was WHERE earlier.session = e.session AND earlier.completed_at < :since"
        f" AND was.evaluation = earlier.id AND was.key = :key AND was.value + 0 {beyond} :floor)"
        " ORDER BY e.started_at",
        **series._asdict(),
        since=since,
        floor=floor,
        started_from=tx.now - DAY,
    )
    return list(map(Breach._make, rows))


def count_scored(tx: Transaction, series: Series, since: int, started_from: int, most: int) -> int:
    sql = f"SELECT COUNT(*) FROM (SELECT 1 {_SCORED} AND {_OF_SERIES} LIMIT {most:d}) few"
    return int(tx.all(sql, **series._asdict(), since=since, started_from=started_from)[0][0])


def outcomes(tx: Transaction, org: str, started_from: int, count: int) -> list[Outcome]:
    """Read the newest results of the last day, newest first."""
    rows = tx.all(
        "SELECT session_id, completed_at,"
        " CASE WHEN status <> 'done' THEN COALESCE(error, status) END, scores, errors"
        " FROM evaluations WHERE org = :org AND completed_at >= :since AND latest + 0 = 1"
        f" AND started_at >= :started_from ORDER BY completed_at DESC, id DESC LIMIT {count:d}",
        org=org,
        since=tx.now - DAY,
        started_from=started_from,
    )
    return [
        Outcome(name, at, error, json.loads(scores or "{}"), json.loads(errors or "{}"))
        for name, at, error, scores, errors in rows
    ]


def starts(
    tx: Transaction, org: str, agent_id: str, environment: str, since: int, slot: int
) -> dict[int, int]:
    """Count the evaluated sessions that started at each time // `slot`."""
    sql = (
        f"SELECT started_at / {slot:d}, COUNT(*) FROM evaluations"
        f" WHERE {_OF_AGENT} AND started_at >= :since GROUP BY 1"
    )
    return dict(tx.all(sql, org=org, agent_id=agent_id, environment=environment, since=since))


def last_heard(tx: Transaction, org: str, agent_id: str, environment: str, since: int) -> int:
    """Find the time of the agent's last event, evaluated or not. It is never before `since`."""
    sql = (
        "SELECT last_event_at FROM sessions WHERE org = :org AND last_event_at > :since"
        " AND agent_id = :agent_id AND environment = :environment"
        " ORDER BY last_event_at DESC LIMIT 1"
    )
    rows = tx.all(sql, org=org, agent_id=agent_id, environment=environment, since=since)
    return int(rows[0][0]) if rows else since
