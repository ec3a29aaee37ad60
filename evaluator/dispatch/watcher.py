"""Follow a spool folder."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from itertools import chain

from ..db import Database, DatabaseError, chunks
from ..ingest.files import files_under, read_file
from ..settings import SettingError
from ..store import watched
from ..store.intake import ingest
from ..text import storable
from ..trace.events import Problem

log = logging.getLogger(__name__)

_POLL_SECS = 0.5
_RETRY_SECS = 30


class Watcher:
    """Reads each file under `paths` once, and again only if it changes. They need not exist yet."""

    def __init__(self, db: Database, org: str, paths: Sequence[str]) -> None:
        if "-" in paths:
            raise SettingError("--watch takes folders, not standard input")
        self._db = db
        self._org = org
        self._paths = [os.path.abspath(path) for path in paths]
        self._retry_at: dict[str, float] = {}
        with db.read() as tx:
            mine = tuple(storable(os.path.join(path, "")) for path in self._paths)
            stamps = watched.stamps(tx, org).items()
        self._read = {path: stamp for path, stamp in stamps if f"{path}{os.sep}".startswith(mine)}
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
            if self._read.get(storable(path)) != stamp and not self._is_resting(path)
        ]
        for paths in chunks(new, 200):
            if stopped.is_set():
                return
            items = chain(*(read_file(path, self._report, only_json=True) for path in paths))
            ingest(self._db, self._org, items, self._report)
            self._remember(
                {storable(p): present[p] for p in paths if not self._is_resting(p)}, set()
            )
        if gone:
            self._remember({}, gone)

    def _remember(self, read: dict[str, str], gone: set[str]) -> None:
        with self._db.write() as tx:
            watched.remember(tx, self._org, read, gone)
        self._read.update(read)
        for path in gone:
            del self._read[path]

    def _report(self, problem: Problem) -> None:
        if not self._is_resting(problem.place):
            log.warning("%s", problem)
            if os.path.exists(problem.place):  # Not one line but the whole file: it may mend.
                self._retry_at[problem.place] = time.monotonic() + _RETRY_SECS

    def _is_resting(self, path: str) -> bool:
        return time.monotonic() < self._retry_at.get(path, 0)
