"""Storage format 2: packed payloads, spans, and figures that come from whole sessions."""

import json
import logging
import re
import time

from ...db import Row, Transaction, chunks
from ...jsontext import dumps
from ...trace.failure import error_of
from ..changes import MAX_CLOCK_LEAD
from ..packing import cut
from ..payloads import BLOCK_COLUMNS, Record, block_rows
from ..redaction_key import create_key

log = logging.getLogger(__name__)

_TABLES = """
ALTER TABLE sessions RENAME COLUMN outline TO summary;
ALTER TABLE sessions ADD COLUMN generation BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN generation BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN lane BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN resume_wait BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN quiet_since BIGINT NOT NULL DEFAULT 0;
DROP INDEX sessions_settling;
DROP INDEX sessions_open;
CREATE INDEX sessions_settling ON sessions (org, lane, changed_at, resume_wait)
    WHERE changed_at IS NOT NULL AND ended_at IS NOT NULL;
CREATE INDEX sessions_open ON sessions (org, quiet_since, changed_at)
    WHERE changed_at IS NOT NULL AND ended_at IS NULL;
ALTER TABLE jobs ADD COLUMN lane BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN alone BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN follow_up_until BIGINT;
DROP INDEX jobs_by_due;
CREATE INDEX jobs_in_turn ON jobs (org, lane, due_at);
CREATE INDEX jobs_alone ON jobs (due_at) WHERE alone = 1;
ALTER TABLE dispatchers ADD COLUMN failure TEXT;
ALTER TABLE dispatchers ADD COLUMN answered_at BIGINT;
CREATE INDEX sessions_by_start ON sessions (org, started_at, id, agent_id, environment, ended_at);

DROP INDEX events_by_time;
DROP INDEX events_in_error;
ALTER TABLE events RENAME TO unpacked_events;
CREATE TABLE events (
    session BIGINT NOT NULL,
    ts BIGINT NOT NULL,
    id BIGINT NOT NULL,  -- It counts up within the organization.
    org TEXT NOT NULL,
    type TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    environment TEXT NOT NULL,
    is_error BIGINT NOT NULL,
    digest BIGINT,  -- Where it is NULL, it can be worked out from the payload.
    from_spans BIGINT NOT NULL,
    PRIMARY KEY (session, ts, id)
) {clustered};
CREATE INDEX events_by_time ON events (org, ts, id);
CREATE INDEX events_in_error ON events (org, ts, id) WHERE is_error = 1;
CREATE INDEX events_by_digest ON events (session, digest) WHERE digest IS NOT NULL;
CREATE TABLE event_ids (org TEXT PRIMARY KEY, last_id BIGINT NOT NULL);
INSERT INTO event_ids SELECT org, MAX(id) FROM unpacked_events GROUP BY org;

CREATE TABLE payloads (
    session BIGINT NOT NULL,
    generation BIGINT NOT NULL,
    first_id BIGINT NOT NULL,
    last_id BIGINT NOT NULL,
    data {bytes} NOT NULL,
    PRIMARY KEY (session, generation, first_id)
);

CREATE TABLE traces (
    id {serial},
    org TEXT NOT NULL,
    trace_id TEXT NOT NULL,
    session_id TEXT,
    span_count BIGINT NOT NULL,
    arrived_at BIGINT NOT NULL,
    due_at BIGINT,  -- When to read its new spans, or NULL if it has none.
    UNIQUE (org, trace_id)
);
CREATE INDEX traces_by_session ON traces (org, session_id, arrived_at);
CREATE INDEX traces_by_due ON traces (org, due_at) WHERE due_at IS NOT NULL;
CREATE TABLE spans (
    trace BIGINT NOT NULL,
    position BIGINT NOT NULL,
    data {bytes} NOT NULL,
    PRIMARY KEY (trace, position)
);

CREATE TABLE stale_sessions (
    org TEXT NOT NULL,
    session_id TEXT NOT NULL,
    size BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    PRIMARY KEY (org, session_id)
) {clustered};
CREATE INDEX stale_sessions_by_due ON stale_sessions (org, due_at);
INSERT INTO stale_sessions SELECT org, session_id, size, id FROM sessions;

DROP TABLE calls;
CREATE TABLE calls (
    session BIGINT NOT NULL,
    number BIGINT NOT NULL,
    kind TEXT NOT NULL,  -- "model" or "tool".
    name TEXT NOT NULL,
    outcome TEXT NOT NULL,  -- "ok", "failed", "unanswered", "paused" or "cancelled".
    error TEXT,  -- The group of its message, if it failed or was never answered.
    duration_ms DOUBLE PRECISION,
    cost_usd DOUBLE PRECISION,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cache_read_tokens BIGINT,
    cache_write_tokens BIGINT,
    PRIMARY KEY (session, number)
) {clustered};
CREATE INDEX calls_by_error
    ON calls ((COALESCE(NULLIF(name, ''), '(unnamed)') || ': ' || error), session)
    WHERE error IS NOT NULL;

CREATE TABLE metadata (
    org TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    session BIGINT NOT NULL,
    PRIMARY KEY (org, name, value, session)
) {clustered};
CREATE INDEX metadata_by_session ON metadata (session, name);
-- The start of what each session was asked.
CREATE TABLE goals (session BIGINT PRIMARY KEY, goal TEXT NOT NULL) {clustered};

-- A score's `latest` is 2 if every later result of its session is an error or a timeout.
UPDATE scores SET latest = 2 WHERE evaluation IN (
    SELECT MAX(d.id) FROM evaluations l JOIN evaluations d ON d.session = l.session
    WHERE l.latest = 1 AND l.status <> 'done' AND d.status = 'done' GROUP BY l.session
);

ALTER TABLE evaluations ADD COLUMN errors TEXT;
DROP INDEX evaluations_by_time;
CREATE INDEX evaluations_by_time ON evaluations
    (org, completed_at, id, latest, status, agent_id, environment, started_at, session);
-- Charts read a range of start times from this index alone. No query uses `hour`.
DROP INDEX evaluations_by_hour;
DROP INDEX scores_by_hour;
CREATE INDEX evaluations_by_start ON evaluations
    (org, started_at, id, session, agent_id, environment, version, status, latest) WHERE latest = 1;
-- Of two indexes that look equally good, SQLite takes the one that was made last.
CREATE INDEX evaluations_incomplete
    ON evaluations (org, completed_at, id, latest, status, agent_id, environment, session)
    WHERE errors IS NOT NULL;
DROP INDEX evaluations_failed;
CREATE INDEX evaluations_failed ON evaluations (org, status, completed_at, id, latest, session)
    WHERE status <> 'done';
-- One row for each key of `errors`.
CREATE TABLE failures (
    evaluation BIGINT NOT NULL,
    key TEXT NOT NULL,
    org TEXT NOT NULL,
    PRIMARY KEY (evaluation, key)
) {clustered};
CREATE INDEX failures_by_key ON failures (org, key);

CREATE TABLE alerts (
    id {never_reused},
    org TEXT NOT NULL,
    kind TEXT NOT NULL,
    agent_id TEXT,
    environment TEXT,
    key TEXT,
    opened_at BIGINT NOT NULL,
    resolved_at BIGINT,
    began_at BIGINT NOT NULL,
    text TEXT NOT NULL,
    causes TEXT NOT NULL,
    sessions TEXT NOT NULL
);
CREATE INDEX alerts_in_order ON alerts (org, id);
CREATE INDEX alerts_open ON alerts (org, id, kind) WHERE resolved_at IS NULL;
-- The sessions that an alert or its causes name, so that an erasure finds the alert.
CREATE TABLE alert_examples (
    alert BIGINT NOT NULL,
    org TEXT NOT NULL,
    session_id TEXT NOT NULL,
    PRIMARY KEY (alert, session_id)
) {clustered};
CREATE INDEX alert_examples_by_session ON alert_examples (org, session_id);
CREATE TABLE webhooks (
    id {never_reused},
    due_at BIGINT NOT NULL,
    fence BIGINT NOT NULL DEFAULT 0,
    leased BIGINT NOT NULL DEFAULT 0,
    queued_at BIGINT NOT NULL,
    org TEXT NOT NULL,
    alert BIGINT NOT NULL,
    event TEXT NOT NULL  -- "opened" or "resolved".
);
CREATE INDEX webhooks_by_alert ON webhooks (alert, id);
-- When a process with EVALUATOR_ALERT_URL last ran for an organization, or for all as "*".
CREATE TABLE webhook_senders (org TEXT PRIMARY KEY, seen_at BIGINT NOT NULL);

-- Only the queries for alerts say `latest > 0`, so this index changes no other plan in SQLite.
CREATE INDEX evaluations_by_agent
    ON evaluations (org, agent_id, environment, started_at, id, version, latest) WHERE latest > 0;
CREATE TABLE alert_checks (
    org TEXT PRIMARY KEY,
    revision BIGINT NOT NULL,
    checked_at BIGINT NOT NULL,
    notes TEXT NOT NULL
);

CREATE TABLE labels (
    id {serial},
    org TEXT NOT NULL,
    session BIGINT NOT NULL,
    name TEXT NOT NULL,
    author TEXT NOT NULL,
    value DOUBLE PRECISION NOT NULL,
    is_pass_fail BIGINT NOT NULL,  -- If so, the value is 1 or 0.
    note TEXT,
    given_at BIGINT NOT NULL,
    drawn_from TEXT,  -- For a random label, the populations that its session was drawn from.
    UNIQUE (session, name, author)
);
CREATE INDEX labels_by_name ON labels (org, name, session);
CREATE INDEX labels_by_time ON labels (org, given_at, id);

-- Each time that Review put a session before someone.
CREATE TABLE turns (
    id {never_reused},
    session BIGINT NOT NULL,
    name TEXT NOT NULL,  -- This is the name of the label.
    reviewer TEXT NOT NULL,
    review TEXT NOT NULL,
    population TEXT,  -- In a random sample, the sessions that this one was drawn from.
    claimed_until BIGINT NOT NULL,
    answer TEXT,  -- "pass", "fail" or "skip".
    answered_at BIGINT
);
CREATE INDEX turns_by_session ON turns (session, name);
CREATE INDEX turns_by_review ON turns (review, id);

-- What a report read of the sessions that started in one period, as of its day's revision.
CREATE TABLE sums (
    org TEXT NOT NULL,
    day BIGINT NOT NULL,
    report TEXT NOT NULL,
    period BIGINT NOT NULL,
    start BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    figures TEXT NOT NULL,
    data {bytes} NOT NULL,
    PRIMARY KEY (org, day, report, period, start)
);
CREATE TABLE day_changes (
    id {serial},
    org TEXT NOT NULL,
    day BIGINT NOT NULL,
    changes BIGINT NOT NULL
);
CREATE INDEX day_changes_by_day ON day_changes (org, day, changes);

CREATE TABLE tombstone_salts (org TEXT PRIMARY KEY, salt {bytes} NOT NULL);
CREATE TABLE tombstones (
    digest {bytes} PRIMARY KEY,
    last_event_at BIGINT NOT NULL,
    event_count BIGINT NOT NULL,
    parent {bytes}  -- For a trace, the digest of its session.
) {clustered};
CREATE TABLE erasures (
    id TEXT PRIMARY KEY,
    org TEXT NOT NULL,
    erased_at BIGINT NOT NULL,
    erased_by TEXT NOT NULL,
    kind TEXT NOT NULL,
    session_count BIGINT NOT NULL,
    is_wiped BIGINT NOT NULL
);
"""
_EVENT_COLUMNS = "session, ts, id, org, type, agent_id, environment, is_error, from_spans"
_SESSIONS_AT_ONCE = 500
_EVENTS_AT_ONCE = 200
_REPORT_SECS = 5


def _pack_events(tx: Transaction) -> None:
    ((total,),) = tx.all("SELECT COUNT(*) FROM sessions")
    done, after, reported = 0, 0, time.monotonic()
    sql = (
        f"SELECT id, summary FROM sessions WHERE id > :after ORDER BY id LIMIT {_SESSIONS_AT_ONCE}"
    )
    while sessions := tx.all(sql, after=after):
        summaries = []
        for after, summary in sessions:
            _pack_session(tx, after)
            kept = {name: it for name, it in json.loads(summary).items() if name != "waiting"}
            summaries.append({"key": after, "summary": dumps(kept)})
        tx.run_each("UPDATE sessions SET summary = :summary WHERE id = :key", summaries)
        done += len(sessions)
        if time.monotonic() > reported + _REPORT_SECS:
            log.warning("upgrading the database: %s of %s sessions", f"{done:,}", f"{total:,}")
            reported = time.monotonic()


def _mend_times(tx: Transaction) -> None:
    """Format 1 believed any date, and counted quiet time from a session's last event."""
    tx.run(
        "UPDATE sessions SET last_event_at = COALESCE((SELECT MAX(ts) FROM events"
        " WHERE session = sessions.id AND ts <= :latest), :now) WHERE last_event_at > :latest",
        now=tx.now,
        latest=tx.now + MAX_CLOCK_LEAD,
    )
    tx.run("UPDATE sessions SET quiet_since = last_event_at WHERE changed_at IS NOT NULL")


def _pack_session(tx: Transaction, key: int) -> None:
    ids = [n for (n,) in tx.all("SELECT id FROM unpacked_events WHERE session = :key", key=key)]
    sql = (
        "SELECT ts, id, org, type, agent_id, environment, is_error, payload FROM unpacked_events"
        " WHERE id IN :ids ORDER BY id"
    )
    for chunk in chunks(sorted(ids), _EVENTS_AT_ONCE):
        events: list[Row] = []
        records = []
        for ts, number, org, kind, agent_id, environment, failed, text in tx.all(sql, ids=chunk):
            if kind == "tool_result":
                failed = int(error_of(kind, json.loads(text)) is not None)
            events.append((key, ts, number, org, kind, agent_id, environment, failed, 0))
            records.append(Record(ts, number, kind, cut(text)))
        tx.insert("events", _EVENT_COLUMNS, events)
        tx.insert("payloads", BLOCK_COLUMNS, block_rows(key, 0, records))


def _find_failures(tx: Transaction) -> None:
    """Format 1 has them only in a Scorecard's summary: "Failed: key (cause); key (cause)."."""
    failure = re.compile(r"(.+?) \((.*?)(?:\); (?=[^();]+ \()|\)\.\Z|\Z)", re.DOTALL)
    sql = (
        "SELECT id, org, summary FROM evaluations WHERE id > :after"
        " AND summary LIKE '% of % scorer% gave a score. Failed: % (%' ORDER BY id LIMIT 500"
    )
    after = 0
    while rows := tx.all(sql, after=after):
        for after, org, summary in rows:
            if errors := dict(failure.findall(summary.partition(" Failed: ")[2])):
                update = "UPDATE evaluations SET errors = :errors WHERE id = :id"
                tx.run(update, errors=dumps(errors), id=after)
                tx.insert("failures", "evaluation, key, org", [(after, key, org) for key in errors])


def _allow_labels(tx: Transaction) -> None:
    """A key that had every permission gains the new one."""
    every = "evaluations:read,evaluations:trigger,events:add,events:read"
    sql = "UPDATE api_keys SET permissions = :new WHERE permissions = :old"
    tx.run(sql, old=every, new=f"{every},labels:add")


STEP = (
    _TABLES,
    _allow_labels,
    create_key,
    _find_failures,
    _pack_events,
    _mend_times,
    "DROP TABLE unpacked_events",
)
