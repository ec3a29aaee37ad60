"""Go on reading a file of lines from where the last reading stopped.

A file is known by its content, not its name or inode, so every kind of rotation looks alike.
"""

import hashlib
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import IO, Any, NamedTuple

from ..jsontext import decode, storable_json
from ..trace.events import Item, Problem, Report
from .event_lines import Copies
from .files import is_json_text, read_file
from .logs import Logs, is_row
from .records import is_document, read_stream
from .scanner import MAX_RECORD_CHARS, Scanner

_SAMPLE = 4096
_CHUNK = 64 * 1024
_LOOK_BACK = 4 * 1024 * 1024
_OPENING = re.compile(rb"^\{\r?$", re.MULTILINE).finditer
_UNINDENTED = re.compile(rb"\n\S").search


class Bookmark(NamedTuple):
    """A file that is read whole has only a `stamp`, which changes when the file does."""

    stamp: str = ""
    head: str = ""  # This is a digest of the first line.
    end: int = 0  # So many bytes have been read.
    tail: str = ""  # This is a digest of the last of them.
    offset: int = 0  # Reading goes on here. It stays before a conversation, which is read whole.
    line: int = 1  # `offset` is in this line.
    chat: str = ""  # Messages that name no session belong to this one.

    def is_in(self, file: IO[bytes]) -> bool:
        return self.end > 0 and (self.head, self.tail) == (_head(file), _tail(file, self.end))

    def is_still_at(self, path: str) -> bool:
        try:
            with open(path, "rb") as file:
                return self.is_in(file)
        except OSError:
            return False


class Tail:
    """One reading of a file. Once it has been iterated, `bookmark` says where it stopped.

    `find` gives the bookmarks that this file may continue, given the digest of its first line.
    `is_known` says whether a session with some id has been stored or erased.
    """

    def __init__(
        self,
        path: str,
        stamp: str,
        find: Callable[[str], list[Bookmark]],
        is_known: Callable[[str], bool],
        report: Report,
    ) -> None:
        self.path = path
        self.bookmark = Bookmark(stamp)
        self.unfinished_line: int | None = None
        self._find = find
        self._is_known = is_known
        self._report = report

    def __iter__(self) -> Iterator[Item]:
        if not os.path.isfile(self.path):
            return
        try:
            with open(self.path, "rb") as file:
                if _has_lines(self.path, file.read(_CHUNK)):
                    yield from self._read(file)
                else:
                    yield from read_file(self.path, self._report, only_json=True)
        except OSError as error:
            self._report(Problem(self.path, error.strerror or str(error)))

    def _read(self, file: IO[bytes]) -> Iterator[Item]:
        stamp, head, size = self.bookmark.stamp, _head(file), file.seek(0, os.SEEK_END)
        last = next((it for it in self._find(head) if it.is_in(file)), Bookmark())
        end = _end_of_whole_records(file, last.offset, size)
        mark = last._replace(stamp=stamp, head=head, end=end, tail=_tail(file, end))
        chat = last.chat or f"chat-{_digest(os.fsencode(f'{self.path} {stamp}'))}"

        def name_chat(content_id: str) -> str:
            # Different chats start alike, so an id from the content must not follow a growing file.
            nonlocal chat
            if not last.chat and self._is_known(content_id):
                chat = ""
            return chat or content_id

        earlier = cache(lambda: _lines_before(file, last.offset))
        logs, copies = Logs(name_chat), Copies(lambda text: earlier()[text])
        part = _Part(file, last.offset, end)
        text = io.TextIOWrapper(io.BufferedReader(part, _CHUNK), "utf-8", "surrogateescape")
        yield from read_stream(text, self.path, self._report, logs, copies, last.line)
        if logs.has_conversations:
            self.bookmark = mark._replace(chat=chat)
        elif part.at == end:  # Otherwise it was cut short meanwhile.
            self.bookmark = mark._replace(offset=end, line=last.line + part.newlines)
        if end < size:
            self.unfinished_line = last.line + part.newlines


class _Part(io.RawIOBase):
    """A range of a file's bytes. Others may move the file's position between reads."""

    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self.at, self.newlines = start, 0
        self._file, self._end = file, end

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = _between(self._file, self.at, min(self.at + len(buffer), self._end))
        buffer[: len(data)] = data
        self.at += len(data)
        self.newlines += data.count(b"\n")
        return len(data)


def _has_lines(path: str, start: bytes) -> bool:
    return is_json_text(path, start) and (
        not is_document(start) or _is_whole(start.partition(b"\n")[0])
    )


def _end_of_whole_lines(file: IO[bytes], start: int, size: int) -> int:
    """A last line needs no line break, if it is whole without one."""
    for stop in range(size, start, -_CHUNK):
        if size - stop > MAX_RECORD_CHARS:
            return size  # The scanner refuses it.
        begin = max(stop - _CHUNK, start)
        if (found := _between(file, begin, stop).rfind(b"\n")) >= 0:
            start = begin + found + 1
            break
    return size if _is_whole(_between(file, start, size)) else start


def _end_of_whole_records(file: IO[bytes], start: int, size: int) -> int:
    """A pretty-printed record waits until the line that closes it has come."""
    end = _end_of_whole_lines(file, start, size)
    begin = max(end - _LOOK_BACK, start)
    openings = [*_OPENING(recent := _between(file, begin, end))]
    if openings and not _UNINDENTED(recent, openings[-1].end()):
        return begin + openings[-1].start()
    return end


def _is_whole(line: bytes) -> bool:
    text = line.decode("utf-8-sig", "replace").strip()
    try:
        return not text or (text[0] in "{[" and decode(text)[1] > 0 and text[-1] in "}]")
    except ValueError:
        return False


def _lines_before(file: IO[bytes], offset: int) -> Counter[str]:
    """The latest records, spelled as their events are."""
    before = _between(file, max(offset - _LOOK_BACK, 0), offset)
    text = io.StringIO(before.decode(errors="surrogateescape"))
    texts: Counter[str] = Counter()
    for record, source in Scanner(text, is_row, lambda line, cause: None):
        with suppress(ValueError):
            texts[storable_json(record, source)] += 1
    return texts


def _head(file: IO[bytes]) -> str:
    return _digest(_between(file, 0, _SAMPLE).partition(b"\n")[0].rstrip())


def _tail(file: IO[bytes], end: int) -> str:
    return _digest(_between(file, max(end - _SAMPLE, 0), end))


def _between(file: IO[bytes], start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(max(end - start, 0))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
