"""SQLite: a private file in WAL mode, with a full fsync on each commit."""

import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache, partial
from math import nan
from typing import Any

from ..times import now
from .reserve import Reserve
from .transaction import MAX_PARAMETERS, Begin, DatabaseError, Row, chunks
from .wiping import Wiper

BUSY_SECS = 15
MAX_LOG_BYTES = 64 * 1024 * 1024
_LOG_WAIT_SECS = 3
_PROBE_BYTES = 256 * 1024
_TOKENS = {
    "serial": "INTEGER PRIMARY KEY",
    "never_reused": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "bytes": "BLOB",
    "clustered": "WITHOUT ROWID",
    "locked": "",
    "skip_locked": "",
}
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "secure_delete = ON",
    "cache_size = -4096",  # This is KiB for each connection. The system caches the file too.
    "journal_size_limit = 33554432",
)
_ADVICE = {
    "locked": f"another program has held it for over {BUSY_SECS} s",
    "full": "free some space, or run `evaluator prune`; everything acknowledged so far is kept",
    "disk I/O": "the disk may be full; everything acknowledged so far is kept",
    "unable to open": "check that its folder exists and is writable",
    "readonly": "check the permissions of the file and its folder",
}


class Sqlite:
    errors: tuple[type[Exception], ...] = (sqlite3.Error,)
    data_errors: tuple[type[Exception], ...] = (sqlite3.DataError,)

    def __init__(self, path: str, erasing: bool = False) -> None:
        self.name = path
        self.path = os.path.abspath(path)
        # SQLite's own waiting sleeps and retries, which starves one thread behind a busy other.
        self.writer = threading.Lock()
        self.log_floor = 0  # How large the log was when a long read last kept it from emptying.
        self._reserve = Reserve(self.path)
        self._topped_up = (0, 0)  # The log's size and the second at the reserve's last top-up.
        if erasing:
            self._reserve.give_up()
        with suppress(FileExistsError):
            _create_private(self.path)

    def connect(self) -> "SqliteConnection":
        return SqliteConnection(self._open(), self)

    def check_writable(self, write: Begin) -> None:
        """Write a scratch file, since a transaction would wait its turn and could reuse the log."""
        try:
            with tempfile.TemporaryFile(dir=os.path.dirname(self.path)) as probe:
                probe.write(bytes(_PROBE_BYTES))
        except OSError as error:
            raise DatabaseError(f"{self.name}: cannot be written: {error.strerror}") from None
        if not os.access(self.path, os.W_OK):
            raise DatabaseError(f"{self.name}: cannot be written: {_ADVICE['readonly']}")

    def empty_log(self) -> None:
        with suppress(sqlite3.Error), self.writer, closing(self.connect()) as connection:
            connection.empty_log()

    def wipe(self) -> None:
        try:
            Wiper(self.path, self._open, self.writer).run()
        except (sqlite3.Error, OSError) as error:
            raise DatabaseError(f"{self.name}: {self.explain(error)}") from None

    def restore_reserve(self) -> None:
        self._reserve.restore(os.path.getsize(self.path))

    def top_up_reserve(self, log_size: int) -> None:
        state = (log_size, int(time.monotonic()))
        if state != self._topped_up:
            self._topped_up = state
            self._reserve.top_up(os.path.getsize(self.path) + log_size)

    def explain(self, error: Exception) -> str:
        advice = next((f" ({text})" for key, text in _ADVICE.items() if key in str(error)), "")
        return f"{error}{advice}"

    def is_lost(self, error: Exception) -> bool:
        return False

    def backup(self, path: str) -> None:
        """Copy one consistent state to a new file, while others read and write."""
        try:
            _create_private(path)
        except FileExistsError:
            raise DatabaseError(f"{path}: it exists already; name a new file") from None
        try:
            with closing(self._open()) as source, closing(sqlite3.connect(path)) as target:
                source.backup(target)
        except BaseException as error:
            os.remove(path)
            if isinstance(error, sqlite3.Error):
                raise DatabaseError(f"{path}: {self.explain(error)}") from None
            raise

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path,
            timeout=BUSY_SECS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=64,
        )
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection


class SqliteConnection:
    def __init__(self, connection: sqlite3.Connection, driver: Sqlite) -> None:
        self.now = 0
        self._connection = connection
        self._driver = driver
        self._writing = self._in_wal = False

    def begin(self, write: bool) -> None:
        if write:
            if not self._driver.writer.acquire(timeout=BUSY_SECS):
                raise sqlite3.OperationalError("database is locked")
            self._writing = True
            if not self._in_wal:
                self._enter_wal()
        self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        self.now = now()

    def commit(self) -> None:
        self._connection.execute("COMMIT")
        if self._writing:
            with suppress(OSError, sqlite3.Error):  # The commit stands whatever happens here.
                size = os.path.getsize(f"{self._driver.path}-wal")
                self._driver.top_up_reserve(size)
                self._bound_log(size)
        self._release()

    def rollback(self) -> None:
        try:
            self._connection.rollback()
        finally:
            self._release()

    def close(self) -> None:
        self._connection.close()
        self._release()

    def all(self, sql: str, /, **parameters: Any) -> list[Row]:
        return self._execute(sql, parameters).fetchall()

    def batches(self, size: int, sql: str, /, **parameters: Any) -> Iterator[list[Row]]:
        return iter(partial(self._execute(sql, parameters).fetchmany, size), [])

    def run(self, sql: str, /, **parameters: Any) -> int:
        return self._execute(sql, parameters).rowcount

    def run_each(self, sql: str, parameters: Iterable[dict[str, Any]]) -> None:
        self._connection.executemany(_translate(sql), parameters)

    def insert(self, table: str, columns: str, rows: Sequence[Row]) -> None:
        # Each statement gives up the GIL and may wait long to regain it, so each takes many rows.
        width = columns.count(",") + 1
        for chunk in chunks(rows, MAX_PARAMETERS // width):
            sql = _insert_sql(table, columns, width, len(chunk))
            # SQLite stores NaN as NULL, and sqlite3 binds a float ten times as fast as None.
            self._connection.execute(
                sql, [nan if it is None else it for row in chunk for it in row]
            )

    def exclude(self, name: str) -> None:
        """Writers take turns already."""

    def has_table(self, name: str) -> bool:
        return bool(self.all("SELECT 1 FROM sqlite_master WHERE name = :name", name=name))

    def _execute(self, sql: str, parameters: dict[str, Any]) -> sqlite3.Cursor:
        lists = [(name, value) for name, value in parameters.items() if type(value) is list]
        for name, values in lists:
            parameters.update(zip(_names(name, len(values)), values, strict=True))
        sizes = [(name, len(values)) for name, values in lists]
        return self._connection.execute(_translate(sql, *sizes), parameters)

    def _enter_wal(self) -> None:
        """Two processes that switch a new file at once can fail in spite of the busy timeout."""
        deadline = time.monotonic() + BUSY_SECS
        while not self._in_wal:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                self._in_wal = True
            except sqlite3.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _bound_log(self, size: int) -> None:
        """Under readers that always overlap, SQLite never restarts its log. Wait them out."""
        if size > self._driver.log_floor + MAX_LOG_BYTES:
            self._driver.log_floor = 0 if self.empty_log() else size
        elif size < self._driver.log_floor:
            self._driver.log_floor = 0

    def empty_log(self) -> bool:
        # The tries are short, as one long wait can miss a slot that new readers keep taking.
        self._connection.execute("PRAGMA busy_timeout = 20")
        try:
            deadline = time.monotonic() + _LOG_WAIT_SECS
            while self.all("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.005)
            return True
        finally:
            self._connection.execute(f"PRAGMA busy_timeout = {BUSY_SECS * 1000:.0f}")

    def _release(self) -> None:
        if self._writing:
            self._writing = False
            self._driver.writer.release()


def _create_private(path: str) -> None:
    """Never open a file that exists: closing it would drop the locks of a live database."""
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        raise
    except OSError as error:
        raise DatabaseError(f"{path}: cannot be created: {error.strerror}") from None


@lru_cache(maxsize=256)
def _names(name: str, count: int) -> list[str]:
    return [f"{name}_{index}" for index in range(count)]


@lru_cache(maxsize=512)
def _translate(sql: str, *lists: tuple[str, int]) -> str:
    for name, count in sorted(lists, reverse=True):
        sql = sql.replace(f"IN :{name}", f"IN ({', '.join(f':{n}' for n in _names(name, count))})")
    return sql.format_map(_TOKENS)


@lru_cache(maxsize=256)
def _insert_sql(table: str, columns: str, width: int, count: int) -> str:
    row = f"({','.join('?' * width)})"
    return f"INSERT INTO {table} ({columns}) VALUES {','.join([row] * count)}"
