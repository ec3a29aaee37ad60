"""`backup`: copy a SQLite database while it is in use."""

import argparse
import os

from ..db.sqlite import Sqlite
from . import command, terminal
from .command import Arguments, Failure, Parser


def define(parser: Parser) -> None:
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
