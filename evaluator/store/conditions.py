"""Each attribute of a filter as SQL, for each table that can apply it.

A table goes by its alias. `selection` refuses a filter that has no entry for its table.
"""

import re
from collections.abc import Callable

from ..db import Transaction
from .filter_values import LabelTest
from .filters import Filter, ScoreRange
from .where import Where

SESSIONS, EVALUATIONS, SCORES, EVENTS, JOBS = "s", "e", "c", "v", "j"
JOB_STATUS = "CASE WHEN j.poll_path IS NULL THEN 'pending' ELSE 'polling' END"
# `scores.latest` has this value where every later result of the session is an error or a timeout.
OLDER = 2

Condition = Callable[[Transaction, Where, Filter], object]

# Adding 0 keeps the index by start from being chosen.
_LATEST = "SELECT 1 FROM evaluations l WHERE l.session = s.id AND l.latest + 0 = 1"
# This is `error_groups.label`, spelled as its index is.
ERROR_LABEL = "(COALESCE(NULLIF(x.name, ''), '(unnamed)') || ': ' || x.error)"


def _of_sessions(tx: Transaction, where: Where, table: str, test: str) -> None:
    """Keep what belongs to the sessions that have a row in `table` that passes `test`."""
    members = f"SELECT x.session FROM {table} x WHERE x.org = :org AND {test}"
    one = where.exists(f"{members} AND x.session = {where.table}.{where.session}")
    where.among(tx, where.session, members, one)


def _sql(condition: str) -> Condition:
    return lambda tx, where, wanted: where.add(condition)


def _column(column: str, attribute: str) -> Condition:
    return lambda tx, where, wanted: where.any_of(column, getattr(wanted, attribute))


def _session_column(column: str, attribute: str) -> Condition:
    sql = f"(SELECT x.{column} FROM sessions x WHERE x.id = v.session) IN ?"
    return lambda tx, where, wanted: where.add(sql, list(getattr(wanted, attribute)))


def _tagged(kind: str, attribute: str) -> Condition:
    def apply(tx: Transaction, where: Where, wanted: Filter) -> None:
        names = where.bind(list(getattr(wanted, attribute)))
        _of_sessions(tx, where, "tags", f"x.kind = '{kind}' AND x.name IN {names}")

    return apply


def _own_time(column: str) -> Condition:
    return lambda tx, where, wanted: where.window(column, wanted.since, wanted.until)


def _named(tx: Transaction, where: Where, wanted: Filter) -> None:
    sql = "SELECT id FROM sessions WHERE org = :org AND session_id IN :names"
    rows = tx.all(sql, org=wanted.org, names=list(wanted.session_ids))
    where.start_from(where.session, (key for (key,) in rows))


def _id_part(tx: Transaction, where: Where, wanted: Filter) -> None:
    pattern = where.bind("%" + re.sub("[%_!]", r"!\g<0>", wanted.id_part) + "%")
    members = (
        "SELECT x.id FROM sessions x WHERE x.org = :org"
        f" AND LOWER(x.session_id) LIKE LOWER({pattern}) ESCAPE '!'"
    )
    one = where.exists(f"{members} AND x.id = {where.table}.{where.session}")
    where.among(tx, where.session, members, one)


def _found(tx: Transaction, where: Where, wanted: Filter) -> None:
    where.start_from(where.session, wanted.keys or ())


def _metadata(tx: Transaction, where: Where, wanted: Filter) -> None:
    for name, values in wanted.metadata.items():
        test = f"x.name = {where.bind(name)} AND x.value IN {where.bind(list(values))}"
        _of_sessions(tx, where, "metadata", test)


def _labels(tx: Transaction, where: Where, wanted: Filter) -> None:
    for name, tests in wanted.labels.items():
        either = " OR ".join(f"({_label_test(where, name, it)})" for it in tests)
        _of_sessions(tx, where, "labels", f"({either})")


def _label_test(where: Where, name: str, test: LabelTest) -> str:
    kind = None if test.is_pass_fail is None else int(test.is_pass_fail)
    tests = {"name =": name, "is_pass_fail =": kind, "value >=": test.low, "value <=": test.high}
    return " AND ".join(f"x.{sql} {where.bind(it)}" for sql, it in tests.items() if it is not None)


def _errors(tx: Transaction, where: Where, wanted: Filter) -> None:
    test = f"x.error IS NOT NULL AND {ERROR_LABEL} IN {where.bind(list(wanted.errors))}"
    members = f"SELECT x.session FROM calls x WHERE {test}"
    one = where.exists(f"{members} AND x.session = {where.table}.{where.session}")
    where.among(tx, where.session, members, one)


def _models(tx: Transaction, where: Where, wanted: Filter) -> None:
    calls = f"SELECT 1 FROM calls x WHERE x.session = {where.table}.{where.session}"
    where.add(where.exists(f"{calls} AND x.kind = 'model' AND x.name IN ?"), list(wanted.models))


def _started(tx: Transaction, where: Where, wanted: Filter) -> None:
    where.window("started_at", wanted.started_from, wanted.started_until)


def _session_started(tx: Transaction, where: Where, wanted: Filter) -> None:
    """These tables are read in the order of another time, so few sessions are fetched first."""
    span = wanted.started_from, wanted.started_until
    members = (
        f"SELECT x.id FROM sessions x WHERE x.org = :org AND {where.between('x.started_at', *span)}"
    )
    if where.table == EVALUATIONS:
        where.among(tx, "session", members, where.between("e.started_at", *span))
    else:
        where.among(tx, "session", members, where.exists(f"{members} AND x.id = v.session"))


def _scored(tx: Transaction, where: Where, wanted: Filter) -> None:
    where.window("completed_at", wanted.scored_from, wanted.scored_until)


def _status(tx: Transaction, where: Where, wanted: Filter) -> None:
    where.any_of("status", wanted.statuses)
    if "done" not in wanted.statuses:
        where.add("e.status <> 'done'")  # This is spelled as its partial index is.


def _job_status(tx: Transaction, where: Where, wanted: Filter) -> None:
    where.add(f"{JOB_STATUS} IN ?", list(wanted.statuses))


def _scores(tx: Transaction, where: Where, wanted: Filter) -> None:
    for bounds in wanted.scores:
        test = within(where, bounds)
        members = f"SELECT x.evaluation FROM scores x WHERE x.org = :org AND {test}"
        one = f"SELECT 1 FROM scores x WHERE x.evaluation = e.id AND {test}"
        where.among(tx, "id", members, where.exists(one))


def within(where: Where, bounds: ScoreRange, table: str = "x") -> str:
    tests = zip(("key =", "value >=", "value <="), bounds, strict=True)
    return " AND ".join(f"{table}.{test} {where.bind(it)}" for test, it in tests if it is not None)


def standing(table: str, wanted: Filter) -> str:
    """Whether a score is one by which its session is found."""
    return f"{table}.latest + 0 {'= 1' if wanted.current_scores else '> 0'}"


def _with_latest(tx: Transaction, where: Where, test: str) -> None:
    """Keep the sessions whose latest result passes a test that has an index."""
    members = (
        f"SELECT l.session FROM evaluations l WHERE l.org = :org AND l.latest + 0 = 1 AND {test}"
    )
    where.among(tx, "id", members, where.exists(f"{_LATEST} AND {test}"))


def _latest_scored(tx: Transaction, where: Where, wanted: Filter) -> None:
    _with_latest(
        tx, where, where.between("l.completed_at", wanted.scored_from, wanted.scored_until)
    )


def _latest_status(tx: Transaction, where: Where, wanted: Filter) -> None:
    test = f"l.status IN {where.bind(list(wanted.statuses))}"
    if "done" in wanted.statuses:
        where.add(where.exists(f"{_LATEST} AND {test}"))
    else:
        _with_latest(tx, where, f"l.status <> 'done' AND {test}")


def _latest_version(tx: Transaction, where: Where, wanted: Filter) -> None:
    where.add(where.exists(f"{_LATEST} AND l.version IN ?"), list(wanted.versions))


def _latest_incomplete(tx: Transaction, where: Where, wanted: Filter) -> None:
    _with_latest(tx, where, "l.errors IS NOT NULL")


def _latest_scores(tx: Transaction, where: Where, wanted: Filter) -> None:
    for bounds in wanted.scores:
        test = f"{within(where, bounds)} AND {standing('x', wanted)}"
        members = (
            "SELECT (SELECT l.session FROM evaluations l WHERE l.id = x.evaluation) FROM scores x"
            f" WHERE x.org = :org AND {test}"
        )
        scored = where.exists(f"SELECT 1 FROM scores x WHERE x.evaluation = l.id AND {test}")
        one = f"SELECT 1 FROM evaluations l WHERE l.session = s.id AND {scored}"
        where.among(tx, "id", members, where.exists(one))


def _on(tables: tuple[str, ...], condition: Condition) -> dict[str, Condition]:
    return dict.fromkeys(tables, condition)


def _header(column: str, attribute: str) -> dict[str, Condition]:
    """Ask about the session's root. Results and scores hold a copy of the column."""
    copies = _on((SESSIONS, *_RESULTS), _column(column, attribute))
    return {**copies, EVENTS: _session_column(column, attribute)}


def _own(column: str, attribute: str) -> dict[str, Condition]:
    """Ask about the listed row itself. A session matches if any of its events does."""
    rows = _on((*_RESULTS, EVENTS), _column(column, attribute))
    return {**rows, SESSIONS: _tagged(column, attribute)}


_RESULTS = (EVALUATIONS, SCORES)
_BY_SESSION = (SESSIONS, EVALUATIONS, EVENTS)
_STARTED = _on((SESSIONS, SCORES), _started) | _on((EVALUATIONS, EVENTS), _session_started)
_SCORED = {SESSIONS: _latest_scored, **_on(_RESULTS, _scored)}
_OWN_TIME = {
    SESSIONS: _own_time("last_event_at"),
    EVENTS: _own_time("ts"),
    **_on(_RESULTS, _own_time("completed_at")),
}

CONDITIONS: dict[str, dict[str, Condition]] = {
    "session_ids": _on((*_BY_SESSION, JOBS), _named),
    "id_part": _on(_BY_SESSION, _id_part),
    "started_from": _STARTED,
    "started_until": _STARTED,
    "root_agents": _header("agent_id", "root_agents"),
    "session_environments": _header("environment", "session_environments"),
    "metadata": _on(_BY_SESSION, _metadata),
    "errors": _on(_BY_SESSION, _errors),
    "models": _on(_BY_SESSION, _models),
    "labels": _on(_BY_SESSION, _labels),
    "keys": _on(_BY_SESSION, _found),
    "statuses": {SESSIONS: _latest_status, EVALUATIONS: _status, JOBS: _job_status},
    "versions": {SESSIONS: _latest_version, EVALUATIONS: _column("version", "versions")},
    "scores": {SESSIONS: _latest_scores, EVALUATIONS: _scores},
    "current_scores": _on((SESSIONS, *_RESULTS), _sql("1 = 1")),  # `standing` applies it.
    "incomplete": {SESSIONS: _latest_incomplete, EVALUATIONS: _sql("e.errors IS NOT NULL")},
    "scored_from": _SCORED,
    "scored_until": _SCORED,
    "latest": {
        SESSIONS: _sql("1 = 1"),
        EVALUATIONS: _sql("e.latest + 0 = 1"),
        SCORES: _sql("c.latest = 1"),
    },
    "agent_ids": _own("agent_id", "agent_ids"),
    "environments": _own("environment", "environments"),
    "since": _OWN_TIME,
    "until": _OWN_TIME,
    "event_types": {EVENTS: _column("type", "event_types")},
    "errored": {EVENTS: _sql("v.is_error = 1")},
}
