"""Storage format 1, as release 0.1.0 made it. Format 2 replaces `events` and `calls`.

`hour` is a time divided by an hour: with it in an index, a GROUP BY streams instead of sorting.
"""

from ...db.queue import COLUMNS

STEP = f"""
CREATE TABLE sessions (
    id {{serial}},
    org TEXT NOT NULL,
    session_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    environment TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT,
    last_event_at BIGINT NOT NULL,
    event_count BIGINT NOT NULL,
    size BIGINT NOT NULL,
    changed_at BIGINT,  -- When it last gained events that no job covers, else NULL.
    outline TEXT NOT NULL,
    UNIQUE (org, session_id)
);
CREATE INDEX sessions_by_time ON sessions (org, last_event_at, id, agent_id, environment);
CREATE INDEX sessions_settling ON sessions (org, changed_at)
    WHERE changed_at IS NOT NULL AND ended_at IS NOT NULL;
CREATE INDEX sessions_open ON sessions (org, last_event_at, changed_at)
    WHERE changed_at IS NOT NULL AND ended_at IS NULL;

-- Every agent and environment that a session's events name.
CREATE TABLE tags (
    org TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    session BIGINT NOT NULL,
    PRIMARY KEY (org, kind, name, session)
) {{clustered}};

CREATE TABLE events (
    id {{serial}},
    org TEXT NOT NULL,
    session BIGINT NOT NULL,
    seq BIGINT NOT NULL,  -- The order of arrival within the session, from 1.
    ts BIGINT NOT NULL,
    type TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    environment TEXT NOT NULL,
    is_error BIGINT NOT NULL,
    payload TEXT NOT NULL
);
CREATE INDEX events_by_session ON events (session, ts);
CREATE INDEX events_by_time ON events (org, ts);
CREATE INDEX events_in_error ON events (org, ts) WHERE is_error = 1;

-- The numbers of each model response and tool result.
CREATE TABLE calls (
    org TEXT NOT NULL,
    hour BIGINT NOT NULL,
    agent_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    session BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    ts BIGINT NOT NULL,
    environment TEXT NOT NULL,
    is_error BIGINT NOT NULL,
    duration_ms DOUBLE PRECISION,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cost_usd DOUBLE PRECISION,
    PRIMARY KEY (org, hour, agent_id, kind, name, session, seq)
) {{clustered}};

CREATE TABLE jobs ({COLUMNS},
    org TEXT NOT NULL,
    session BIGINT NOT NULL UNIQUE,
    -- The session as it stood when the job was made, so that every retry sends the same bytes.
    session_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    environment TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT,
    event_count BIGINT NOT NULL,
    size BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    failures BIGINT NOT NULL DEFAULT 0,
    poll_path TEXT,
    poll_deadline BIGINT,
    last_error TEXT
);
CREATE INDEX jobs_by_due ON jobs (due_at);

-- The attempts that did not end their job. The one that did is its row in `evaluations`.
CREATE TABLE attempts (
    session BIGINT NOT NULL,
    job BIGINT NOT NULL,
    fence BIGINT NOT NULL,
    org TEXT NOT NULL,
    at BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    detail TEXT,
    duration_ms BIGINT NOT NULL,
    PRIMARY KEY (session, job, fence)
) {{clustered}};

CREATE TABLE evaluations (
    id {{serial}},  -- Its job's id, so no job can have two.
    org TEXT NOT NULL,
    session BIGINT NOT NULL,
    latest BIGINT NOT NULL,
    hour BIGINT NOT NULL,
    started_at BIGINT NOT NULL,  -- The session's.
    uuid TEXT NOT NULL,
    session_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    environment TEXT NOT NULL,
    status TEXT NOT NULL,
    version TEXT,
    attempt_count BIGINT NOT NULL,
    duration_ms BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    completed_at BIGINT NOT NULL,
    error TEXT,
    summary TEXT,
    scores TEXT,
    reasoning TEXT
);
CREATE INDEX evaluations_by_session ON evaluations (session, latest, status);
CREATE INDEX evaluations_by_time
    ON evaluations (org, completed_at, id, latest, status, agent_id, environment);
CREATE INDEX evaluations_by_hour
    ON evaluations (org, hour, agent_id, environment, version, started_at)
    WHERE latest = 1;
CREATE INDEX evaluations_failed ON evaluations (org, status, completed_at) WHERE status <> 'done';

-- One row for each score, with its evaluation's filters, so that statistics read one index.
CREATE TABLE scores (
    evaluation BIGINT NOT NULL,
    key TEXT NOT NULL,
    value DOUBLE PRECISION NOT NULL,
    org TEXT NOT NULL,
    latest BIGINT NOT NULL,
    hour BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    completed_at BIGINT NOT NULL,
    agent_id TEXT NOT NULL,
    environment TEXT NOT NULL,
    PRIMARY KEY (evaluation, key)
) {{clustered}};
CREATE INDEX scores_by_value
    ON scores (org, key, value, latest, completed_at, started_at, agent_id, environment);
CREATE INDEX scores_by_hour
    ON scores (org, key, hour, agent_id, environment, latest, started_at, value);

CREATE TABLE dispatchers (
    name TEXT PRIMARY KEY,
    seen_at BIGINT NOT NULL,
    endpoint TEXT NOT NULL,
    orgs TEXT,
    hold TEXT
);

CREATE TABLE watched_files (
    org TEXT NOT NULL,
    path TEXT NOT NULL,
    stamp TEXT NOT NULL,
    PRIMARY KEY (org, path)
) {{clustered}};

CREATE TABLE api_keys (
    id {{never_reused}},
    org TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE,
    permissions TEXT NOT NULL,
    is_admin BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

CREATE TABLE sign_ins (
    digest TEXT PRIMARY KEY,
    org TEXT NOT NULL,
    api_key BIGINT NOT NULL,
    proof TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
"""
