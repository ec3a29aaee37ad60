"""`ingest`: files into the store, once or as they appear."""

import threading
from collections.abc import Sequence
from functools import partial

from ..db import Database
from ..dispatch.periodic import Periodic
from ..dispatch.retention import wiping
from ..dispatch.watcher import Watcher
from ..ingest.redacting import configured_redactor
from ..store import watched
from ..store.intake import Intake, ingest
from ..text import listing, plural
from . import command, erasing, terminal
from .command import Arguments, Parser, UsageError
from .reading import Reading


def define(parser: Parser) -> None:
    command.add_paths(parser, "*")
    parser.add_argument(
        "--watch",
        nargs="?",
        const="",
        metavar="DIR",
        help="keep following the folders, until stopped; their files are never changed",
    )
    parser.add_argument(
        "--restore", action="store_true", help="take in sessions that were deleted or pruned"
    )
    command.add_json_option(parser)
    command.add_store_options(parser)
    command.runs(
        parser,
        ingest_command,
        "ingest runs.jsonl.gz",
        "ingest --watch ~/.failproofai/custom-agents",
    )


def ingest_command(arguments: Arguments) -> int:
    paths = [*arguments.paths, *filter(None, [arguments.watch])]
    if not paths:
        raise UsageError("name a file or a folder, or - for standard input")
    configured_redactor()  # A bad setting stops the start, and not the first file.
    if arguments.watch is not None:
        if arguments.restore:
            raise UsageError("--restore is for one load, and cannot go with --watch")
        db, stopped = command.store(arguments), threading.Event()
        watcher = Watcher(db, arguments.org, paths)
        command.on_stop_signal(stopped.set)
        terminal.warn(f"watching {listing(paths)}")
        with Periodic([wiping(db)]):
            watcher.run(stopped)
        return 0
    command.require_paths(paths)
    db = command.store(arguments)
    intake, skipped = ingest_paths(db, arguments.org, paths, arguments.restore)
    if arguments.json:
        counts = {"accepted": intake.read, "new": intake.added, "skipped": skipped}
        terminal.print_json({**counts, "passed_over": intake.passed_over})
    else:
        terminal.say(describe(intake, skipped))
    if not (intake.read or intake.added or skipped):
        terminal.warn(f"no events in {listing(paths)}")
    erasing.wipe(db)  # Some spans may have turned out to be part of an erased session.
    return 1 if skipped else 0


def ingest_paths(
    db: Database, org: str, paths: Sequence[str], restore: bool = False
) -> tuple[Intake, int]:
    """Returns what was taken in, and how many records were bad."""
    reading = Reading(paths, partial(watched.chat_id, db, org))
    with terminal.Progress() as progress:
        intake = ingest(
            db,
            org,
            reading,
            reading.report,
            lambda it: progress.show(f"{it.read:,} read"),
            restore=restore,
        )
        counts = intake.finish_files(db, org)
    reading.say(counts)
    return intake, reading.problems


def describe(intake: Intake, skipped: int) -> str:
    text = f"Stored {plural(intake.added, 'new event')}"
    known = intake.read - intake.added - intake.passed_over
    if known > 0 and not intake.traces:
        text += f"; {known:,} known already"
    if intake.passed_over:
        text += f"; {intake.passed_over:,} passed over as erased (`ingest --restore` lets them in)"
    return f"{text}; {plural(skipped, 'bad record')} left out." if skipped else f"{text}."
