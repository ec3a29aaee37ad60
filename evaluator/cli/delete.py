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
    ids = sorted(set(arguments.ids))
    with command.store(arguments).write() as tx:
        for session_id in ids:
            erasure.delete(tx, arguments.org, session_id)
    terminal.say(f"Deleted {plural(len(ids), 'session')}.")
