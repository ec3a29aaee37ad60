"""Building the WHERE clause of a query, and choosing between fetching rows and testing each."""

from collections.abc import Iterable, Sequence
from copy import copy
from enum import Enum
from typing import Any

from ..db import Transaction

# Under this many matches, it is faster to fetch them than to test each row in order of time.
_FEW = 1000


class Reach(Enum):
    """How far a query reads. The further, the more matches it pays to fetch by their ids."""

    PAGE = "it stops at a full page"
    COUNT = "it stops at a bound on a count"
    ALL = "it reads every match"


class Where:
    """Conditions on the table with the alias `table`. Users' values stay out of the SQL."""

    def __init__(self, table: str, org: str, reach: Reach = Reach.PAGE) -> None:
        self.table = table
        self.has_lookups = False  # Whether each match costs a lookup in another table.
        self._reach = reach
        self._few = _FEW if reach is Reach.PAGE else 10 * _FEW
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
        if self._are_many(tx, members):
            return self.add(test)
        return self.start_from(column, (it for (it,) in tx.all(members, **self.parameters)))

    def exists(self, query: str) -> str:
        """Test each row by a subquery. Where every match is read, PostgreSQL may join instead."""
        self.has_lookups = True
        return f"EXISTS ({query})" if self._reach is Reach.ALL else any_row(query)

    def _are_many(self, tx: Transaction, members: str) -> bool:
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
        """Find an indexed column's least and greatest value. With no match, the list is empty."""
        value = f"{self.table}.{column}"
        sql = f"SELECT {value} FROM {table} {self.table} WHERE {self} ORDER BY {value}"
        found = (tx.all(f"{sql} {way} LIMIT 1", **self.parameters) for way in ("ASC", "DESC"))
        return [row[0] for rows in found for row in rows]


def any_row(query: str) -> str:
    """EXISTS, in a form that PostgreSQL will not turn into a join over every match."""
    return f"({query} LIMIT 1) IS NOT NULL"
