"""The one filter that the commands, the API and the dashboard share, and its SQL."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from ..db import Row, Transaction
from ..text import shorten, storable
from ..times import HOUR, now, parse_span, parse_time, to_micros

T = TypeVar("T")

STATUSES = ("done", "error", "timeout")
MAX_SCORE_RANGES = 20
MAX_NAMES = 200
# Under this many matches, it is faster to fetch them than to test each row in order of time.
_FEW = 2000


class FilterError(ValueError):
    """A filter that cannot be read. Ignoring it would give a wrong answer."""


class ScoreRange(NamedTuple):
    key: str
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Filter:
    """Any name within a field matches, and all fields apply. `until` is exclusive."""

    org: str
    session_ids: Sequence[str] = ()
    agent_ids: Sequence[str] = ()
    environments: Sequence[str] = ()
    statuses: Sequence[str] = ()
    event_types: Sequence[str] = ()
    scores: Sequence[ScoreRange] = ()
    since: int | None = None
    until: int | None = None
    latest: bool = False
    errored: bool = False


@dataclass
class Page(Generic[T]):
    rows: list[T]
    next_cursor: str | None


def parse_names(values: Iterable[str]) -> list[str]:
    """Comma lists. A value also stands for itself, since a name may hold a comma."""
    names = [name for value in values for name in (value, *map(str.strip, value.split(",")))]
    unique = list(dict.fromkeys(storable(name) for name in names if name))
    if len(unique) > MAX_NAMES + 1:
        raise FilterError(f"a filter takes at most {MAX_NAMES} names")
    return unique


def parse_choices(values: Iterable[str], name: str, allowed: Sequence[str]) -> list[str]:
    chosen = {word.strip().lower() for value in values for word in value.split(",")} - {""}
    for word in chosen - set(allowed):
        raise FilterError(f"{name}: {shorten(word, 40)!r} is not one of {', '.join(allowed)}")
    return sorted(chosen)


def parse_scores(values: Iterable[str]) -> list[ScoreRange]:
    """Comma lists of KEY:MIN..MAX, where either bound may be left out."""
    ranges = []
    for value in filter(None, values):
        # A comma ends a range only after its bounds, so a key may hold one.
        parts = value.split(",")
        start = 0
        for end, part in enumerate(parts, 1):
            if ".." in part or end == len(parts):
                ranges.append(score_range(",".join(parts[start:end]).strip()))
                start = end
            if len(ranges) > MAX_SCORE_RANGES:
                raise FilterError(f"at most {MAX_SCORE_RANGES} score filters can be given")
    return ranges


def score_range(text: str) -> ScoreRange:
    key, _, bounds = text.rpartition(":")
    try:
        low, high = (float(bound) if bound.strip() else None for bound in bounds.split(".."))
        if key and all(bound is None or math.isfinite(bound) for bound in (low, high)):
            if low is None or high is None or low <= high:
                return ScoreRange(storable(key), low, high)
            raise FilterError(f"score filter {shorten(text, 60)!r}: MIN is above MAX")
    except FilterError:
        raise
    except ValueError:
        pass
    raise FilterError(
        f"score filter {shorten(text, 60)!r}: expected KEY:MIN..MAX, as in helpful:0.5.."
    )


def parse_moment(text: str, name: str, *, end_of_day: bool = False) -> int:
    """A time, or a date, which stands for its first or last instant in UTC."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        text += "T23:59:59.999999" if end_of_day else "T00:00:00"
    # An unescaped plus sign in a URL arrives as a space.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:\d\d)$", r"\1+\2", text)
    try:
        return to_micros(parse_time(text))
    except ValueError as error:
        raise FilterError(f"{name}: {error}") from None


def parse_since(text: str, name: str) -> int | None:
    try:
        return None if text.lower() == "all" else now() - parse_span(text)
    except ValueError as error:
        raise FilterError(f"{name}: {error}, or all") from None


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
        probe = f"SELECT COUNT(*) FROM ({members} LIMIT {_FEW}) AS probe"
        if tx.all(probe, **self.parameters)[0][0] < _FEW:
            return self.start_from(column, members)
        return self.add(f"EXISTS ({exists})")

    def start_from(self, column: str, members: str) -> "Where":
        """Read the few rows that `members` names, not the organization's index in order of time."""
        self._conditions[0] = f"{self.table}.org || '' = :org"
        return self.add(f"{self.table}.{column} IN ({members})")

    def sessions(self, column: str, wanted: Filter) -> "Where":
        if not wanted.session_ids:
            return self
        names = self.bind(list(wanted.session_ids))
        return self.start_from(
            column, f"SELECT id FROM sessions WHERE org = :org AND session_id IN {names}"
        )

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
        """Rows of `select` by `time` and id. Those two come first in it, and are left off."""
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
