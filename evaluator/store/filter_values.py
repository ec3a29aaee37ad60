"""Reading the values of filters. Each parser takes all that was given under one name."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..text import finite_number, shorten, storable
from ..times import now, parse_span, parse_time, to_micros
from .metadata import normalized

MAX_SCORE_RANGES = 20
MAX_NAMES = 200
MAX_PAIRS = 20
MAX_TEXT = 1000


class FilterError(ValueError):
    """A filter that cannot be read. Ignoring it would give a wrong answer."""


class ScoreRange(NamedTuple):
    key: str
    low: float | None
    high: float | None


class LabelTest(NamedTuple):
    """A pass is 1 and a fail is 0. With nothing set, any label will do."""

    is_pass_fail: bool | None = None
    low: float | None = None
    high: float | None = None


def require_value(name: str, values: Iterable[str]) -> None:
    """An unset shell variable must not select everything."""
    if any(not value.replace(",", "").strip() for value in values):
        raise FilterError(f"{name} was given an empty value")


def parse_names(values: Sequence[str], name: str) -> list[str]:
    """Split comma lists. A value also stands for itself, since a name may hold a comma."""
    names = [it for value in values for it in (value, *map(str.strip, value.split(",")))]
    return parse_whole_names([*filter(None, names)], name)


def parse_whole_names(values: Sequence[str], name: str) -> list[str]:
    unique = list(dict.fromkeys(map(storable, values)))
    if len(unique) > MAX_NAMES + 1:
        raise FilterError(f"{name} takes at most {MAX_NAMES} names")
    return unique


def parse_choices(values: Sequence[str], name: str, allowed: Sequence[str]) -> list[str]:
    chosen = {word.strip().lower() for value in values for word in value.split(",")} - {""}
    for word in chosen - set(allowed):
        raise FilterError(f"{name}: {shorten(word, 40)!r} is not one of {', '.join(allowed)}")
    return sorted(chosen)


def parse_scores(values: Sequence[str], name: str) -> list[ScoreRange]:
    """Read comma lists of KEY:MIN..MAX, where either bound may be left out."""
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
    key, _, rest = text.rpartition(":")
    bounds, shown = rest.split(".."), f"score filter {shorten(text, 60)!r}"
    is_garbled = any(it.strip() and finite_number(it) is None for it in bounds)
    if not key or len(bounds) != 2 or is_garbled:
        raise FilterError(f"{shown}: expected KEY:MIN..MAX, as in helpful:0.5..")
    low, high = map(finite_number, bounds)
    if low is not None and high is not None and low > high:
        raise FilterError(f"{shown}: MIN is above MAX")
    return ScoreRange(storable(key), low, high)


def parse_metadata(values: Sequence[str], name: str) -> dict[str, list[str]]:
    """Read NAME=VALUE pairs into the stored values to accept under each name."""
    _require_few(values, name)
    accepted: dict[str, list[str]] = {}
    for pair in values:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise FilterError(f"{name} {shorten(pair, 60)!r}: expected NAME=VALUE, as in tier=gold")
        require_value(f"{name} {shorten(key, 60)!r}", [value])
        accepted.setdefault(storable(key), []).append(normalized(value))
    return accepted


def parse_labels(values: Sequence[str], name: str) -> dict[str, list[LabelTest]]:
    """Read NAME or NAME=VALUE into tests. One of each name's tests must hold."""
    _require_few(values, name)
    accepted: dict[str, list[LabelTest]] = {}
    for text in values:
        key, equals, value = map(str.strip, text.partition("="))
        test = _label_test(value.lower()) if equals else LabelTest()
        if not key or test is None:
            forms = "NAME, NAME=pass, NAME=fail, NAME=NUMBER or NAME=MIN..MAX, from low to high"
            raise FilterError(f"{name} {shorten(text, 60)!r}: expected {forms}")
        accepted.setdefault(storable(key), []).append(test)
    return accepted


def _label_test(value: str) -> LabelTest | None:
    if value in ("pass", "fail"):
        return LabelTest(True, float(value == "pass"), float(value == "pass"))
    try:
        _, low, high = score_range(f"_:{value}" if ".." in value else f"_:{value}..{value}")
    except FilterError:
        return None
    return LabelTest(False, low, high) if value and ":" not in value else None


def parse_text(values: Sequence[str], name: str) -> str:
    text = _one(values, name)
    if len(text) > MAX_TEXT:
        raise FilterError(f"{name} takes at most {MAX_TEXT:,} characters")
    return text


def parse_switch(values: Sequence[str], name: str) -> bool:
    word = _one(values, name).lower()
    if word not in ("false", "true"):
        raise FilterError(f"{name}: expected false or true")
    return word == "true"


def parse_start(values: Sequence[str], name: str) -> int:
    """Read a time or a date. A date stands for its first instant in UTC."""
    return _moment(_one(values, name), name, "T00:00:00")


def parse_end(values: Sequence[str], name: str) -> int:
    """Return the instant after a time, or after the whole of a date."""
    return _moment(_one(values, name), name, "T23:59:59.999999") + 1


def parse_since(values: Sequence[str], name: str) -> int | None:
    text = _one(values, name)
    try:
        return None if text.lower() == "all" else now() - parse_span(text)
    except ValueError as error:
        raise FilterError(f"{name}: {error}, or all") from None


def _moment(text: str, name: str, time_of_day: str) -> int:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        text += time_of_day
    # An unescaped plus sign in a URL arrives as a space.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:\d\d)$", r"\1+\2", text)
    try:
        return to_micros(parse_time(text))
    except ValueError as error:
        raise FilterError(f"{name}: {error}") from None


def _require_few(values: Sequence[str], name: str) -> None:
    if len(values) > MAX_PAIRS:
        raise FilterError(f"{name} can be given at most {MAX_PAIRS} times")


def _one(values: Sequence[str], name: str) -> str:
    if len(set(values)) > 1:
        raise FilterError(f"{name}: given more than once")
    return values[0]
