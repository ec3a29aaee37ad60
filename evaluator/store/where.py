"""A filter as SQL, and the few ways in which every query uses one."""

import re
from collections.abc import Sequence
from typing import Any

from ..db import Row, Transaction
from ..times import HOUR
from .filters import Filter, FilterError, Page

# Under this many matches, it is faster to fetch them than to test each row in order of time.
_FEW = 1000


class Where:
    """Conditions, with users' values kept out of the SQL."""

    def __init__(self, table: str, org: str) -> None:
        self.table = table
        self.parameters: dict[str, Any] = {"org": org}
        self._conditions = [f"{table}.org = :org"]

    def __str__(self) -> str:
        return " AND ".join(self._conditions)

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

    def source(self, wanted: Filter) -> "Where":
        return self.any_of("agent_id", wanted.agent_ids).any_of("environment", wanted.environments)

    def window(self, column: str, wanted: Filter) -> "Where":
        if wanted.since is not None:
            self.add(f"{self.table}.{column} >= ?", wanted.since)
        if wanted.until is not None:
            self.add(f"{self.table}.{column} < ?", wanted.until)
        return self

    def hours(self, wanted: Filter) -> "Where":
        """Narrow a scan of an index on `hour` to the window."""
        if wanted.since is not None:
            self.add(f"{self.table}.hour >= ?", wanted.since // HOUR)
        if wanted.until is not None:
            self.add(f"{self.table}.hour <= ?", wanted.until // HOUR)
        return self

    def among(self, tx: Transaction, column: str, members: str, exists: str) -> "Where":
        """Keep rows whose `column` is in the query `members`; `exists` asks that of one row."""
        if tx.all(f"{members} LIMIT 1 OFFSET {_FEW}", **self.parameters):
            return self.add(any_row(exists))
        return self.start_from(column, tx.all(members, **self.parameters))

    def start_from(self, column: str, ids: list[Row]) -> "Where":
        """Read these few rows, and not the organization's index in order of time."""
        self._conditions[0] = f"{self.table}.org || '' = :org"
        return self.add(f"{self.table}.{column} IN ({id_list(ids)})")

    def sessions(self, tx: Transaction, column: str, wanted: Filter) -> "Where":
        if not wanted.session_ids:
            return self
        sql = "SELECT id FROM sessions WHERE org = :org AND session_id IN :names"
        return self.start_from(column, tx.all(sql, org=wanted.org, names=list(wanted.session_ids)))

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
    ) -> Page[Row]:
        """Rows of `select`, which runs from the columns to the table, by `time` and id."""
        time, key = f"{self.table}.{time}", f"{self.table}.id"
        after, direction = (">", "ASC") if ascending else ("<", "DESC")
        if cursor:
            if not re.fullmatch(r"-?\d{1,18}_\d{1,18}", cursor, re.ASCII):
                raise FilterError("cursor: expected the next_cursor of an earlier page")
            at, number = map(int, cursor.split("_"))
            self.add(f"{time} {after}= ? AND ({time} {after} ? OR {key} {after} ?)", at, at, number)
        order = f"ORDER BY {time} {direction}, {key} {direction} LIMIT {limit + 1:d}"
        rows = tx.all(f"SELECT {time}, {key}, {select} WHERE {self} {order}", **self.parameters)
        more = "{}_{}".format(*rows[limit - 1]) if len(rows) > limit else None
        return Page([row[2:] for row in rows[:limit]], more)


def id_list(rows: list[Row]) -> str:
    """Spelled out, since there may be more than a statement has parameters."""
    return ", ".join(f"{number:d}" for (number,) in rows) or "0"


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
