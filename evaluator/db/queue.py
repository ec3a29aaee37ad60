"""A leased queue with a fence, over any table that has `COLUMNS`.

- `due_at` is schedule, backoff and lease expiry in one, so nothing has to reap dead workers.
- Each claim raises `fence`, and only the holder of the current fence may change the row. A worker
  that stalls past its lease finds that it holds nothing.
- `leased` outlives a dead worker, so the next claim knows of the death and can count it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from .transaction import Row, Transaction

COLUMNS = """
    id {never_reused},
    due_at BIGINT NOT NULL,
    fence BIGINT NOT NULL DEFAULT 0,
    leased BIGINT NOT NULL DEFAULT 0"""


class Lease(NamedTuple):
    id: int
    fence: int
    abandoned: bool
    """It is true if the last holder never came back."""


class Queue:
    def __init__(self, table: str, columns: str) -> None:
        self._table = table
        self._columns = columns

    def claim(
        self,
        tx: Transaction,
        count: int,
        lease: int,
        where: str = "1 = 1",
        order: str = "due_at",
        **parameters: Any,
    ) -> list[tuple[Lease, Row]]:
        """Lease up to `count` due rows for `lease` microseconds."""
        rows = tx.all(
            f"SELECT id, fence, leased, {self._columns} FROM {self._table} WHERE due_at <= :now"
            f" AND {where} ORDER BY {order} LIMIT {count:d} {{skip_locked}}",
            now=tx.now,
            **parameters,
        )
        claimed = [
            (Lease(number, fence + 1, bool(leased)), tuple(rest))
            for number, fence, leased, *rest in rows
        ]
        if claimed:
            tx.run(
                f"UPDATE {self._table} SET due_at = :until, fence = fence + 1, leased = 1"
                " WHERE id IN :ids",
                until=tx.now + lease,
                ids=[taken.id for taken, _ in claimed],
            )
        return claimed

    def held(self, tx: Transaction, leases: Iterable[Lease]) -> set[Lease]:
        """The leases that still stand. They then stand until the transaction ends."""
        wanted = list(leases)
        sql = f"SELECT id, fence FROM {self._table} WHERE id IN :ids ORDER BY id {{locked}}"
        current = set(tx.all(sql, ids=[lease.id for lease in wanted])) if wanted else set()
        return {lease for lease in wanted if (lease.id, lease.fence) in current}

    def update(self, tx: Transaction, lease: Lease, **changes: Any) -> None:
        """Change the row if the lease stands: `due_at` alone renews it, `leased=0` gives it up."""
        assignments = ", ".join(f"{column} = :{column}" for column in changes)
        sql = f"UPDATE {self._table} SET {assignments} WHERE id = :id AND fence = :fence"
        tx.run(sql, id=lease.id, fence=lease.fence, **changes)

    def remove(self, tx: Transaction, held: list[Lease]) -> None:
        """Finish rows that `held` has confirmed in this transaction."""
        if held:
            tx.run(f"DELETE FROM {self._table} WHERE id IN :ids", ids=[lease.id for lease in held])
