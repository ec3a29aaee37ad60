"""`prune`: erase old sessions."""

from ..store import erasure
from ..text import plural
from ..times import now, parse_span
from . import command, terminal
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
    deleted = erasure.prune(command.store(arguments, erasing=True), arguments.org, before)
    terminal.say(f"Deleted {plural(deleted, 'session')}.")
