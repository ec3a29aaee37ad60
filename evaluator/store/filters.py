"""The one filter that the commands, the API and the dashboard share."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from ..text import shorten, storable
from ..times import now, parse_span, parse_time, to_micros

T = TypeVar("T")

STATUSES = ("done", "error", "timeout")
MAX_SCORE_RANGES = 20
MAX_NAMES = 200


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
    incomplete: bool = False
    """Only results in which a scorer failed."""


@dataclass
class Page(Generic[T]):
    rows: list[T]
    next_cursor: str | None


def require_value(name: str, values: Iterable[str]) -> None:
    """An unset shell variable must not select everything."""
    if any(not value.replace(",", "").strip() for value in values):
        raise FilterError(f"{name} was given an empty value")


def parse_names(values: Sequence[str]) -> list[str]:
    """Comma lists. A value also stands for itself, since a name may hold a comma."""
    require_value("a filter", values)
    names = [name for value in values for name in (value, *map(str.strip, value.split(",")))]
    unique = list(dict.fromkeys(storable(name) for name in names if name))
    if len(unique) > MAX_NAMES + 1:
        raise FilterError(f"a filter takes at most {MAX_NAMES} names")
    return unique


def parse_choices(values: Sequence[str], name: str, allowed: Sequence[str]) -> list[str]:
    require_value(name, values)
    chosen = {word.strip().lower() for value in values for word in value.split(",")} - {""}
    for word in chosen - set(allowed):
        raise FilterError(f"{name}: {shorten(word, 40)!r} is not one of {', '.join(allowed)}")
    return sorted(chosen)


def parse_scores(values: Iterable[str]) -> list[ScoreRange]:
    """Comma lists of KEY:MIN..MAX, where either bound may be left out."""
    ranges = []
    for value in values:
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
