"""`export`: sessions as the evaluator gets them."""

import sys

from ..store import sessions
from . import command, listings, terminal
from .command import Arguments, Parser
from .listings import Rows


def define(parser: Parser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="session ids; or use filters")
    parser.add_argument("--all", action="store_true", help="every session")
    listings.add_filters(parser)
    command.add_json_option(parser)
    command.add_store_options(parser)
    command.runs(
        parser,
        export,
        "export run-001 > run-001.json",
        "export --since 7d --score completion:..0.5 > bad-runs.jsonl",
    )


def export(arguments: Arguments) -> None:
    listings.require_ids_or_filters(arguments)
    ending = b"" if len(arguments.ids) == 1 and not sys.stdout.isatty() else b"\n"
    wanted, db = listings.read_filter(arguments), command.store(arguments)
    names = arguments.ids or (
        it["session_id"] for it in Rows(db, sessions.list_sessions, wanted, None)
    )
    body = None
    for session_id in names:
        with db.read() as tx:
            session = sessions.find(tx, arguments.org, session_id)
            body = sessions.export(tx, [session])[session.key]
        terminal.write_bytes(body + ending)
    if body is None:
        terminal.warn("No sessions match.")
