"""A database: a pool of connections, and transactions that are whole or not at all."""

import os
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from .migrations import Schema, is_current, migrate
from .transaction import BadData, Connection, DatabaseError, Driver, Transaction

_MAX_IDLE = 8
_open: "weakref.WeakSet[Database]" = weakref.WeakSet()


class Database:
    """`location` is a SQLite path or a postgresql:// URL. Safe to share between threads.

    Opened for `erasing`, it may use the disk space that is set aside for that.
    """

    def __init__(
        self, location: str | os.PathLike[str], schema: Schema, *, erasing: bool = False
    ) -> None:
        self.driver = _driver(os.fspath(location), erasing)
        self._idle: list[Connection] = []
        _open.add(self)
        with self.read() as tx:
            current = is_current(tx, schema, self.driver.name)
        self.was_migrated = not current
        if not current:
            with self.write() as tx:
                migrate(tx, schema, self.driver.name)

    def read(self) -> AbstractContextManager[Transaction]:
        """One snapshot, which no writer waits for."""
        return self._transaction(write=False)

    def write(self) -> AbstractContextManager[Transaction]:
        """What the block writes is on disk by the time it ends."""
        return self._transaction(write=True)

    def check_writable(self) -> None:
        """Raises DatabaseError if the disk is full or read-only. It waits for no writer."""
        self.driver.check_writable(self.write)

    def close(self) -> None:
        """Close the idle connections. Later use opens new ones."""
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Transaction]:
        connection = None
        try:
            connection = self._begin(write)
            try:
                yield connection
                connection.commit()
            except BaseException:
                with suppress(*self.driver.errors):
                    connection.rollback()
                raise
        except self.driver.errors as error:
            if connection is not None:
                connection.close()
                connection = None
            kind = BadData if isinstance(error, self.driver.data_errors) else DatabaseError
            raise kind(f"{self.driver.name}: {self.driver.explain(error)}") from None
        except (UnicodeEncodeError, OverflowError) as error:  # Drivers raise these as they bind.
            if not write:
                raise
            raise BadData(f"{self.driver.name}: a value cannot be stored: {error}") from None
        finally:
            if connection is not None and len(self._idle) < _MAX_IDLE:
                self._idle.append(connection)
            elif connection is not None:
                connection.close()

    def _begin(self, write: bool) -> Connection:
        while True:
            try:
                connection, kept = self._idle.pop(), True
            except IndexError:
                connection, kept = self.driver.connect(), False
            try:
                connection.begin(write)
                return connection
            except self.driver.errors as error:
                connection.close()
                if not (kept and self.driver.is_lost(error)):
                    raise


def _driver(location: str, erasing: bool) -> Driver:
    if location.startswith(("postgresql://", "postgres://")):
        try:
            from .postgres import Postgres
        except ImportError:
            raise DatabaseError("PostgreSQL needs psycopg: pip install 'psycopg[binary]'") from None
        return Postgres(location)
    if "://" in location or location in ("", ":memory:"):
        raise DatabaseError("the database must be a file's path or a postgresql:// URL")
    from .sqlite import Sqlite

    return Sqlite(location, erasing)


def _close_all() -> None:
    for database in list(_open):
        database.close()


# A SQLite connection that crosses a fork silently loses commits, and a PostgreSQL one is shared.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_all)
