"""`delete`: erase chosen sessions for good."""

import sys

from ..db import Database
from ..store import erasure
from ..store.filters import Filter
from ..store.selection import matching_keys
from ..text import plural
from . import command, erasing, listings, terminal
from .command import Arguments, Failure, Parser, UsageError


def define(parser: Parser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="if one is unknown, none is deleted")
    parser.add_argument("--yes", action="store_true", help="delete by filter without asking")
    listings.add_filters(parser)
    command.add_store_options(parser)
    command.runs(parser, delete, "delete run-001", "delete --env staging --to 2026-01-31")


def delete(arguments: Arguments) -> None:
    if bool(arguments.ids) == listings.has_filters(arguments):
        raise UsageError("choose the sessions either by their ids or by filters")
    wanted = listings.read_filter(arguments)

    def erase(db: Database, by: str) -> int:
        ids = arguments.ids or _confirmed(db, wanted, arguments.yes)
        return erasure.delete(db, arguments.org, ids, by)

    erasing.run(arguments, erase)


def _confirmed(db: Database, wanted: Filter, is_agreed: bool) -> list[str]:
    with db.read() as tx:
        ids = erasure.session_ids(tx, matching_keys(tx, wanted))
    if ids and not is_agreed:
        counted = f"{plural(len(ids), 'session')} of the organization {wanted.org}"
        if not sys.stdin.isatty():
            raise UsageError(f"this would delete {counted}; with no terminal to ask, pass --yes")
        terminal.warn(f"Delete {counted} for good? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Failure("nothing was deleted")
    return ids
