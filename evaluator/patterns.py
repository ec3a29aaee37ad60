"""A file of named regular expressions, each of which searches a text in linear time."""

import re
import sys
from functools import cache
from importlib import import_module
from typing import Any

Named = tuple[tuple[str, re.Pattern[str]], ...]

_parser = import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
_compiler = import_module("re._compiler" if sys.version_info >= (3, 11) else "sre_compile")
_LINE = re.compile(r"([a-z][a-z0-9_]{0,31})\s*=\s*(.+)").fullmatch
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_MAX_STEPS = 100_000


@cache
def read_patterns(path: str, setting: str) -> Named:
    """Lines of `name = pattern`, read once for each process. Raises ValueError with the line."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            lines = [line.strip() for line in file]
    except (OSError, UnicodeError) as error:
        raise ValueError(f"{setting} names no readable file: {error}") from None
    found = []
    for number, line in enumerate(lines, 1):
        try:
            if match := _LINE(line):
                found.append((match[1], _compile(match[2])))
            elif line and not line.startswith("#"):
                raise ValueError("expected `name = pattern`, with a short lower-case name")
        except (ValueError, re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"{setting}: {path}:{number}: {error}") from None
    return tuple(found)


@cache
def loosened(pattern: re.Pattern[str]) -> re.Pattern[str]:
    """A pattern that is found in a whole document if `pattern` is found in one of its strings.

    It leaves out what the text around the string could make fail, such as `^` and `(?!...)`.
    """
    parsed = _parser.parse(pattern.pattern)
    if parsed[0] == (_parser.AT, _parser.AT_BOUNDARY):
        del parsed[0]  # A pattern that starts with a literal is found many times faster.
    _loosen(parsed)
    loose: re.Pattern[str] = _compiler.compile(parsed, pattern.flags)
    return loose


def _loosen(tree: Any) -> None:
    if isinstance(tree, _parser.SubPattern):
        tree.data = [
            (_parser.MAX_REPEAT if str(operator) == "POSSESSIVE_REPEAT" else operator, value)
            for operator, value in tree
            if str(operator) != "ASSERT_NOT"
            and (str(operator) != "AT" or value is _parser.AT_BOUNDARY)
        ]
    if isinstance(tree, (_parser.SubPattern, list, tuple)):
        for branch in tree:
            _loosen(branch)


def _compile(source: str) -> re.Pattern[str]:
    parsed = _parser.parse(source)
    if not parsed.getwidth()[0]:
        raise ValueError("the pattern can match empty text")
    _cost(parsed, is_last=True)
    return re.compile(source)


def _cost(nodes: Any, is_last: bool) -> tuple[int, int]:
    """At most how many ways there are to match at one place, and the steps to try them all."""
    ways, steps = 1, 1
    for index, (operator, value) in enumerate(nodes, 1):
        its_ways, its_steps = _node_cost(str(operator), value, is_last and index == len(nodes))
        ways, steps = ways * its_ways, _limited(steps + ways * its_steps)
    return ways, steps


def _node_cost(operator: str, value: Any, is_last: bool) -> tuple[int, int]:
    if operator in (*_ONE_CHARACTER, "AT"):
        return 1, 1
    if operator == "SUBPATTERN":
        return _cost(value[-1], is_last)
    if operator == "BRANCH":
        costs = [_cost(branch, is_last) for branch in value[1]]
        return sum(ways for ways, _ in costs), sum(steps for _, steps in costs)
    if operator in ("ASSERT", "ASSERT_NOT"):
        return 1, _cost(value[1], False)[1]
    if not operator.endswith("_REPEAT"):
        raise ValueError("back-references, conditions and atomic groups are not taken")
    least, most, body = value
    if most == _parser.MAXREPEAT:
        # Nothing can fail after a repeat at the very end, so its text is read only once.
        if not (is_last and len(body) == 1 and str(body[0][0]) in _ONE_CHARACTER):
            raise ValueError(
                "an open repeat can take more than linear time, unless it is of one character "
                "and ends the pattern; give it a limit, such as {1,64}"
            )
        most = least
    body_ways, body_steps = _cost(body, False)
    ways, steps, reached = int(least == 0), 0, 1
    for count in range(1, most + 1):
        steps = _limited(steps + reached * body_steps)
        reached *= body_ways
        ways += reached * (count >= least)
    return ways, steps


def _limited(steps: int) -> int:
    if steps > _MAX_STEPS:
        raise ValueError("the pattern can match in too many ways; use fewer or shorter repeats")
    return steps
