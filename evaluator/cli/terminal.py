"""Output. Users' text is shown and never obeyed, and a closed pipe is not an error."""

import io
import json
import logging
import os
import re
import sys
import time
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from ..text import log_lines, printable

BOLD, DIM, RED, GREEN, YELLOW = "1", "2", "31", "32", "33"

Cell = str | tuple[str, str]  # A pair is text and its style.

_encode = json.JSONEncoder(allow_nan=False).encode
_beyond_ascii = re.compile(r"[^\x00-\x7f]").findall
_reader_left = False
_progress_shown = False


def prepare() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def write(text: str) -> bool:
    """Write to standard output as it is. Return whether anyone still reads it."""
    _guard(lambda: sys.stdout.write(text))
    return not _reader_left


def write_bytes(data: bytes) -> bool:
    """Write UTF-8 that must stay UTF-8, whatever the locale."""
    flush()
    _guard(lambda: sys.stdout.buffer.write(data))
    return not _reader_left


def flush() -> None:
    _guard(sys.stdout.flush)


def say(*cells: Cell) -> None:
    colour = _has_colour()
    write("".join(_paint(*_parts(cell), colour) for cell in cells) + "\n")


def warn(text: str) -> None:
    """Write a line to standard error."""
    flush()
    end_progress()
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    write(_encode(value) + "\n")


def print_listing(
    name: str, rows: Iterable[Any], rest: Callable[[], dict[str, Any]] = dict
) -> None:
    """Print `{name: [rows], ...rest}`, a row to a line, without holding the rows."""
    write(f'{{"{name}": [')
    for index, row in enumerate(rows):
        if not write(f"{',' if index else ''}\n{_encode(row)}"):
            return
    write("\n]" + "".join(f', "{key}": {_encode(it)}' for key, it in rest().items()) + "}\n")


def table(head: Sequence[str], rows: Iterable[Sequence[Cell]], right: Collection[int] = ()) -> None:
    """Columns whose indexes are in `right` are aligned to the right."""
    columns = zip([(title, BOLD) for title in head], *rows, strict=True)
    aligned = [_aligned(column, index in right) for index, column in enumerate(columns)]
    write("".join(["  ".join(cells).rstrip() + "\n" for cells in zip(*aligned, strict=True)]))


def _aligned(column: Sequence[Cell], to_the_right: bool) -> Iterator[str]:
    """Most cells repeat, so each is measured and painted once."""
    colour, parts = _has_colour(), {cell: _parts(cell) for cell in set(column)}
    widths = {cell: _width(text) for cell, (text, _) in parts.items()}
    widest, shown = max(widths.values()), {}
    for cell, (text, style) in parts.items():
        padding, painted = " " * (widest - widths[cell]), _paint(text, style, colour)
        shown[cell] = padding + painted if to_the_right else painted + padding
    return map(shown.__getitem__, column)


class Progress:
    """A line that rewrites itself on a terminal, and is nothing elsewhere."""

    def __init__(self) -> None:
        self._next = 0.0 if sys.stderr.isatty() else float("inf")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        end_progress()

    def show(self, text: str) -> None:
        global _progress_shown
        if time.monotonic() >= self._next:
            self._next, _progress_shown = time.monotonic() + 0.1, True
            print(f"\r{text:<60}", end="", file=sys.stderr, flush=True)


def end_progress() -> None:
    global _progress_shown
    if _progress_shown:
        _progress_shown = False
        print(f"\r{'':<60}\r", end="", file=sys.stderr, flush=True)


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in log_lines(record):
            warn(line)


def _guard(action: Callable[[], object]) -> None:
    global _reader_left
    try:
        action()
    except OSError as error:
        _reader_left = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


def _has_colour() -> bool:
    return (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def _parts(cell: Cell) -> tuple[str, str]:
    return (printable(cell), "") if isinstance(cell, str) else (printable(cell[0]), cell[1])


def _paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if colour and style and text else text


def _width(text: str) -> int:
    width = len(text)
    for it in () if text.isascii() else _beyond_ascii(text):
        width += (unicodedata.east_asian_width(it) in "WF") - bool(unicodedata.combining(it))
    return width
