"""What both databases offer.

SQL takes `:name` parameters, and `IN :name` takes a list. It stays within SQLite 3.26. The few
words that differ are `{tokens}`:

    {serial}        an integer primary key that counts up
    {never_reused}  the same, but the id of a deleted row is never given again
    {bytes}         the type of a column of bytes
    {clustered}     after CREATE TABLE: keep the rows in the order of the primary key
    {locked}        after SELECT: lock the rows until the transaction ends
    {skip_locked}   the same, passing over rows that another transaction holds
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

Row = tuple[Any, ...]
Begin = Callable[[], AbstractContextManager["Transaction"]]
T = TypeVar("T")

# SQLite before 3.32 takes 999 parameters in a statement.
MAX_PARAMETERS = 999
LIST_SIZE = 500


class DatabaseError(Exception):
    """The database could not do it. The message says why, and holds no password."""


class BadData(DatabaseError):
    """The database refused a statement's values. It is in working order, and may take others."""


class Transaction(Protocol):
    now: int
    """The database's clock when the transaction began, so that hosts need not agree on the time."""

    def all(self, sql: str, /, **parameters: Any) -> list[Row]: ...

    def batches(self, size: int, sql: str, /, **parameters: Any) -> Iterator[list[Row]]:
        """The same rows, `size` at a time. Run nothing else until they have all been taken."""

    def run(self, sql: str, /, **parameters: Any) -> int:
        """Returns how many rows changed."""

    def run_each(self, sql: str, parameters: Iterable[dict[str, Any]]) -> None: ...

    def insert(self, table: str, columns: str, rows: Sequence[Row]) -> None: ...

    def exclude(self, name: str) -> None:
        """Wait until no other writing transaction holds `name`."""

    def has_table(self, name: str) -> bool: ...


class Connection(Transaction, Protocol):
    def begin(self, write: bool) -> None: ...

    def commit(self) -> None: ...

    def rollback(self) -> None: ...

    def close(self) -> None: ...


class Driver(Protocol):
    name: str
    errors: tuple[type[Exception], ...]
    data_errors: tuple[type[Exception], ...]
    """The kinds among `errors` that blame a statement's values."""

    def connect(self) -> Connection: ...

    def check_writable(self, write: Begin) -> None:
        """Try a write that leaves nothing behind."""

    def empty_log(self) -> None:
        """Give back the disk space that past transactions took, as far as readers allow."""

    def wipe(self) -> None:
        """Leave no deleted row in the files that are ours to clear, or raise DatabaseError."""

    def restore_reserve(self) -> None:
        """Set disk space aside again after erasing."""

    def explain(self, error: Exception) -> str: ...

    def is_lost(self, error: Exception) -> bool:
        """Whether a new connection might work where this one did not."""


def chunks(items: Sequence[T], size: int = LIST_SIZE) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
