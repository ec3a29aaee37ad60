"""Parse, hash and INSERT, in batches with a full fsync. No checks, sessions or other indexes."""

import hashlib
import itertools
import json
import sqlite3
import sys

db = sqlite3.connect(sys.argv[2])
db.executescript("""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, session_id, ts, type, digest, payload,
        UNIQUE (session_id, ts, digest)
    );
""")


def row(line):
    event = json.loads(line)
    digest = hashlib.sha256(line).digest()[:16]
    return event["session_id"], event["timestamp"], event["type"], digest, line.decode()


with open(sys.argv[1], "rb") as lines:
    while batch := [row(line) for line in itertools.islice(lines, 4000)]:
        with db:
            db.executemany("INSERT OR IGNORE INTO events VALUES (NULL, ?, ?, ?, ?, ?)", batch)
