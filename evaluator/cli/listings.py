"""The filter and paging options that listings share."""

from collections.abc import Callable, Iterator

from ..db import Database, Transaction
from ..db.transaction import LIST_SIZE
from ..store import filters
from ..store.filters import STATUSES, Filter, Page
from ..store.results import Json
from . import command, terminal
from .command import Arguments, Parser

Query = Callable[[Transaction, Filter, int, str | None], Page[Json]]


def add_filters(parser: Parser, time: str) -> None:
    group = parser.add_argument_group("filters", "All apply. A comma list means any of.")
    group.add_argument(
        "--since", metavar="SPAN", help=f"{time} within 15m, 24h, 7d and so on, or all"
    )
    group.add_argument(
        "--from", dest="start", metavar="TIME", help="RFC 3339 or a date; beats --since"
    )
    group.add_argument("--to", dest="end", metavar="TIME", help="inclusive")
    for flag, metavar in (("--env", "NAME"), ("--agent-id", "ID"), ("--session-id", "ID")):
        group.add_argument(flag, metavar=metavar, action="append", default=[])
    group.add_argument("--status", action="append", default=[], help=", ".join(STATUSES))
    group.add_argument(
        "--score",
        metavar="KEY:MIN..MAX",
        action="append",
        default=[],
        help="either bound is optional",
    )
    group.add_argument("--incomplete", action="store_true", help="a scorer failed")


def has_filters(arguments: Arguments) -> bool:
    names = ("since", "start", "end", "env", "agent_id", "session_id", "status", "score")
    return arguments.incomplete or any(getattr(arguments, it) not in (None, []) for it in names)


def read_filter(arguments: Arguments, *, latest: bool = True) -> Filter:
    times = {"--since": arguments.since, "--from": arguments.start, "--to": arguments.end}
    for flag, value in times.items():
        filters.require_value(flag, [] if value is None else [value])
    filters.require_value("--score", arguments.score)
    since = filters.parse_since(arguments.since or "all", "--since")
    end = arguments.end and filters.parse_moment(arguments.end, "--to", end_of_day=True) + 1
    return Filter(
        arguments.org,
        session_ids=filters.parse_names(arguments.session_id),
        agent_ids=filters.parse_names(arguments.agent_id),
        environments=filters.parse_names(arguments.env),
        statuses=filters.parse_choices(arguments.status, "--status", STATUSES),
        scores=filters.parse_scores(arguments.score),
        since=filters.parse_moment(arguments.start, "--from") if arguments.start else since,
        until=end or None,
        latest=latest,
        incomplete=arguments.incomplete,
    )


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
        self._page = self._fetch()  # Now, so that a failure comes before any output.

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
            terminal.warn("There are more: raise --limit, or pass --all.")

    def _fetch(self) -> list[Json]:
        size = min(self._left or LIST_SIZE, LIST_SIZE)
        with self._db.read() as tx:
            page = self._query(tx, self._wanted, size, self.cursor)
        self.cursor = page.next_cursor
        self._left = self._left and self._left - len(page.rows)
        return page.rows
