"""The filter and paging options that listings share."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from ..db import Database, Transaction
from ..db.transaction import LIST_SIZE
from ..store import filters
from ..store.filters import Field, Filter
from ..store.paging import Page
from ..store.results import Json
from . import command, terminal
from .command import Arguments, Parser, UsageError

Query = Callable[[Transaction, Filter, int, str | None], Page[Json]]

_FLAGS = [it for it in filters.FIELDS if it.flag]


def add_filters(parser: Parser, *, without: Collection[str] = ()) -> None:
    """`without` are flags that mean something else to this command."""
    group = parser.add_argument_group("filters", "All apply. A comma list of names means any of.")
    for it in _FLAGS:
        if it.flag in without:
            parser.set_defaults(**{it.flag: None})
        elif it.metavar:
            group.add_argument(
                it.flag, dest=it.flag, action="append", metavar=it.metavar, help=it.help
            )
        else:
            group.add_argument(
                it.flag, dest=it.flag, action="append_const", const="true", help=it.help
            )


def has_filters(arguments: Arguments) -> bool:
    return bool(_given(arguments))


def require_ids_or_filters(arguments: Arguments) -> None:
    if bool(arguments.ids) == (arguments.all or has_filters(arguments)):
        raise UsageError("give either session ids, or filters (or --all)")


def read_filter(arguments: Arguments, *, latest: bool = True) -> Filter:
    return replace(filters.read(arguments.org, _given(arguments)), latest=latest)


def _given(arguments: Arguments) -> list[tuple[Field, str, list[str]]]:
    return [(it, it.flag, values) for it in _FLAGS if (values := getattr(arguments, it.flag))]


def add_paging(parser: Parser, limit: int) -> None:
    parser.add_argument(
        "--limit",
        "-n",
        metavar="N",
        type=command.positive,
        default=limit,
        help="default: %(default)s",
    )
    parser.add_argument("--all", action="store_true", help="every row, whatever --limit says")
    parser.add_argument("--cursor", help="go on from the next_cursor of an earlier --json listing")


class Rows:
    """A listing that is fetched as it is read. Afterwards `cursor` is where it would go on."""

    def __init__(
        self,
        db: Database,
        query: Query,
        wanted: Filter,
        limit: int | None,
        cursor: str | None = None,
    ) -> None:
        self._db, self._query, self._wanted = db, query, wanted
        self._left = limit
        self.cursor = cursor
        self._page = self._fetch()  # This makes a failure come before any output.

    @classmethod
    def asked(cls, arguments: Arguments, db: Database, query: Query, wanted: Filter) -> "Rows":
        return cls(db, query, wanted, None if arguments.all else arguments.limit, arguments.cursor)

    def pages(self) -> Iterator[list[Json]]:
        yield self._page
        while self.cursor and self._left != 0:
            yield self._fetch()

    def __iter__(self) -> Iterator[Json]:
        return (row for page in self.pages() for row in page)

    def print_json(self, name: str) -> None:
        terminal.print_listing(name, self, lambda: {"next_cursor": self.cursor})

    def mention_rest(self) -> None:
        if self.cursor:
            are = "may be" if self._wanted.text else "are"
            terminal.warn(f"There {are} more: raise --limit, or pass --all.")

    def _fetch(self) -> list[Json]:
        size = min(self._left or LIST_SIZE, LIST_SIZE)
        with self._db.read() as tx:
            page = self._query(tx, self._wanted, size, self.cursor)
        self.cursor = page.next_cursor
        self._left = self._left and self._left - len(page.rows)
        return page.rows
