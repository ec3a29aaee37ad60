"""Reading a listing a page at a time.

A cursor is the place of a page's last row in the listing's order, so that rows which arrive
meanwhile shift nothing, and a late page costs no more than the first.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from ..db import Row, Transaction
from ..db.transaction import LIST_SIZE
from .filters import FilterError
from .where import Where

T = TypeVar("T")
# Given the keys of some sessions, a sieve returns those to keep.
Sieve = Callable[[list[int]], set[int]]

_CURSOR = re.compile(r"-?\d{1,18}(\.\d+)?(e[+-]\d+)?(_-?\d{1,18})+", re.ASCII)


@dataclass
class Page(Generic[T]):
    rows: list[T]
    next_cursor: str | None


class Order(NamedTuple):
    """Together the columns are unique. All are integers, except that the first may be a score."""

    columns: Sequence[str]
    ascending: bool = False

    @classmethod
    def by_time(cls, table: str, time: str, *, ascending: bool = False) -> "Order":
        return cls((f"{table}.{time}", f"{table}.id"), ascending)


def read_page(
    tx: Transaction,
    select: str,
    where: Where,
    order: Order,
    limit: int,
    cursor: str | None,
    sieve: Sieve | None = None,
) -> Page[Row]:
    """Rows of `select`, which runs from the columns to the tables.

    `sieve` is not asked again once the page is full, so the page after may be empty.
    """
    width, size = len(order.columns), limit
    last = _place(cursor, width) if cursor else None
    kept: list[Row] = []
    while True:
        rows = _rows_after(tx, select, where, order, last, size + 1)
        batch = rows[:size]
        passed = sieve(list({row[width] for row in batch})) if sieve else None
        kept += (row for row in batch if passed is None or row[width] in passed)
        if len(kept) >= limit or len(rows) <= size:
            more = len(kept) > limit or len(rows) > size
            cursor = "_".join(map(str, kept[limit - 1][:width])) if more else None
            return Page([row[width + 1 :] for row in kept[:limit]], cursor)
        last, size = batch[-1][:width], min(2 * size, LIST_SIZE)


def _place(cursor: str, width: int) -> Row:
    parts = cursor.split("_")
    if len(parts) != width or not _CURSOR.fullmatch(cursor):
        raise FilterError("cursor: expected the next_cursor of an earlier page")
    return tuple(int(it) if it.lstrip("-").isdigit() else float(it) for it in parts)


def _rows_after(
    tx: Transaction, select: str, where: Where, order: Order, last: Row | None, size: int
) -> list[Row]:
    """Each row has its place in the order, then its session's key, then what was selected."""
    after, direction = (">", "ASC") if order.ascending else ("<", "DESC")
    place, where = ", ".join(order.columns), where.copy()
    resume = ""
    if last:
        # Of two bounds on a column, SQLite seeks to the first, so this goes before the filter's.
        resume = f"({place}) {after} ({', '.join(map(where.bind, last))}) AND"
    return tx.all(
        f"SELECT {place}, {where.table}.{where.session}, {select} WHERE {resume} {where}"
        f" ORDER BY {', '.join(f'{it} {direction}' for it in order.columns)} LIMIT {size:d}",
        **where.parameters,
    )
