"""`delete`, `prune` and `backup`."""

import argparse
import os

from ..db.sqlite import Sqlite
from ..store import removal
from ..text import plural
from ..times import now, parse_span
from . import command, terminal
from .command import Arguments, Failure, Parser, UsageError


def define_delete(parser: Parser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help="if one is unknown, none is deleted")
    command.add_store_options(parser)
    command.runs(parser, delete, "delete run-001")


def delete(arguments: Arguments) -> None:
    ids = sorted(set(arguments.ids))
    with command.store(arguments).write() as tx:
        for session_id in ids:
            removal.delete(tx, arguments.org, session_id)
    terminal.say(f"Deleted {plural(len(ids), 'session')}.")


def define_prune(parser: Parser) -> None:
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
    deleted = removal.prune(command.store(arguments), arguments.org, before)
    terminal.say(f"Deleted {plural(deleted, 'session')}.")


def define_backup(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="a new file, which gets every organization")
    command.add_store_options(parser, argparse.SUPPRESS)
    command.runs(parser, backup, "backup monday.db")


def backup(arguments: Arguments) -> None:
    location = command.location(arguments)
    if "://" in location:
        raise Failure("back PostgreSQL up with pg_dump --format=custom --file=FILE URL")
    if not os.path.isfile(location):
        raise Failure(f"{location}: there is no database to back up")
    Sqlite(location).backup(arguments.file)
    terminal.say(f"Wrote {arguments.file} ({os.path.getsize(arguments.file):,} bytes).")
