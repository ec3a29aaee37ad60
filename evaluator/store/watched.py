"""Which files of a watched folder have been read, so that a restart reads none again."""

from collections.abc import Iterable

from ..db import Transaction


def stamps(tx: Transaction, org: str) -> dict[str, str]:
    return dict(tx.all("SELECT path, stamp FROM watched_files WHERE org = :org", org=org))


def remember(tx: Transaction, org: str, read: dict[str, str], gone: Iterable[str]) -> None:
    sql = "DELETE FROM watched_files WHERE org = :org AND path = :path"
    tx.exclude(f"watched {org}")
    tx.run_each(sql, [{"org": org, "path": path} for path in (*read, *gone)])
    tx.insert("watched_files", "org, path, stamp", [(org, *pair) for pair in read.items()])
