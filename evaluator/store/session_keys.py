"""The keys of sessions, by the ids that users gave them."""

from collections.abc import Iterable

from ..db import Transaction, chunks


def keys_by_id(
    tx: Transaction, org: str, session_ids: Iterable[str], *, lock: bool = False
) -> dict[str, int]:
    """An id that no session has is left out. The lock keeps the others from being erased."""
    sql = "SELECT session_id, id FROM sessions WHERE org = :org AND session_id IN :ids"
    sql += " ORDER BY id {locked}" if lock else ""
    batches = chunks(sorted(set(session_ids)))
    return dict(row for ids in batches for row in tx.all(sql, org=org, ids=ids))
