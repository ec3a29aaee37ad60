"""How far the files of a watched folder have been read, so that a restart goes on from there."""

import json
import os
from collections.abc import Iterable

from ..db import Database, Transaction
from ..ingest.tail import Bookmark
from ..jsontext import dumps
from ..text import storable
from .session_keys import keys_by_id
from .tombstones import Tombstones


def bookmarks(tx: Transaction, org: str) -> dict[str, Bookmark]:
    rows = tx.all("SELECT path, stamp FROM watched_files WHERE org = :org", org=org)
    return {path: _bookmark(stamp) for path, stamp in rows}


def remember(tx: Transaction, org: str, read: dict[str, Bookmark], gone: Iterable[str]) -> None:
    sql = "DELETE FROM watched_files WHERE org = :org AND path = :path"
    tx.exclude(f"watched {org}")
    tx.run_each(sql, [{"org": org, "path": path} for path in (*read, *gone)])
    rows = [(org, path, dumps(bookmark)) for path, bookmark in read.items()]
    tx.insert("watched_files", "org, path, stamp", rows)


def chat_id(db: Database, org: str, path: str, content_id: str) -> str:
    """The id for a file's chat that names none. If the file is watched, it has one already."""
    with db.read() as tx:
        sql = "SELECT stamp FROM watched_files WHERE org = :org AND path = :path"
        rows = tx.all(sql, org=org, path=storable(os.path.abspath(path)))
    mark = _bookmark(rows[0][0]) if rows else Bookmark()
    return mark.chat if mark.chat and mark.is_still_at(path) else content_id


def is_known(db: Database, org: str, session_id: str) -> bool:
    """Whether the session is stored or was erased."""
    with db.read() as tx:
        ids = [session_id]
        return bool(keys_by_id(tx, org, ids) or Tombstones(tx, org).of_sessions(ids))


def _bookmark(stamp: str) -> Bookmark:
    """Format 1 kept a bare stamp, which still says that an unchanged file has been read."""
    return Bookmark(*json.loads(stamp)) if stamp[0] == "[" else Bookmark(stamp)
