"""`prune`: erase old sessions."""

from ..store import erasure
from ..times import now, parse_span
from . import command, erasing
from .command import Arguments, Parser, UsageError


def define(parser: Parser) -> None:
    parser.add_argument(
        "--older-than", required=True, metavar="SPAN", help="the age of a session's last event"
    )
    command.add_store_options(parser)
    command.runs(parser, prune, "prune --older-than 90d")


def prune(arguments: Arguments) -> None:
    try:
        before = now() - parse_span(arguments.older_than)
    except ValueError as error:
        raise UsageError(f"--older-than: {error}") from None
    erasing.run(arguments, lambda db, by: erasure.prune(db, arguments.org, before, by))
