"""Records out of a JSON stream: one a line, pretty-printed, or in a list of any length.

Only the current record is held in memory. After a bad one, reading resumes at the next line that
is indented no deeper, so a fault costs one record whatever the layout.
"""

import io
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from ..jsontext import decode

MAX_RECORD_CHARS = 64 * 1024 * 1024
NOT_AN_OBJECT = "not a JSON object"
_CHUNK = 64 * 1024
_CUT_SHORT = "not valid JSON: it is cut short"
_SEPARATORS = re.compile(r"[\s,\ufeff]+").match
# These match the empty string, so they never give None.
_SPACE: Callable[[str, int], Any] = re.compile(r"\s*").match
_INDENT: Callable[[str, int], Any] = re.compile(r"[ \t]*").match
_UNDECODED = re.compile("[\udc80-\udcff]").search


def _syntax_cause(error: ValueError) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    if error.doc[error.pos : error.pos + 1] in ("\n", "\r", ""):
        return _CUT_SHORT
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    return f"not valid JSON: {cause[0].lower()}{cause[1:]}"


class Lines:
    """Yields what `Scanner` does, out of a body in which each line stands alone."""

    def __init__(self, body: bytes, report: Callable[[int, str], None]) -> None:
        self.place = 0
        self._body = body
        self._report = report

    def __iter__(self) -> Iterator[tuple[Any, str | None]]:
        for line in io.BytesIO(self._body):
            self.place += 1
            try:
                text = line.decode().strip(" \t\r\n\ufeff")
                if not text:
                    continue
                if text[0] != "{" and not text.startswith("[{"):
                    raise ValueError(NOT_AN_OBJECT)
                value, end, source = decode(text)
                if end < len(text):
                    raise ValueError("not valid JSON: more text follows the object")
                yield value, source
            except UnicodeDecodeError:
                self._report(self.place, "not UTF-8")
            except ValueError as error:
                self._report(self.place, _syntax_cause(error))


class Scanner:
    """Yields (value, storable source or None). `stream` decodes with surrogateescape.

    A top-level list is stepped into, unless `keeps_list` says so of its first element.
    """

    def __init__(
        self,
        stream: IO[str],
        keeps_list: Callable[[Any], bool],
        report: Callable[[int, str], None],
        first_line: int = 1,
    ) -> None:
        self._stream = stream
        self._keeps_list = keeps_list
        self._report = report
        self._text = ""
        self._start = 0  # The current record starts here in `_text`.
        self._in_list = 0  # This is its number in the list that holds it, or 0.
        self._counted, self._line = 0, first_line

    @property
    def line(self) -> int:
        """Where the current record starts."""
        self._line += self._text.count("\n", self._counted, self._start)
        self._counted = self._start
        return self._line

    @property
    def place(self) -> str:
        """A list may be all one line, so its records are numbered too."""
        return f"{self.line}: record {self._in_list}" if self._in_list else str(self.line)

    def __iter__(self) -> Iterator[tuple[Any, str | None]]:
        depth, damaged = 0, False
        while self._start < len(self._text) or self._read_more():
            first = self._text[self._start]
            try:
                if first == "{" or (first == "[" and not self._holds_records()):
                    self._in_list = self._in_list + 1 if depth else 0
                    value, end, source = self._decode(0)
                    if source is None and _UNDECODED(self._text, self._start, end):
                        self._report(self.line, "not UTF-8; save the file as UTF-8")
                    else:
                        yield value, source
                    self._start = end
                elif first == "\n":
                    self._start += 1
                elif first == "[":
                    depth, self._start = depth + 1, self._start + 1
                elif first == "]" and (depth or damaged):
                    depth, self._start, self._in_list = max(depth - 1, 0), self._start + 1, 0
                elif separators := _SEPARATORS(self._text, self._start):
                    self._start = separators.end()
                else:
                    raise ValueError(NOT_AN_OBJECT)
            except ValueError as error:
                damaged = True
                self._skip(error)
        if depth and not damaged:
            self._report(self.line, "the file ends inside a list, so it may be cut short")

    def _holds_records(self) -> bool:
        while (first := _SPACE(self._text, self._start + 1).end()) == len(self._text):
            if not self._read_more():
                return False
        if self._text[first] != "{":
            return self._text[first] in "[]" and not self._text.startswith("[" * 4, self._start)
        try:
            return not self._keeps_list(self._decode(first - self._start)[0])
        except ValueError:
            # With the bracket on a line of its own, the other records can still be found.
            return "\n" in self._text[self._start : _SPACE(self._text, self._start + 1).end()]

    def _decode(self, offset: int) -> tuple[Any, int, str | None]:
        while True:
            try:
                return decode(self._text, self._start + offset)
            except json.JSONDecodeError as error:
                # No token spans lines, so an error with a line end after it is final.
                if self._text.find("\n", error.pos) >= 0 or not self._read_more():
                    raise

    def _read_more(self) -> bool:
        held = len(self._text) - self._start
        if held > MAX_RECORD_CHARS:
            raise ValueError(f"a record is over the limit of {MAX_RECORD_CHARS:,} characters")
        more = self._stream.read(min(max(_CHUNK, 3 * held), MAX_RECORD_CHARS + 1 - held))
        if more:
            self._drop_what_is_read()
            self._text += more
        return bool(more)

    def _drop_what_is_read(self) -> None:
        # The start of the line stays, because `_skip` needs its indent.
        keep = max(self._text.rfind("\n", 0, self._start), self._start - 80, 0)
        self._line = self.line
        self._text = self._text[keep:]
        self._start = self._counted = self._start - keep

    def _skip(self, error: ValueError) -> None:
        first = last = self.line
        cause, fault = _syntax_cause(error), first
        if isinstance(error, json.JSONDecodeError):
            fault += self._text.count("\n", self._start, error.pos)
        if self._start > _CHUNK // 32:  # Each JSONDecodeError counts the lines before it.
            self._drop_what_is_read()
        margin = self._text.rfind("\n", 0, self._start) + 1
        indent = _INDENT(self._text, margin).end() - margin
        resume = re.compile(rf"\n[ \t]{{0,{indent}}}[^\s\]}}]").search
        while True:
            found = resume(self._text, self._start)
            end = found.start() if found else len(self._text)
            if skipped := self._text[self._start : end].rstrip():
                last = self.line + skipped.count("\n")
            self._start = end if found else max(self._start, end - indent - 1)
            if found or not self._read_more():
                break
        if not found:
            self._start = len(self._text)
        if fault > last:  # The parser only noticed at the next record.
            cause = _CUT_SHORT
        if last > first:
            cause += f" (lines {first} to {last} are skipped)"
        elif self._in_list:
            cause += f" (record {self._in_list} and the rest of its line are skipped)"
        self._report(min(fault, last), cause)
