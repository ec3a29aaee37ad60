"""`export`: sessions as the evaluator gets them."""

import sys

from ..store import sessions
from . import command, terminal
from .command import Arguments, Parser


def define(parser: Parser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help="several give one line each")
    command.add_json_option(parser)
    command.add_store_options(parser)
    command.runs(parser, export, "export run-001 > run-001.json")


def export(arguments: Arguments) -> None:
    ending = "\n" if len(arguments.ids) > 1 or sys.stdout.isatty() else ""
    db = command.store(arguments)
    for session_id in arguments.ids:
        with db.read() as tx:
            session = sessions.find(tx, arguments.org, session_id)
            body = sessions.export(tx, [session])[session.key]
        terminal.write_bytes(body + ending.encode())
