"""The steps of a chart's time axis."""

from dataclasses import dataclass

from ...db import Transaction
from ...times import DAY, EARLIEST, HOUR, LATEST, MINUTE, format_time
from ..where import Where

_SIZES = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY)
_MOST = 45


@dataclass(frozen=True)
class Buckets:
    """`count` steps of `size` from `start`, in microseconds."""

    start: int
    size: int
    count: int

    @classmethod
    def over(cls, first: int, last: int) -> "Buckets":
        weeks = ((last - first) // (7 * DAY * _MOST) + 1) * 7 * DAY
        size = next((size for size in _SIZES if last - first < size * _MOST), weeks)
        start = first - first % size
        return cls(start, size, (last - start) // size + 1)

    def bounds(self, bucket: int) -> tuple[str, str]:
        """A step's first and last instant, within the years that can be written."""
        first = self.start + bucket * self.size
        return format_time(max(first, EARLIEST)), format_time(min(first + self.size - 1, LATEST))

    def slot(self, table: str, column: str) -> str:
        """SQL to group rows by. The stored hour is in an index's order, so needs no sort."""
        if self.size >= HOUR:
            return f"{table}.hour"
        return f"({table}.{column} - {self.start:d}) / {self.size:d}"

    def number(self, column: str) -> str:
        """SQL for the step that a time falls in."""
        return f"({column} - {self.start:d}) / {self.size:d}"

    def of_slot(self, slot: int) -> int:
        return self.of_time(slot * HOUR) if self.size >= HOUR else slot

    def of_time(self, at: int) -> int:
        return (at - self.start) // self.size


def extent(tx: Transaction, table: str, column: str, where: Where) -> list[int]:
    """The first and last time in a table that is indexed by hour; nothing if no row matches."""
    name = where.table
    return [
        tx.all(
            f"SELECT {pick}({column}) FROM {table} {name} WHERE {where} AND hour = :hour",
            hour=hour,
            **where.parameters,
        )[0][0]
        for pick, hour in zip(("MIN", "MAX"), where.ends(tx, table, "hour"), strict=False)
    ]
