"""Clear a SQLite file and its log of deleted rows, while others read and write."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from . import page_gaps

PATIENCE_SECS = 15.0
_BYTES_AT_ONCE = 32 * 1024 * 1024
_HOLD_SECS = 1.0  # How long writers are kept waiting for a reader to finish.
_PAUSE_SECS = 0.12  # A writer in another process looks for its turn every 0.1 s.


class Wiper:
    """`turn` is the lock that this process's writers queue for."""

    def __init__(
        self, path: str, connect: Callable[[], sqlite3.Connection], turn: threading.Lock
    ) -> None:
        self._path, self._connect, self._turn = path, connect, turn

    def run(self) -> None:
        with closing(self._connect()) as main:
            page_size, page_count = _pragma(main, "page_size"), _pragma(main, "page_count")
            # In the first two cases, its pages cannot be told apart by their first byte.
            if page_count > page_gaps.MAX_PAGES or _pragma(main, "auto_vacuum") or os.name == "nt":
                with self._turn:
                    main.execute("VACUUM")
            else:
                step = _BYTES_AT_ONCE // page_size
                for first in range(0, page_count, step):
                    time.sleep(_PAUSE_SECS if first else 0)
                    _insist(partial(self._clear, main, page_size, first, step))
                page_gaps.sync(self._path)
            # Short tries: one long wait can sit on a reader's slot that newer readers keep taking.
            main.execute("PRAGMA busy_timeout = 20")
            _insist(partial(self._truncate_log, main))

    def _clear(self, main: sqlite3.Connection, page_size: int, first: int, count: int) -> bool:
        with self._turn, closing(self._connect()) as writer:
            writer.execute("BEGIN IMMEDIATE")
            # Once the whole log is in the file, nothing else writes to the file until we commit.
            if not _within(_HOLD_SECS, partial(_copy_log, main), 0.005):
                return False
            page_gaps.clear(self._path, page_size, first, count)
            # Any commit makes the other connections drop the pages that they hold in memory.
            writer.execute(f"PRAGMA user_version = {_pragma(writer, 'user_version')}")
            writer.execute("COMMIT")
            return True

    def _truncate_log(self, main: sqlite3.Connection) -> bool:
        with self._turn:
            return _within(_HOLD_SECS, lambda: not _pragma(main, "wal_checkpoint(TRUNCATE)"), 0.005)


def _copy_log(connection: sqlite3.Connection) -> bool:
    ((is_busy, logged, copied),) = connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
    return not is_busy and logged == copied


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchall()[0][0])


def _insist(attempt: Callable[[], bool]) -> None:
    if not _within(PATIENCE_SECS, attempt, _PAUSE_SECS):
        raise sqlite3.OperationalError(
            f"another program has been reading an older state of it for over {PATIENCE_SECS:g} s"
        )


def _within(secs: float, attempt: Callable[[], bool], pause: float) -> bool:
    deadline = time.monotonic() + secs
    while not attempt():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True
