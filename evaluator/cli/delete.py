"""`delete`: erase chosen sessions."""

from ..store import erasure
from ..text import plural
from . import command, terminal
from .command import Arguments, Parser


def define(parser: Parser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help="if one is unknown, none is deleted")
    command.add_store_options(parser)
    command.runs(parser, delete, "delete run-001")


def delete(arguments: Arguments) -> None:
    deleted = erasure.delete(command.store(arguments, erasing=True), arguments.org, arguments.ids)
    terminal.say(f"Deleted {plural(deleted, 'session')}.")
