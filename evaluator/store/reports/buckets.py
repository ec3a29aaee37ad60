"""The steps of time in a chart or a timeline. They are in UTC, and weeks start on Monday."""

from dataclasses import dataclass

from ...times import DAY, EARLIEST, HOUR, LATEST, MINUTE, format_time
from ..filters import Filter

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
        """Choose the shortest steps of which a chart can show all."""
        weeks = ((last - first) // (WEEK * _MOST) + 1) * WEEK
        size = next((size for size in _SIZES if last - first < size * _MOST), weeks)
        return cls.of_size(size, first, last)

    @classmethod
    def of_size(cls, size: int, first: int, last: int) -> "Buckets":
        start = first - (first - _A_MONDAY) % min(size, WEEK)
        return cls(start, size, (last - start) // size + 1)

    def at_most(self, size: int) -> "Buckets":
        """The same time, in steps no longer than `size`, which must divide a longer step."""
        size = min(size, self.size)
        return Buckets(self.start, size, self.count * self.size // size)

    def span(self, bucket: int) -> tuple[int, int]:
        """A step's first and last instant, within the years that can be written."""
        first = self.start + bucket * self.size
        return max(first, EARLIEST), min(first + self.size - 1, LATEST)

    def bounds(self, bucket: int, wanted: Filter | None = None) -> tuple[str, str]:
        """A step's span as text, cut to the times at which `wanted` lets a session start."""
        first, last = self.span(bucket)
        if wanted and wanted.started_from is not None:
            first = max(first, wanted.started_from)
        if wanted and wanted.started_until is not None:
            last = min(last, wanted.started_until - 1)
        return format_time(first), format_time(last)

    def number(self, column: str) -> str:
        """SQL for the step that a time falls in."""
        return f"({column} - {self.start:d}) / {self.size:d}"

    def of_time(self, at: int) -> int:
        return (at - self.start) // self.size
