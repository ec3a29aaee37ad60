"""The steps of time in a chart or a timeline. They are in UTC, and weeks start on Monday."""

from dataclasses import dataclass

from ...db import Transaction
from ...times import DAY, EARLIEST, HOUR, LATEST, MINUTE, format_time
from ..filters import Filter
from ..where import Where

WEEK = 7 * DAY
_A_MONDAY = 4 * DAY
_SIZES = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, WEEK)
_MOST = 45


@dataclass(frozen=True)
class Buckets:
    """`count` steps of `size` from `start`, in microseconds."""

    start: int
    size: int
    count: int

    @classmethod
    def over(cls, first: int, last: int) -> "Buckets":
        """As many as suit a chart."""
        weeks = ((last - first) // (WEEK * _MOST) + 1) * WEEK
        size = next((size for size in _SIZES if last - first < size * _MOST), weeks)
        return cls.of_size(size, first, last)

    @classmethod
    def of_size(cls, size: int, first: int, last: int) -> "Buckets":
        start = first - (first - _A_MONDAY) % min(size, WEEK)
        return cls(start, size, (last - start) // size + 1)

    def span(self, bucket: int) -> tuple[int, int]:
        """A step's first and last instant, within the years that can be written."""
        first = self.start + bucket * self.size
        return max(first, EARLIEST), min(first + self.size - 1, LATEST)

    def bounds(self, bucket: int, wanted: Filter | None = None) -> tuple[str, str]:
        """The same as text, cut to the times at which `wanted` lets a session start."""
        first, last = self.span(bucket)
        if wanted and wanted.started_from is not None:
            first = max(first, wanted.started_from)
        if wanted and wanted.started_until is not None:
            last = min(last, wanted.started_until - 1)
        return format_time(first), format_time(last)

    def slot(self, table: str, column: str) -> str:
        """SQL to group rows by. The stored hour is in an index's order, so needs no sort."""
        if self.size >= HOUR:
            return f"{table}.hour"
        return f"({table}.{column} - {self.start:d}) / {self.size:d}"

    def number(self, column: str) -> str:
        """SQL for the step that a time falls in."""
        return f"({column} - {self.start:d}) / {self.size:d}"

    def of_time(self, at: int) -> int:
        return (at - self.start) // self.size


def extent(tx: Transaction, table: str, column: str, where: Where) -> list[int]:
    """The first and last time in a table that is indexed by hour; nothing if no row matches."""
    name = where.table
    return [
        tx.all(
            # Given `hour = :hour`, SQLite would prefer a window's own bound on the hour.
            f"SELECT {pick}({column}) FROM {table} {name}"
            f" WHERE hour BETWEEN :hour AND :hour AND {where}",
            hour=hour,
            **where.parameters,
        )[0][0]
        for pick, hour in zip(("MIN", "MAX"), where.ends(tx, table, "hour"), strict=False)
    ]
