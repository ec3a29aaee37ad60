"""A column's distinct values, found by leaping along an index instead of reading every row."""

from typing import Any

from ..db import Transaction


def distinct(
    tx: Transaction, table: str, column: str, where: str = "1 = 1", most: int = 0, **values: Any
) -> list[str]:
    """The values in order. With `most`, the search stops once it has that many."""
    first = f"SELECT MIN({column}) FROM {table} WHERE {where}"
    sql = (
        f"WITH RECURSIVE found (it) AS ({first} UNION ALL"
        f" SELECT ({first} AND {column} > found.it) FROM found WHERE found.it IS NOT NULL)"
        " SELECT it FROM found WHERE it IS NOT NULL"
    )
    return sorted(name for (name,) in tx.all(f"{sql} LIMIT {most:d}" if most else sql, **values))
