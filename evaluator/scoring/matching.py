"""Match expected calls to actual ones. A result maps expected indexes to actual indexes.

Expected arguments are a pattern: a shape and the values at its leaves. Each actual call is cut to
each shape that its tool is expected in and looked up by hash, so the work grows with the calls, not
with their pairs.

Only numbers and tuples of them are kept for each call. Many lists would make the garbage
collector walk the whole session, which takes longer than the matching does.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from ..trace.arguments import Leaves, Shape, leaves_at, split

Call = tuple[str, Any]
Fits = list[tuple[int, ...]]  # Each pattern has the positions of the actual calls that fit it.
_NO_ARGUMENTS, _ = split({})  # A pattern that asks for nothing fits any call of its tool.


def match_unordered(patterns: list[int], fits: Fits) -> dict[int, int]:
    """A largest matching. Taking the first fit is not enough when one pattern is looser."""
    owner: dict[int, int] = {}
    taken = [0] * len(fits)  # This many of each pattern's first fits are known to have an owner.
    exhausted: set[int] = set()
    for pattern in patterns:
        if pattern not in exhausted:
            _claim(pattern, fits, taken, owner, exhausted)
    # Each pattern's calls go to its expected ones in order, along a chain of positions.
    first: dict[int, int | None] = {}
    following: dict[int, int | None] = {}
    for position in sorted(owner, reverse=True):
        following[position], first[owner[position]] = first.get(owner[position]), position
    matched = {}
    for index, pattern in enumerate(patterns):
        if (earliest := first.get(pattern)) is not None:
            matched[index], first[pattern] = earliest, following[earliest]
    return matched


def match_in_order(patterns: list[int], fits: Fits, unordered: dict[int, int]) -> dict[int, int]:
    """A matching that keeps the order. It is complete whenever a complete one exists."""
    earliest, cursor = {}, 0
    for index, pattern in enumerate(patterns):
        at = bisect_left(fits[pattern], cursor)
        if at < len(fits[pattern]):
            earliest[index] = fits[pattern][at]
            cursor = earliest[index] + 1
    # If one call is made far too late, the walk above skips past all the others.
    return max(earliest, _longest_rising(unordered), key=len)


def index_calls(expected: Iterable[Call], actual: Iterable[Call]) -> tuple[list[int], Fits]:
    """Number the distinct patterns. Returns each expected call's number, and what fits each."""
    # A pattern's number is found by its tool, then its shape, then its leaves.
    numbers: dict[str, dict[Shape, dict[Leaves | None, int]]] = {}
    patterns, fits = [], Fits()
    for name, arguments in expected:
        shape, leaves = split({} if arguments is None else arguments)
        by_leaves = numbers.setdefault(name, {}).setdefault(shape, {})
        patterns.append(by_leaves.setdefault(leaves, len(fits)))
        if patterns[-1] == len(fits):
            fits.append(())
    found = []
    for position, (name, arguments) in enumerate(actual):
        for shape, by_leaves in numbers.get(name, {}).items():
            number = by_leaves.get(() if shape == _NO_ARGUMENTS else leaves_at(arguments, shape))
            if number is not None:
                found.append((number, position))
    for number, pairs in groupby(sorted(found), itemgetter(0)):
        fits[number] = tuple([position for _, position in pairs])
    return patterns, fits


def _claim(
    wanting: int, fits: Fits, taken: list[int], owner: dict[int, int], exhausted: set[int]
) -> None:
    """Give one more call to a pattern, moving others to free calls if that makes room."""
    yields_to: dict[int, tuple[int, int] | None] = {wanting: None}

    def reachable() -> Iterator[int]:
        yield wanting
        queue = deque([wanting])
        while queue:
            asking = queue.popleft()
            for position in fits[asking]:
                holder = owner[position]
                if holder not in yields_to and holder not in exhausted:
                    yields_to[holder] = (position, asking)
                    queue.append(holder)
                    yield holder

    for pattern in reachable():
        positions = fits[pattern]
        while taken[pattern] < len(positions) and positions[taken[pattern]] in owner:
            taken[pattern] += 1
        if taken[pattern] < len(positions):
            move: tuple[int, int] | None = (positions[taken[pattern]], pattern)
            while move:
                owner[move[0]] = move[1]
                move = yields_to[move[1]]
            return
    exhausted.update(yields_to)


def _longest_rising(matched: dict[int, int]) -> dict[int, int]:
    """The most matches whose positions rise, by patience sorting."""
    tails: list[int] = []  # Each is the index that ends the best run of one length.
    previous: dict[int, int | None] = {}
    for index, position in matched.items():
        length = bisect_left(tails, position, key=matched.__getitem__)
        previous[index] = tails[length - 1] if length else None
        tails[length : length + 1] = [index]
    kept, last = {}, tails[-1] if tails else None
    while last is not None:
        kept[last], last = matched[last], previous[last]
    return kept
