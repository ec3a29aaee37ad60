"""What commands share: their errors, common options and the store."""

import argparse
import os
import signal
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from ..db import Database, DatabaseError
from ..settings import Settings, parse_org
from ..store import open_store, orgs
from ..store.refresh import catch_up
from ..text import finite_number, listing

Parser = argparse.ArgumentParser
Arguments = argparse.Namespace


class UsageError(Exception):
    """The call was mistaken, so the command exits with status 2."""


class Failure(Exception):
    """The call was right but the work failed, so the command exits with status 1."""


def runs(parser: Parser, function: Callable[[Arguments], int | None], *examples: str) -> None:
    parser.set_defaults(run=function)
    lines = "".join(f"\n  evaluator {example}" for example in examples)
    parser.epilog = f"example{'s' * (len(examples) > 1)}:{lines}"


def add_store_options(
    parser: Parser, org_help: str = "the organization (default: default)"
) -> None:
    parser.add_argument(
        "--db", help="a SQLite path or postgresql:// URL (default: EVALUATOR_DB, else evaluator.db)"
    )
    parser.add_argument("--org", dest="given_org", metavar="ORG", type=_org, help=org_help)


def add_json_option(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_paths(parser: Parser, count: str) -> None:
    parser.add_argument(
        "paths",
        nargs=count,
        metavar="PATH",
        help="traces, event lines, transcripts or exports: a file, .gz, folder or - (stdin)",
    )


def positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError("expected a whole number above 0")
    return int(text)


def finite(text: str) -> float:
    if (number := finite_number(text)) is None:
        raise argparse.ArgumentTypeError(f"expected a number such as 0.8, not {text!r}")
    return number


def require_paths(paths: Sequence[str]) -> None:
    for path in paths:
        if path != "-" and not os.path.exists(path):
            raise UsageError(f"{path}: no such file or folder")


def require_evaluation(settings: Settings, org: str) -> None:
    if not settings.evaluates(org):
        raise Failure(f"EVALUATOR_ORGS does not include {org}")


def location(arguments: Arguments) -> str:
    given: str | None = arguments.db
    return given or Settings.read("db").db


def store(arguments: Arguments, *, erasing: bool = False) -> Database:
    db = open_store(location(arguments), erasing=erasing)
    planned = Settings.read("orgs").orgs or ()
    with db.read() as tx:
        orgs.check_planned(tx, planned)
        try:
            orgs.check_spelling(tx, arguments.org, planned)
        except orgs.MisspeltOrg as error:
            raise UsageError(f"--org: {error}") from None
    with suppress(DatabaseError):  # A full disk must not keep anyone from reading or pruning.
        catch_up(db, arguments.org)
    return db


def no_such_key(key: str, known: Sequence[str]) -> str:
    return f"no result has a {key!r} score (there are: {listing(known) or 'none'})"


def require_keys(wanted: Iterable[str], known: Sequence[str]) -> None:
    for key in sorted(set(wanted).difference(known)):
        raise UsageError(no_such_key(key, known))


def lower_is_better(arguments: Arguments) -> set[str]:
    """The option adds to the keys that the environment names."""
    return {*arguments.lower_is_better, *Settings.read("lower_is_better").lower_is_better}


def on_stop_signal(stop: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: stop())


def _org(text: str) -> str:
    try:
        return parse_org(text, "it")
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
