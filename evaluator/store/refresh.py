"""When to work out again what rests on a whole session, such as its figures.

Doing that for every batch would cost a long session the square of its length. So intake only
marks a session as stale, with a delay that grows with its size. Whoever is about to read calls
`catch_up`, which does not wait for the delay.
"""

from collections.abc import Iterable

from ..db import Database, Transaction
from ..times import LATEST, SECOND
from .distinct import distinct

_QUEUES, _WAITS = ("traces", "stale_sessions"), "due_at IS NOT NULL"
_BYTES_PER_SECOND_OF_DELAY = 500_000
_NO_DELAY_UNDER_BYTES = 50_000


def take_turn(tx: Transaction, org: str) -> None:
    """One transaction at a time adds to an organization's sessions."""
    tx.exclude(f"intake {org}")


def mark(tx: Transaction, org: str, sizes: Iterable[tuple[str, int]]) -> None:
    """Mark sessions as stale, given each one's id and size."""
    rows = [
        {"org": org, "name": name, "size": size, "due": tx.now + _delay(size)}
        for name, size in sizes
    ]
    if rows:
        tx.run_each(
            "INSERT INTO stale_sessions (org, session_id, size, due_at)"
            " VALUES (:org, :name, :size, :due) ON CONFLICT (org, session_id) DO NOTHING",
            rows,
        )


def catch_up(db: Database, org: str | None = None, *, only_due: bool = False) -> int:
    """Refresh what is stale, in one organization or in all. Returns how many events that added."""
    with db.read() as tx:
        due = tx.now if only_due else LATEST
        orgs = [org] if org else _orgs(tx)
        behind = [name for name in orgs if _is_behind(tx, name, due)]
    added = 0
    while behind:
        from .rebuilding import step  # It loads every reader, which most commands never need.

        with db.write() as tx:
            take_turn(tx, behind[0])
            added += step(tx, behind[0], due, {})
            if not _is_behind(tx, behind[0], due):
                del behind[0]
    return added


def _delay(size: int) -> int:
    return 0 if size < _NO_DELAY_UNDER_BYTES else size * SECOND // _BYTES_PER_SECOND_OF_DELAY


def _orgs(tx: Transaction) -> list[str]:
    return sorted({org for table in _QUEUES for org in distinct(tx, table, "org", _WAITS)})


def _is_behind(tx: Transaction, org: str, due: int) -> bool:
    sql = "SELECT 1 FROM {} WHERE org = :org AND due_at <= :due LIMIT 1"
    return any(tx.all(sql.format(table), org=org, due=due) for table in _QUEUES)
