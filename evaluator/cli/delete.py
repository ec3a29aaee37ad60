"""`delete`: erase chosen sessions."""

from ..store import erasure
from . import command, erasing
from .command import Arguments, Parser


def define(parser: Parser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help="if one is unknown, none is deleted")
    command.add_store_options(parser)
    command.runs(parser, delete, "delete run-001")


def delete(arguments: Arguments) -> None:
    db = command.store(arguments, erasing=True)
    erasing.finish(db, erasure.delete(db, arguments.org, arguments.ids, erasing.who()))
