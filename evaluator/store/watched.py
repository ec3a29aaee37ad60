"""How far the files of a watched folder have been read, so that a restart goes on from there."""

import json
from collections.abc import Iterable

from ..db import Transaction
from ..ingest.tail import Bookmark
from ..jsontext import dumps


def bookmarks(tx: Transaction, org: str) -> dict[str, Bookmark]:
    """Format 1 kept a bare stamp, which still says that an unchanged file has been read."""
    rows = tx.all("SELECT path, stamp FROM watched_files WHERE org = :org", org=org)
    return {path: Bookmark(*json.loads(it)) if it[0] == "[" else Bookmark(it) for path, it in rows}


def remember(tx: Transaction, org: str, read: dict[str, Bookmark], gone: Iterable[str]) -> None:
    sql = "DELETE FROM watched_files WHERE org = :org AND path = :path"
    tx.exclude(f"watched {org}")
    tx.run_each(sql, [{"org": org, "path": path} for path in (*read, *gone)])
    rows = [(org, path, dumps(bookmark)) for path, bookmark in read.items()]
    tx.insert("watched_files", "org, path, stamp", rows)
