"""Follow a spool folder."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from ..db import Database, DatabaseError, chunks
from ..ingest.files import files_under
from ..ingest.tail import Bookmark, Tail
from ..settings import SettingError
from ..store import watched
from ..store.intake import ingest
from ..text import storable
from ..trace.events import Problem

log = logging.getLogger(__name__)

_POLL_SECS = 0.5
_RETRY_SECS = 30
_MOST_ALIKE = 8  # A new file is compared with so many that start with the same line.


class _Unfinished(NamedTuple):
    warn_at: float
    line: int


class Watcher:
    """Reads what is new in the files under `paths`, which need not exist yet."""

    def __init__(self, db: Database, org: str, paths: Sequence[str]) -> None:
        if "-" in paths:
            raise SettingError("--watch takes folders, not standard input")
        self._db = db
        self._org = org
        self._paths = [os.path.abspath(path) for path in paths]
        self._retry_at: dict[str, float] = {}
        self._unfinished: dict[str, _Unfinished] = {}
        with db.read() as tx:
            mine = tuple(storable(os.path.join(path, "")) for path in self._paths)
            marks = watched.bookmarks(tx, org).items()
        self._read = {path: mark for path, mark in marks if f"{path}{os.sep}".startswith(mine)}
        for path in paths:
            if not os.path.exists(path):
                log.warning("%s does not exist yet; waiting for it", path)

    def run(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            started = time.monotonic()
            present = self._scan()
            pause = max(_POLL_SECS, 10 * (time.monotonic() - started))  # A huge spool costs 10%.
            try:
                self._catch_up(present, stopped)
            except DatabaseError as error:
                log.error("the watched files are waiting for the database: %s", error)
                pause = 5
            stopped.wait(pause)

    def _scan(self) -> dict[str, str]:
        """Give each file a stamp of its size and time."""
        present = {}
        for root in self._paths:
            for path in files_under(root, self._report) if os.path.isdir(root) else [root]:
                try:
                    status = os.stat(path)
                except OSError:
                    continue
                present[path] = f"{status.st_size} {status.st_mtime_ns}"
        return present

    def _catch_up(self, present: dict[str, str], stopped: threading.Event) -> None:
        gone = self._read.keys() - set(map(storable, present))
        new = [
            path
            for path, stamp in present.items()
            if self._mark(path).stamp != stamp and not self._is_resting(path)
        ]
        moved = self._by_first_line({*gone, *map(storable, new)}) if new else {}
        for paths in chunks(new, 200):
            if stopped.is_set():
                return
            tails = [self._tail(path, present[path], moved) for path in paths]
            ingest(self._db, self._org, chain(*tails), self._report)
            self._finish(tails)
        if gone:
            self._remember({}, gone)
        for path, (warn_at, line) in list(self._unfinished.items()):
            if warn_at <= time.monotonic():
                log.warning("%s:%s: the line is unfinished; waiting for the rest", path, line)
                del self._unfinished[path]

    def _mark(self, path: str) -> Bookmark:
        return self._read.get(storable(path), Bookmark())

    def _by_first_line(self, changed: set[str]) -> dict[str, list[Bookmark]]:
        """The bookmarks that another file may go on from, having been renamed or copied.

        Different chats can start alike, so a chat's is free only once its own file has lost it.
        """
        found: dict[str, list[Bookmark]] = {}
        for path, mark in self._read.items():
            if not mark.chat or (path in changed and not mark.is_still_at(path)):
                found.setdefault(mark.head, []).append(mark)
        return found

    def _tail(self, path: str, stamp: str, moved: dict[str, list[Bookmark]]) -> Tail:
        def find(head: str) -> list[Bookmark]:
            own = self._mark(path)
            others = [it for it in moved.get(head, [])[-_MOST_ALIKE:] if it is not own]
            if own.stamp.partition(" ")[0] == stamp.partition(" ")[0]:
                own = own._replace(offset=0, line=1)  # With the same size, it was edited in place.
            return [own, *others]

        return Tail(path, stamp, find, partial(watched.is_known, self._db, self._org), self._report)

    def _finish(self, tails: list[Tail]) -> None:
        for it in tails:
            self._unfinished.pop(it.path, None)
            if it.unfinished_line:
                self._unfinished[it.path] = _Unfinished(
                    time.monotonic() + _RETRY_SECS, it.unfinished_line
                )
        read = {storable(it.path): it.bookmark for it in tails if not self._is_resting(it.path)}
        self._remember(read, set())

    def _remember(self, read: dict[str, Bookmark], gone: set[str]) -> None:
        with self._db.write() as tx:
            watched.remember(tx, self._org, read, gone)
        self._read.update(read)
        for path in gone:
            del self._read[path]

    def _report(self, problem: Problem) -> None:
        if not self._is_resting(problem.place):
            log.warning("%s", problem)
            if os.path.exists(problem.place):  # The whole file is at fault, and it may mend.
                self._retry_at[problem.place] = time.monotonic() + _RETRY_SECS

    def _is_resting(self, path: str) -> bool:
        return time.monotonic() < self._retry_at.get(path, 0)
