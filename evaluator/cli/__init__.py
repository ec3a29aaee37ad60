"""The command line. Only the module of the command that runs is imported."""

import argparse
import gc
import importlib
import logging
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..db import DatabaseError
from ..invocation import configure
from ..settings import DEFAULT_ORG, SettingError
from ..store.filters import FilterError
from ..store.sessions import NoSuchSession
from . import terminal
from .command import Failure, UsageError, add_store_options

# Each command has a module of its own name, with a `define` function.
COMMANDS = {
    "score": "score sessions from files, with no database or server",
    "serve": "run the API, the dashboard and the dispatcher",
    "ingest": "store sessions from files, or follow a spool folder",
    "dispatch": "deliver due sessions to the evaluator",
    "check": "test a running evaluator against the protocol",
    "evals": "list results, or add them up",
    "re-evaluate": "ask for fresh results",
    "sessions": "list sessions, or show one with its results and attempts",
    "export": "print a session as the evaluator gets it",
    "jobs": "list the work that is waiting",
    "alerts": "list alerts with their causes, or test the webhook",
    "labels": "list people's labels, or import them from a file",
    "agreement": "measure a score against labels, and estimate the pass rate",
    "compare": "find whether scores changed, and in which sessions",
    "keys": "create, list and revoke API keys",
    "delete": "erase sessions for good, by id or by filter",
    "prune": "delete old sessions",
    "erasures": "list who erased how many sessions, and when",
    "backup": "copy a SQLite database while it is in use",
    "bundle": "pack this program into one file, for a host with only Python",
}


def run() -> NoReturn:
    # Parsed JSON is many objects and no cycles: the default threshold spends a tenth of ingest
    # on looking for some.
    gc.set_threshold(50_000)
    sys.exit(main(sys.argv[1:]))


def main(argv: Sequence[str]) -> int:
    """Returns 0 for success, 1 for failure and 2 for a mistake in the call."""
    terminal.prepare()
    arguments = _parse(argv)
    configure(argv, arguments.db)
    logging.basicConfig(handlers=[terminal.LogHandler()], level=logging.WARNING)
    try:
        status: int = arguments.run(arguments) or 0
        terminal.flush()
        return status
    except (UsageError, SettingError, FilterError) as error:
        terminal.warn(f"error: {error}")
        return 2
    except (Failure, DatabaseError, NoSuchSession, OSError) as error:
        terminal.warn(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    listed = "\n".join(f"  {name:<13}{about}" for name, about in COMMANDS.items())
    top = argparse.ArgumentParser(
        prog="evaluator",
        usage="%(prog)s COMMAND [options]",
        description=f"A quality score for every finished agent session.\n\ncommands:\n{listed}",
        epilog="example:\n  evaluator score examples/sessions\n\nEach command has its own --help.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"evaluator {__version__}")
    add_store_options(top)
    top.add_argument("command", nargs="?", help=argparse.SUPPRESS)
    top.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    arguments = top.parse_args(argv)
    if arguments.command is None:
        top.exit(2, top.format_help())
    if arguments.command not in COMMANDS:
        top.error(f"no command {arguments.command!r}; choose from {', '.join(COMMANDS)}")

    about = COMMANDS[arguments.command]
    parser = argparse.ArgumentParser(
        prog=f"evaluator {arguments.command}",
        description=f"{about[0].upper()}{about[1:]}.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    importlib.import_module(f".{arguments.command.replace('-', '_')}", __name__).define(parser)
    # Options may come between paths, except beside the "--" that an id such as -x needs.
    if "--" in argv:
        parser.parse_args(argv[argv.index(arguments.command) + 1 :], arguments)
    else:
        parser.parse_intermixed_args(arguments.rest, arguments)
    arguments.org = arguments.given_org or DEFAULT_ORG
    return arguments
