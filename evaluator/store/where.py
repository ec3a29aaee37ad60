"""The conditions of a query, and the few ways in which every query uses them."""

import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any

from ..db import Row, Transaction
from ..db.transaction import LIST_SIZE
from .filters import FilterError, Page

# Under this many matches, it is faster to fetch them than to test each row in order of time.
_FEW = 1000
# A count or a sort cannot stop at the first page, so fetching pays for this many times more.
_THOROUGH = 10

Sieve = Callable[[list[int]], set[int]]


class Where:
    """Conditions, with users' values kept out of the SQL."""

    def __init__(self, table: str, org: str, *, thorough: bool = False) -> None:
        self.table = table
        self.has_lookups = False  # Whether each match costs a lookup in another table.
        self._is_thorough = thorough
        self._few = _FEW * (_THOROUGH if thorough else 1)
        self.session = "id" if table == "s" else "session"
        self.parameters: dict[str, Any] = {"org": org}
        self._conditions = [f"{table}.org = :org"]

    def __str__(self) -> str:
        return " AND ".join(self._conditions)

    def copy(self) -> "Where":
        other = copy(self)
        other.parameters, other._conditions = dict(self.parameters), list(self._conditions)
        return other

    def bind(self, value: Any) -> str:
        name = f"p{len(self.parameters)}p"
        self.parameters[name] = value
        return f":{name}"

    def add(self, condition: str, *values: Any) -> "Where":
        """Each `?` in `condition` takes the next value."""
        for value in values:
            condition = condition.replace("?", self.bind(value), 1)
        self._conditions.append(condition)
        return self

    def any_of(self, column: str, names: Sequence[Any]) -> "Where":
        return self.add(f"{self.table}.{column} IN ?", list(names)) if names else self

    def window(self, column: str, since: int | None, until: int | None) -> "Where":
        return self.add(self.between(f"{self.table}.{column}", since, until))

    def between(self, value: str, since: int | None, until: int | None) -> str:
        tests = ((">=", since), ("<", until))
        bounds = [f"{value} {test} {self.bind(at)}" for test, at in tests if at is not None]
        return " AND ".join(bounds) or "1 = 1"

    def among(self, tx: Transaction, column: str, members: str, test: str) -> "Where":
        """Keep rows whose `column` is in the query `members`; `test` asks that of one row."""
        if self.are_many(tx, members):
            return self.add(test)
        return self.start_from(column, (it for (it,) in tx.all(members, **self.parameters)))

    def exists(self, query: str) -> str:
        """A test of each row. A query that reads every match lets PostgreSQL make it a join."""
        self.has_lookups = True
        return f"EXISTS ({query})" if self._is_thorough else any_row(query)

    def are_many(self, tx: Transaction, members: str) -> bool:
        sql = f"SELECT 1 FROM ({members} LIMIT 1 OFFSET {self._few}) more"
        return bool(tx.all(sql, **self.parameters))

    def few(self, tx: Transaction, members: str) -> list[int] | None:
        """The ids that a query selects, or None if they are many."""
        rows = tx.all(f"{members} LIMIT {self._few + 1}", **self.parameters)
        return None if len(rows) > self._few else [it for (it,) in rows]

    def start_from(self, column: str, ids: Iterable[int]) -> "Where":
        """Read these rows, and not the organization's index in order of time."""
        self._conditions[0] = f"{self.table}.org || '' = :org"
        # They are spelled out, since there may be more than a statement has parameters.
        listed = ", ".join(f"{number:d}" for number in ids) or "0"
        return self.add(f"{self.table}.{column} IN ({listed})")

    def ends(self, tx: Transaction, table: str, column: str) -> list[Any]:
        """An indexed column's least and greatest value; nothing if no row matches."""
        value = f"{self.table}.{column}"
        sql = f"SELECT {value} FROM {table} {self.table} WHERE {self} ORDER BY {value}"
        found = (tx.all(f"{sql} {way} LIMIT 1", **self.parameters) for way in ("ASC", "DESC"))
        return [row[0] for rows in found for row in rows]

    def page(
        self,
        tx: Transaction,
        select: str,
        time: str,
        limit: int,
        cursor: str | None,
        *,
        ascending: bool = False,
        sieve: Sieve | None = None,
    ) -> Page[Row]:
        """Rows of `select`, which runs from the columns to the table, by `time` and id."""
        if cursor and not re.fullmatch(r"-?\d{1,18}_\d{1,18}", cursor, re.ASCII):
            raise FilterError("cursor: expected the next_cursor of an earlier page")
        last = tuple(map(int, cursor.split("_"))) if cursor else None
        time, key = f"{self.table}.{time}", f"{self.table}.id"
        after, direction = (">", "ASC") if ascending else ("<", "DESC")
        select = f"SELECT {time}, {key}, {self.table}.{self.session}, {select}"

        def fetch(last: Row | None, size: int) -> list[Row]:
            where = self.copy()
            if last:
                later = f"{time} {after}= ? AND ({time} {after} ? OR {key} {after} ?)"
                where.add(later, last[0], *last)
            order = f"ORDER BY {time} {direction}, {key} {direction} LIMIT {size:d}"
            return tx.all(f"{select} WHERE {where} {order}", **where.parameters)

        found = read_page(fetch, 2, limit, last, sieve)
        return Page([row[1:] for row in found.rows], found.next_cursor)


def read_page(
    fetch: Callable[[Row | None, int], list[Row]],
    width: int,
    limit: int,
    last: Row | None,
    sieve: Sieve | None,
) -> Page[Row]:
    """`fetch` gives the rows after a place. Each has its place, `width` wide, then its session.

    `sieve` picks the sessions to keep from a batch. It is not asked again once the page is full,
    so the page after may be empty.
    """
    kept: list[Row] = []
    size = limit
    while True:
        rows = fetch(last, size + 1)
        batch = rows[:size]
        passed = sieve(list({row[width] for row in batch})) if sieve else None
        kept += (row for row in batch if passed is None or row[width] in passed)
        if len(kept) >= limit or len(rows) <= size:
            more = len(kept) > limit or len(rows) > size
            cursor = "_".join(map(str, kept[limit - 1][:width])) if more else None
            return Page([row[width:] for row in kept[:limit]], cursor)
        last, size = batch[-1][:width], min(2 * size, LIST_SIZE)


def any_row(query: str) -> str:
    """EXISTS, in a form that PostgreSQL will not turn into a join over every match."""
    return f"({query} LIMIT 1) IS NOT NULL"


def distinct(
    tx: Transaction, table: str, column: str, where: str = "1 = 1", **values: Any
) -> list[str]:
    """A column's values, sorted, by leaping along its index instead of reading every row."""
    first = f"SELECT MIN({column}) FROM {table} WHERE {where}"
    sql = (
        f"WITH RECURSIVE found (it) AS ({first} UNION ALL"
        f" SELECT ({first} AND {column} > found.it) FROM found WHERE found.it IS NOT NULL)"
        " SELECT it FROM found WHERE it IS NOT NULL"
    )
    return sorted(name for (name,) in tx.all(sql, **values))
